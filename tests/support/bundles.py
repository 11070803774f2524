"""New bundles without training, and ways to spoil one."""

from pathlib import Path

import orjson

from schemas.manifest import ModelManifest
from trainer.release.packaging import new_version
from worker.bundles.store import BundleKey
from worker.bundles.volume import open_volume


def folder_of(bundle):
    return Path(str(bundle))


def live_folder(root, task="topic", language="pt"):
    return folder_of(open_volume(root).live_bundles(task)[language])


def clone(root, task="topic", language="pt", contrary=False, **changes):
    """Stores the live bundle under a new version. A contrary one has its labels' names moved on by one."""
    volume, version = open_volume(root), new_version()
    live = volume.live_bundles(task)[language]
    manifest = live.manifest(ModelManifest)
    labels = manifest.labels[contrary:] + manifest.labels[:contrary]
    files = {name: live.read(name, manifest) for name in manifest.checksums}
    changed = manifest.model_copy(update={"version": version, "labels": labels, **changes}).sealed()
    volume.add(BundleKey(task, language, version), changed, files)
    return version


def _rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))


# For each kind of damage: what the complaint says, and what does it to a bundle's folder.
DAMAGE = {
    "truncated": ("checksum", lambda folder: _rewrite(folder / "weights.safetensors", lambda old: old[:-100])),
    "tampered": (
        "checksum",
        lambda folder: _rewrite(folder / "weights.safetensors", lambda old: old[:-1] + bytes([old[-1] ^ 1])),
    ),
    "newer": (
        "has format 99",
        lambda folder: _rewrite(
            folder / "manifest.json", lambda old: orjson.dumps(orjson.loads(old) | {"format_version": 99})
        ),
    ),
}
