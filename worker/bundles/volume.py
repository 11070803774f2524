"""Where things are on the shared volume, and reading its JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import orjson
from pydantic import ValidationError

from schemas.errors import TriagemError, first_problem
from schemas.manifest import Stored
from schemas.pointer import LivePointer

# The detector is stored as a task with one language, under a name that no task can have.
DETECTOR_TASK, DETECTOR_LANGUAGE = "_language", "all"
MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"

StoredModel = TypeVar("StoredModel", bound=Stored)


class BundleError(TriagemError):
    pass


@dataclass(frozen=True)
class Volume:
    root: Path

    def require_folder(self) -> None:
        if not self.root.is_dir():
            raise BundleError(f"there is no folder {self.root}; `triagem train` makes it")

    def bundle(self, task: str, language: str, version: str) -> Path:
        return self.root / task / language / version

    def pointer_file(self, task: str) -> Path:
        return self.root / task / "live.json"

    def pointer(self, task: str) -> LivePointer:
        return read_stored(self.pointer_file(task), LivePointer)

    def pointer_if_any(self, task: str) -> LivePointer | None:
        return self.pointer(task) if self.pointer_file(task).exists() else None

    def bundles(self, task: str, versions: Mapping[str, str]) -> dict[str, Path]:
        return {language: self.bundle(task, language, version) for language, version in versions.items()}

    def live_bundles(self, task: str) -> dict[str, Path]:
        """The live bundle's folder for each language."""
        return self.bundles(task, self.pointer(task).live)

    def live_tasks(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("[!_.]*/live.json"))


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BundleError(f"cannot read {path}: {error.strerror}") from None


def read_stored(path: Path, model: type[StoredModel]) -> StoredModel:
    try:
        content = orjson.loads(read_file(path))
        stated = content.get("format_version") if isinstance(content, dict) else None
        if isinstance(stated, int) and stated > (newest := model.NEWEST_FORMAT):
            raise BundleError(f"{path} has format {stated}, and this release reads up to {newest}: upgrade it")
        return model.model_validate(content)
    except orjson.JSONDecodeError as error:
        raise BundleError(f"{path} is not JSON: {error}") from None
    except ValidationError as error:
        raise BundleError("{} is not valid: {}: {}".format(path, *first_problem(error))) from None
