"""Whether a stored bundle is whole."""

from schemas.manifest import ModelManifest
from trainer.release.inventory import Bundle
from trainer.release.publishing import checksums
from worker.bundles.loading import load_detector, load_model
from worker.bundles.volume import DETECTOR_TASK, MANIFEST_FILE, BundleError, read_file


def verified_files(bundle: Bundle) -> dict[str, bytes]:
    """Every file of the bundle, once it has passed all that a worker checks, and the checksums of the rest."""
    manifest = bundle.manifest()
    place = bundle.task, bundle.language, bundle.version
    owner = (manifest.task, manifest.language) if isinstance(manifest, ModelManifest) else place[:2]
    if (*owner, manifest.version) != place:
        raise BundleError(f"{bundle.folder} holds another bundle, {'/'.join(owner)}/{manifest.version}")
    files = {name: read_file(bundle.folder / name) for name in manifest.checksums}
    for name, checksum in checksums(files).items():
        if checksum != manifest.checksums[name]:
            raise BundleError(f"{bundle.folder / name} does not match its checksum")
    if bundle.task == DETECTOR_TASK:
        load_detector(bundle.folder)
    else:
        load_model(bundle.folder)
    return files | {MANIFEST_FILE: read_file(bundle.folder / MANIFEST_FILE)}
