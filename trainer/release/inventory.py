"""What is stored on a volume, and what each bundle is used for."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from schemas.manifest import DetectorManifest, ModelManifest, Version
from schemas.pointer import LivePointer
from worker.bundles.volume import DETECTOR_TASK, MANIFEST_FILE, BundleError, Volume, read_stored

_VERSION: TypeAdapter[str] = TypeAdapter(Version)


class Role(StrEnum):
    LIVE = "live"
    SHADOW = "shadow"
    PREVIOUS = "previous"
    RETIRED = "retired"
    STORED = "stored"


IN_USE = (Role.LIVE, Role.SHADOW, Role.PREVIOUS)


@dataclass(frozen=True)
class Bundle:
    task: str
    language: str
    version: str
    role: Role
    folder: Path

    def manifest(self) -> ModelManifest | DetectorManifest:
        path = self.folder / MANIFEST_FILE
        return read_stored(path, DetectorManifest) if self.task == DETECTOR_TASK else read_stored(path, ModelManifest)

    def refusal(self) -> str | None:
        """Why training did not make it live."""
        manifest = self.manifest()
        return manifest.refusal if isinstance(manifest, ModelManifest) else None


def tasks_of(volume: Volume, only: str | None = None) -> list[str]:
    """Those that have a bundle or a pointer, live or not, and the detector."""
    volume.require_folder()
    tasks = {folder.parts[-3] for folder in _folders(volume.root, "[!.]*/*/*")} | set(volume.live_tasks())
    tasks |= {DETECTOR_TASK} if tasks else set()
    if only and only not in tasks:
        known = ", ".join(sorted(tasks - {DETECTOR_TASK})) or "none"
        raise BundleError(f"there is no task {only!r} in {volume.root}, which has {known}")
    return [only] if only else sorted(tasks)


def bundles_of(volume: Volume, task: str) -> list[Bundle]:
    """By language, oldest first. One that is in use is listed even if its folder is gone."""
    roles = _roles(volume.pointer_if_any(task))
    found = {(folder.parent.name, folder.name) for folder in _folders(volume.root / task, "*/*")}
    found |= {name for name, role in roles.items() if role in IN_USE}
    return [Bundle(task, *name, roles.get(name, Role.STORED), volume.bundle(task, *name)) for name in sorted(found)]


def named(bundles: Sequence[Bundle], versions: Sequence[str]) -> list[Bundle]:
    """A bundle's folder, as `train` prints it, names it too."""
    by_version = {bundle.version: bundle for bundle in bundles}
    try:
        return [by_version[name] for name in dict.fromkeys(Path(version).name for version in versions)]
    except KeyError as error:
        raise BundleError(f"there is no version {error}; `triagem bundles list` shows those that are stored") from None


def with_role(bundles: Sequence[Bundle], role: Role) -> list[Bundle]:
    return [bundle for bundle in bundles if bundle.role == role]


def _roles(pointer: LivePointer | None) -> dict[tuple[str, str], Role]:
    if pointer is None:
        return {}
    # A later role replaces an earlier one.
    holders = [(release.versions, Role.RETIRED) for release in pointer.history]
    holders += [(pointer.previous(), Role.PREVIOUS), (pointer.shadow.versions if pointer.shadow else {}, Role.SHADOW)]
    return {name: role for versions, role in [*holders, (pointer.live, Role.LIVE)] for name in versions.items()}


def _folders(parent: Path, pattern: str) -> list[Path]:
    return [path for path in parent.glob(pattern) if is_version(path.name) and path.is_dir()]


def is_version(name: str) -> bool:
    try:
        return bool(_VERSION.validate_python(name))
    except ValidationError:
        return False
