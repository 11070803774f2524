"""New bundles without training, and ways to spoil one."""

import orjson

from schemas.manifest import ModelManifest
from trainer.release.publishing import new_version, store
from worker.bundles.volume import Volume, read_stored


def clone(root, task="topic", language="pt", contrary=False, **changes):
    """Stores the live bundle under a new version. A contrary one has its labels' names moved on by one."""
    volume, version = Volume(root), new_version()
    live = volume.live_bundles(task)[language]
    manifest = read_stored(live / "manifest.json", ModelManifest)
    labels = manifest.labels[contrary:] + manifest.labels[:contrary]
    files = {name: (live / name).read_bytes() for name in manifest.checksums}
    changed = manifest.model_copy(update={"version": version, "labels": labels, **changes}).sealed()
    store(volume.bundle(task, language, version), changed, files)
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
