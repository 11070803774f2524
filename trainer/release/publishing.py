"""Writes to the shared volume, so that a reader sees a bundle or a pointer whole or not at all."""

import fcntl
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from schemas.manifest import Manifest
from schemas.pointer import LivePointer, Release, Shadow
from worker.bundles.volume import MANIFEST_FILE, BundleError, Volume

UNFINISHED = ".partial"


def new_version() -> str:
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}{now.microsecond // 1000:03}Z-{secrets.token_hex(3)}"


def checksums(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


def store(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    store_files(folder, {**files, MANIFEST_FILE: manifest.model_dump_json(indent=2).encode()})


def store_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the bundle aside, sync it, and rename it into place."""
    aside = hidden_name(folder)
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


def hidden_name(folder: Path) -> Path:
    """For a bundle on its way in or out. No two are alike, so what a killed writer left is in nobody's way."""
    return folder.with_name(f".{folder.name}.{secrets.token_hex(3)}{UNFINISHED}")


def promote(volume: Volume, task: str, versions: Mapping[str, str]) -> None:
    """Make stored versions live together. Other languages keep theirs."""
    with locked(volume.pointer_file(task)):
        for folder in volume.bundles(task, versions).values():
            if folder.parent.is_dir() and not folder.is_dir():
                raise BundleError(f"{folder} was pruned before it could go live")
        earlier = volume.pointer_if_any(task)
        write_pointer(volume, task, released(earlier, {**(earlier.live if earlier else {}), **versions}))


def released(earlier: LivePointer | None, live: dict[str, str], rollback: bool = False) -> LivePointer:
    """The pointer once these versions are live. A candidate that goes live stops shadowing."""
    release = Release(since=datetime.now(UTC), versions=live, rollback=rollback)
    if earlier is None:
        return LivePointer(live=live, history=[release])
    if live == earlier.live and not rollback:
        return earlier
    shadow = earlier.shadow
    if shadow:
        candidates = dict(sorted(shadow.versions.items() - live.items()))
        shadow = Shadow(versions=candidates, share=shadow.share) if candidates else None
    return earlier.model_copy(update={"live": live, "shadow": shadow, "history": [*earlier.history, release]})


def write_pointer(volume: Volume, task: str, pointer: LivePointer) -> None:
    """The caller holds the pointer's lock, from before it read the old one."""
    path = volume.pointer_file(task)
    aside = path.with_name(f".{path.name}{UNFINISHED}")
    _write_synced(aside, pointer.model_dump_json(indent=2).encode())
    aside.replace(path)
    _sync_folder(path.parent)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """One writer at a time. The lock goes with its process, so a killed trainer blocks nobody."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{path.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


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
