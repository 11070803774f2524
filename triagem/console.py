"""`triagem classify` at a terminal: type a message, and see its probabilities."""

from collections.abc import Iterator
from contextlib import suppress

import orjson
from rich.console import Console
from rich.table import Table

from schemas.events import Event
from schemas.settings import ClassifySettings
from triagem.display import plain
from worker.bundles.live import LiveBundles
from worker.pipeline import Pipeline
from worker.records.record import Record

_RUNNERS_UP = 9
_BAR_WIDTH = 24


def run_console(settings: ClassifySettings) -> None:
    alternatives = settings.alternatives or _RUNNERS_UP
    classifier = LiveBundles(settings.bundles, settings.task, alternatives, settings.explain).classifier
    pipeline, console = Pipeline(settings), Console()
    console.print(plain(f"Type a message to see its {' and '.join(classifier.tasks)}. Ctrl-D ends."))
    for number, message in enumerate(_messages(), 1):
        value = orjson.dumps({settings.text_field[0]: message.encode(errors="replace").decode()})
        (outcome,) = pipeline.label([Record("console", 0, number, value)], classifier)
        if isinstance(outcome, tuple):
            _show(console, Event.model_validate_json(outcome[1]))
        else:
            console.print(plain(str(outcome)))


def _messages() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401 (gives `input` editing and a history)
    with suppress(EOFError):
        while True:
            if message := input("> ").strip():
                yield message
    print()


def _show(console: Console, event: Event) -> None:
    console.print(plain(f"language: {event.language.code} ({event.language.confidence:.0%})"))
    for task, answer in event.tasks.items():
        given = ", ".join(label.name for label in answer.labels) or "none"
        console.print(plain(f"{task}: {given if answer.status == 'ok' else answer.status}"), style="bold")
        table = Table.grid(padding=(0, 2), pad_edge=True)
        for label in answer.labels + answer.alternatives:
            cells = (
                label.name,
                f"{label.score:6.1%}",
                "█" * round(label.score * _BAR_WIDTH),
                ", ".join(label.words or []),
            )
            table.add_row(*map(plain, cells))
        console.print(table)
