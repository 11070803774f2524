"""What is stored on a volume, and what each bundle is used for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from schemas.manifest import DetectorManifest, ModelManifest
from schemas.pointer import LivePointer
from worker.bundles.loading import load_detector, load_model
from worker.bundles.store import BundleError, BundleKey
from worker.bundles.volume import DETECTOR_TASK, MANIFEST_FILE, Bundle, Volume


class Role(StrEnum):
    LIVE = "live"
    SHADOW = "shadow"
    PREVIOUS = "previous"
    RETIRED = "retired"
    STORED = "stored"


IN_USE = (Role.LIVE, Role.SHADOW, Role.PREVIOUS)


@dataclass(frozen=True)
class ListedBundle(Bundle):
    role: Role

    def any_manifest(self) -> ModelManifest | DetectorManifest:
        return self.manifest(DetectorManifest) if self.key.task == DETECTOR_TASK else self.manifest(ModelManifest)

    def refusal(self) -> str | None:
        """Why training did not make it live."""
        manifest = self.any_manifest()
        return manifest.refusal if isinstance(manifest, ModelManifest) else None

    def verified_files(self) -> dict[str, bytes]:
        """Every file, once the bundle has passed all that a worker checks, and the checksums of the rest."""
        manifest = self.any_manifest()
        owner = (manifest.task, manifest.language) if isinstance(manifest, ModelManifest) else self.key[:2]
        if (*owner, manifest.version) != self.key:
            raise BundleError(f"{self} holds another bundle, {'/'.join(owner)}/{manifest.version}")
        files = {name: self.read(name, manifest) for name in manifest.checksums}
        (load_detector if self.key.task == DETECTOR_TASK else load_model)(self)
        return files | {MANIFEST_FILE: self.store.read(self.key, MANIFEST_FILE)}


def tasks_of(volume: Volume, only: str | None = None) -> list[str]:
    """Those that have a bundle or a pointer, live or not, and the detector."""
    volume.store.require_present()
    tasks = {key.task for key in volume.store.list_bundles()} | set(volume.live_tasks())
    tasks |= {DETECTOR_TASK} if tasks else set()
    if only and only not in tasks:
        known = ", ".join(sorted(tasks - {DETECTOR_TASK})) or "none"
        raise BundleError(f"there is no task {only!r} in {volume}, which has {known}")
    return [only] if only else sorted(tasks)


def bundles_of(volume: Volume, task: str) -> list[ListedBundle]:
    """By language, oldest first. One that is in use is listed even if its files are gone."""
    roles = {BundleKey(task, *name): role for name, role in _roles(volume.pointer_if_any(task)).items()}
    keys = {*volume.store.list_bundles(task), *(key for key, role in roles.items() if role in IN_USE)}
    return [ListedBundle(volume.store, key, roles.get(key, Role.STORED)) for key in sorted(keys)]


def named(bundles: Sequence[ListedBundle], versions: Iterable[str]) -> list[ListedBundle]:
    """A bundle's location, as `train` prints it, names it too."""
    by_version = {bundle.key.version: bundle for bundle in bundles}
    try:
        return [by_version[name] for name in dict.fromkeys(name.rstrip("/").rpartition("/")[2] for name in versions)]
    except KeyError as error:
        raise BundleError(f"there is no version {error}; `triagem bundles list` shows those that are stored") from None


def with_role(bundles: Sequence[ListedBundle], role: Role) -> list[ListedBundle]:
    return [bundle for bundle in bundles if bundle.role == role]


def _roles(pointer: LivePointer | None) -> dict[tuple[str, str], Role]:
    if pointer is None:
        return {}
    # A later role replaces an earlier one.
    holders = [(release.versions, Role.RETIRED) for release in pointer.history]
    holders += [(pointer.previous(), Role.PREVIOUS), (pointer.shadow.versions if pointer.shadow else {}, Role.SHADOW)]
    return {name: role for versions, role in [*holders, (pointer.live, Role.LIVE)] for name in versions.items()}
