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
from schemas.pointer import LivePointer, Release
from worker.bundles.volume import MANIFEST_FILE, Volume


def new_version() -> str:
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}{now.microsecond // 1000:03}Z-{secrets.token_hex(3)}"


def checksums(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


def store(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    """Write the bundle aside, sync it, and rename it into place."""
    aside = folder.with_name(f".{folder.name}.partial")
    aside.mkdir(parents=True)
    try:
        for name, content in {**files, MANIFEST_FILE: manifest.model_dump_json(indent=2).encode()}.items():
            _write_synced(aside / name, content)
        _sync_folder(aside)
        aside.rename(folder)
    except BaseException:
        shutil.rmtree(aside, ignore_errors=True)
        raise
    _sync_folder(folder.parent)


def promote(volume: Volume, task: str, versions: Mapping[str, str]) -> None:
    """Make stored versions live together. Other languages keep theirs."""
    path = volume.pointer_file(task)
    with locked(path):
        earlier = volume.pointer(task) if path.exists() else None
        live = {**(earlier.live if earlier else {}), **versions}
        history = [*(earlier.history if earlier else []), Release(since=datetime.now(UTC), versions=live)]
        aside = path.with_name(f".{path.name}.partial")
        _write_synced(aside, LivePointer(live=live, history=history).model_dump_json(indent=2).encode())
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
