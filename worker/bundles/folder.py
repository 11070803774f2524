"""The bundle store in a folder, which is usually a shared volume."""

import fcntl
import os
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from schemas.names import is_version
from worker.bundles.store import POINTER_FILE, BundleError, BundleKey

_UNFINISHED = ".partial"


@dataclass(frozen=True)
class FolderStore:
    root: Path

    def locate(self, *names: str) -> str:
        return str(self.root.joinpath(*names))

    def require_present(self) -> None:
        if not self.root.is_dir():
            raise BundleError(f"there is no folder {self.root}; `triagem train` makes it")

    def read(self, key: BundleKey, name: str) -> bytes:
        return _read(self.root.joinpath(*key, name))

    def read_pointer(self, task: str) -> bytes | None:
        path = self.root / task / POINTER_FILE
        return _read(path) if path.exists() else None

    def tasks_with_pointers(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob(f"[!.]*/{POINTER_FILE}"))

    def list_bundles(self, task: str | None = None) -> list[BundleKey]:
        folders = (self.root / task).glob("*/*") if task else self.root.glob("[!.]*/*/*")
        return [BundleKey(*folder.parts[-3:]) for folder in folders if is_version(folder.name) and folder.is_dir()]

    def unfinished(self, task: str) -> list[BundleKey]:
        hidden = (self.root / task).glob(f"*/.*{_UNFINISHED}")
        return sorted(BundleKey(*folder.parts[-3:]) for folder in hidden if is_version(folder.name.split(".")[1]))

    def age_seconds(self, key: BundleKey) -> float:
        try:
            return time.time() - self.root.joinpath(*key).stat().st_mtime
        except FileNotFoundError:  # Its writer has just renamed it.
            return 0

    def add(self, key: BundleKey, files: Mapping[str, bytes]) -> None:
        """Writes the bundle aside, syncs it, and renames it into place."""
        folder = self.root.joinpath(*key)
        aside = _hidden_name(folder)
        aside.mkdir(parents=True)
        try:
            for name, content in files.items():
                _write_synced(aside / name, content)
            _sync_folder(aside)
            aside.rename(folder)
        except BaseException:
            shutil.rmtree(aside, ignore_errors=True)
            raise
        _sync_folder(folder.parent)

    def remove(self, key: BundleKey) -> None:
        folder = self.root.joinpath(*key)
        # Out of sight first, so that being killed leaves no half of a bundle under its name.
        shutil.rmtree(folder if folder.name.endswith(_UNFINISHED) else folder.rename(_hidden_name(folder)))

    @contextmanager
    def lock(self, task: str) -> Iterator[None]:
        (self.root / task).mkdir(parents=True, exist_ok=True)
        with (self.root / task / f".{POINTER_FILE}.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def swap_pointer(self, task: str, content: bytes) -> None:
        aside = self.root / task / f".{POINTER_FILE}{_UNFINISHED}"
        _write_synced(aside, content)
        aside.replace(aside.with_name(POINTER_FILE))
        _sync_folder(aside.parent)


def _read(path: Path) -> bytes:
    # Read, never mapped: a mapped file that is pruned on NFS kills the process.
    try:
        return path.read_bytes()
    except OSError as error:
        raise BundleError(f"cannot read {path}: {error.strerror}") from None


def _hidden_name(folder: Path) -> Path:
    """For a bundle on its way in or out. No two are alike, so what a killed writer left is in nobody's way."""
    return folder.with_name(f".{folder.name}.{secrets.token_hex(3)}{_UNFINISHED}")


def _write_synced(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
