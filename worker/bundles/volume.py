"""A bundle store's pointers and manifests as typed values, and its files checked against their checksums."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import orjson
from pydantic import ValidationError

from schemas.errors import first_problem
from schemas.manifest import Manifest, Stored
from schemas.pointer import LivePointer
from worker.bundles.folder import FolderStore
from worker.bundles.store import POINTER_FILE, BundleError, BundleKey, BundleStore

# The detector is stored as a task with one language, under a name that no task can have.
DETECTOR_TASK, DETECTOR_LANGUAGE = "_language", "all"
MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"


@dataclass(frozen=True)
class Bundle:
    """A handle. The bundle need not exist."""

    store: BundleStore
    key: BundleKey

    def __str__(self) -> str:
        return self.store.locate(*self.key)

    def manifest[StoredModel: Stored](self, model: type[StoredModel]) -> StoredModel:
        return _parse(self.store.read(self.key, MANIFEST_FILE), self.store.locate(*self.key, MANIFEST_FILE), model)

    def read(self, name: str, manifest: Manifest) -> bytes:
        content = self.store.read(self.key, name)
        if checksum(content) != manifest.checksums.get(name):
            raise BundleError(f"the bundle {self} cannot be used: {name} does not match its checksum")
        return content


@dataclass(frozen=True)
class Volume:
    store: BundleStore

    def __str__(self) -> str:
        return self.store.locate()

    def bundle(self, task: str, language: str, version: str) -> Bundle:
        return Bundle(self.store, BundleKey(task, language, version))

    def bundles(self, task: str, versions: Mapping[str, str]) -> dict[str, Bundle]:
        return {language: self.bundle(task, language, version) for language, version in versions.items()}

    def live_bundles(self, task: str) -> dict[str, Bundle]:
        """By language. There are none if the task has no pointer."""
        pointer = self.pointer_if_any(task)
        return self.bundles(task, pointer.live) if pointer else {}

    def live_tasks(self) -> list[str]:
        return [task for task in self.store.tasks_with_pointers() if not task.startswith("_")]

    def pointer(self, task: str) -> LivePointer:
        if not (pointer := self.pointer_if_any(task)):
            raise BundleError(f"cannot read {self.store.locate(task, POINTER_FILE)}: there is no such file")
        return pointer

    def pointer_if_any(self, task: str) -> LivePointer | None:
        content = self.store.read_pointer(task)
        return None if content is None else _parse(content, self.store.locate(task, POINTER_FILE), LivePointer)

    def swap_pointer(self, task: str, pointer: LivePointer) -> None:
        self.store.swap_pointer(task, pointer.model_dump_json(indent=2).encode())

    def add(self, key: BundleKey, manifest: Manifest, files: Mapping[str, bytes]) -> Bundle:
        self.store.add(key, {**files, MANIFEST_FILE: manifest.model_dump_json(indent=2).encode()})
        return Bundle(self.store, key)


def open_volume(location: Path) -> Volume:
    """What `--bundles` names."""
    return Volume(FolderStore(location))


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _parse[StoredModel: Stored](content: bytes, place: str, model: type[StoredModel]) -> StoredModel:
    try:
        fields = orjson.loads(content)
        stated = fields.get("format_version") if isinstance(fields, dict) else None
        if isinstance(stated, int) and stated > (newest := model.NEWEST_FORMAT):
            raise BundleError(f"{place} has format {stated}, and this release reads up to {newest}: upgrade it")
        return model.model_validate(fields)
    except orjson.JSONDecodeError as error:
        raise BundleError(f"{place} is not JSON: {error}") from None
    except ValidationError as error:
        raise BundleError("{} is not valid: {}: {}".format(place, *first_problem(error))) from None
