"""Progress on standard error, and tables on standard output. Users' text is never read as markup."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


def plain(text: str) -> Text:
    """Control characters are shown, not obeyed."""
    return Text("".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text))


class TerminalProgress:
    def __init__(self, bar: progress.Progress) -> None:
        self._bar = bar

    def begin(self, stage: str, steps: int | None = None) -> None:
        for finished in self._bar.task_ids:
            self._bar.remove_task(finished)
        self._task = self._bar.add_task(stage, total=steps)
        if not self._bar.console.is_terminal:
            self.note(stage)

    def advance(self) -> None:
        self._bar.advance(self._task)

    def note(self, message: str) -> None:
        self._bar.console.print(plain(message), soft_wrap=True)


@contextmanager
def terminal_progress() -> Iterator[TerminalProgress]:
    console = Console(stderr=True)
    columns = (progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        yield TerminalProgress(bar)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console()
    if not console.is_terminal:
        console.width = 160
    console.print(table)
