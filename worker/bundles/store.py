"""What keeps bundles and pointers, as bytes. It knows nothing of what is in them."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from schemas.errors import TriagemError

POINTER_FILE = "live.json"


class BundleError(TriagemError):
    pass


class BundleKey(NamedTuple):
    task: str
    language: str
    version: str


class BundleStore(Protocol):
    """A reader sees a bundle or a pointer whole or not at all, whenever a writer is killed."""

    def locate(self, *names: str) -> str:
        """Where something is, for people to read. With no names, where the store is."""

    def require_present(self) -> None: ...

    def read(self, key: BundleKey, name: str) -> bytes:
        """One file of a bundle. Raises `BundleError` if it cannot be read."""

    def read_pointer(self, task: str) -> bytes | None:
        """None if the task has no pointer."""

    def tasks_with_pointers(self) -> list[str]: ...

    def list_bundles(self, task: str | None = None) -> list[BundleKey]: ...

    def unfinished(self, task: str) -> list[BundleKey]:
        """What writers have begun to add or remove. These keys serve only for `locate`, `age_seconds` and `remove`."""

    def age_seconds(self, key: BundleKey) -> float:
        """Since it came to this store: a copy is younger than its version says."""

    def add(self, key: BundleKey, files: Mapping[str, bytes]) -> None: ...

    def remove(self, key: BundleKey) -> None: ...

    def lock(self, task: str) -> AbstractContextManager[None]:
        """Keeps out others who would change the task's pointer or remove its bundles. It goes with its process."""

    def swap_pointer(self, task: str, content: bytes) -> None:
        """Atomically. The caller holds the lock, from before it read the old pointer."""
