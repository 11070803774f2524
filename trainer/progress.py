"""How a long job tells what it is doing."""

from collections.abc import Callable, Sequence
from typing import Protocol

Note = Callable[[str], None]


class Progress(Protocol):
    def begin(self, stage: str, steps: int | None = None) -> None: ...

    def advance(self) -> None: ...

    def note(self, message: str) -> None: ...


def some(names: Sequence[object]) -> str:
    return ", ".join(map(repr, names[:5])) + (f" and {len(names) - 5:,} more" if names[5:] else "")
