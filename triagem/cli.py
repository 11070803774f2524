"""The `triagem` command. Only the subcommand that is called gets imported."""

import gc
import importlib
import logging
import sys
from typing import Annotated, NoReturn

import typer

from schemas.errors import TriagemError
from triagem.help import GroupedCommand

# For each command: what it does, and its arguments in an example. Each of `bundles` has its own example.
COMMANDS = {
    "demo": ("Train on the bundled sample, and label posts through an embedded broker.", ""),
    "train": (
        "Train a model for each language in labelled files, and make the models live together.",
        "news.csv --bundles bundles --task topic",
    ),
    "evaluate": ("Score a task's live models on labelled files.", "test.csv --bundles bundles --task topic"),
    "compare": (
        "Compare several recipes by cross-validation on the same folds.",
        "news.csv --model auto --model tfidf-svm",
    ),
    "classify": (
        "Label the documents of a file or of standard input, and print the events.",
        "new.csv --bundles bundles --explain",
    ),
    "discover": (
        "Cluster the documents that fit no class into a spreadsheet to label.",
        "new.csv --bundles bundles --task topic --output to-label.xlsx",
    ),
    "run": (
        "Run the worker, which labels the documents of a Kafka topic.",
        "--bundles bundles --brokers localhost:9092 --create-topics",
    ),
    "bundles": ("List, verify, shadow, promote, roll back, copy and prune stored models.", ""),
    "replay": (
        "Label the dead letters again, after their cause is fixed.",
        "--bundles bundles --brokers localhost:9092 --error missing_text --text-field body",
    ),
    "relabel": (
        "Label a past stretch of the input topic again with the live models.",
        "--bundles bundles --brokers localhost:9092 --since 2027-01-30T09:00",
    ),
    "send": ("Write a file's documents to the input topic.", "new.csv --brokers localhost:9092"),
    "tail": ("Print a topic's records as they come.", "--brokers localhost:9092 --from-beginning --count 10"),
}


def _not_called() -> None:
    """Stands in for the commands that are only listed."""


def _print_version(asked: bool) -> None:
    if asked:
        print(importlib.import_module("importlib.metadata").version("triagem"))  # It is slow to import.
        raise typer.Exit


def _top_options(
    _: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Their callbacks do the work."""


def application(called: str | None) -> typer.Typer:
    program = typer.Typer(
        help="Triagem labels streams of Portuguese and English documents.",
        epilog="`triagem COMMAND --help` lists a command's options. Most can also be set in the environment: "
        "--input-topic is TRIAGEM_INPUT_TOPIC.",
        callback=_top_options,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    if called in COMMANDS:
        from worker.jit.cache import use_cache  # `triagem --help` should not wait for Numba.

        use_cache()
    for name, (summary, example) in COMMANDS.items():
        command = importlib.import_module(f"triagem.commands.{name}").command if name == called else _not_called
        if isinstance(command, typer.Typer):
            program.add_typer(command, name=name, help=summary)
        else:
            program.command(
                name, cls=GroupedCommand, help=summary, short_help=summary, epilog=f"triagem {name} {example}".strip()
            )(command)
    return program


def _fail(message: str, status: int = 1) -> NoReturn:
    logging.disable()  # A client that is being torn down must not have the last word.
    print("triagem:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(status)


def _without_values(complaint: str, arguments: list[str]) -> str:
    """A space in `--kafka sasl.password= SECRET` makes an argument of the secret."""
    if "extra argument" in complaint and any(argument.startswith("--kafka") for argument in arguments):
        return "there is an extra argument; write each --kafka setting as KEY=VALUE, with no space"
    return complaint


def main() -> None:
    # Imports and batches make many small objects without cycles, and searching them for cycles is wasted work.
    gc.set_threshold(50_000)
    arguments = sys.argv[1:] or ["--help"]
    try:
        called = next((argument for argument in arguments if not argument.startswith("-")), None)
        program = application(called)
        gc.freeze()
        sys.exit(program(arguments, prog_name="triagem", standalone_mode=False))
    except typer.TyperException as error:
        _fail(_without_values(error.format_message(), arguments), error.exit_code)
    except TriagemError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        sys.exit(130)
