"""`triagem classify` at a terminal: type a message, and see its probabilities."""

from collections.abc import Iterator
from contextlib import suppress

from rich.console import Console
from rich.table import Table

from schemas.settings import ClassifySettings
from triagem.display import plain
from worker.bundles.live import LiveBundles
from worker.models.answers import OK, STATUSES, UNCERTAIN
from worker.models.classifier import Classification
from worker.models.decision import NO_GUESS, REASONS
from worker.pipeline import Pipeline
from worker.records.record import Record

_RUNNERS_UP = 9
_BAR_WIDTH = 24


def run_console(settings: ClassifySettings) -> None:
    settings = settings.model_copy(update={"alternatives": settings.alternatives or _RUNNERS_UP})
    classifier = LiveBundles.of(settings).classifier
    pipeline, console = Pipeline(settings, plain_text=True), Console()
    console.print(plain(f"Type a message to see its {' and '.join(classifier.tasks)}. Ctrl-D ends."))
    for number, message in enumerate(_messages(), 1):
        batch = pipeline.label([Record("console", 0, number, pipeline.decoder.value_of(message))], classifier)
        if batch.documents.errors:
            console.print(plain(str(batch.documents.errors[0])))
        else:
            _show(console, batch.classification)


def _messages() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401 (gives `input` editing and a history)
    with suppress(EOFError):
        while True:
            if message := input("> ").strip():
                yield message
    print()


def _show(console: Console, classification: Classification) -> None:
    """Of a batch of one message."""
    language = classification.classifier.detector.codes[classification.languages[0]]
    console.print(plain(f"language: {language} ({classification.confidences[0]:.0%})"))
    for task, answers in classification.answers.items():
        names = [answers.choices[guess][1] for guess in answers.guesses[0] if guess != NO_GUESS]
        status, given = answers.statuses[0], ", ".join(names[: answers.given[0]]) or "none"
        reason = f" ({REASONS[answers.reasons[0]]})" if status == UNCERTAIN else ""
        console.print(plain(f"{task}: {given if status == OK else STATUSES[status]}{reason}"), style="bold")
        table = Table.grid(padding=(0, 2), pad_edge=True)
        for rank, (name, score) in enumerate(zip(names, answers.scores[0].tolist(), strict=False)):
            words = () if answers.explanations is None else filter(None, answers.explanations[0, rank])
            table.add_row(*map(plain, (name, f"{score:6.1%}", "█" * round(score * _BAR_WIDTH), ", ".join(words))))
        console.print(table)
