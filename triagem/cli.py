"""The `triagem` command. Only the subcommand that is called gets imported."""

import gc
import importlib
import logging
import sys
from typing import Annotated, NoReturn

import typer

from schemas.errors import TriagemError

COMMANDS = {
    "demo": "Train on the bundled sample and label posts through an embedded broker.",
    "train": "Train a model for each language found, and make them live together.",
    "evaluate": "Score the live bundles on labelled data.",
    "compare": "Run several recipes on the same folds.",
    "classify": "Label the documents of a file or standard input, as JSON Lines.",
    "discover": "Group the documents that no class claims, ready to be labelled.",
    "run": "Run the worker: label a Kafka topic.",
    "bundles": "Manage the volume: list, verify, shadow, promote, roll back, copy and prune.",
    "replay": "Label the dead letters again.",
    "relabel": "Label a past stretch of the input again.",
    "send": "Write a file's documents to the input topic.",
    "tail": "Print a topic's records as they come.",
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


def _application(called: str | None) -> typer.Typer:
    application = typer.Typer(
        help="Triagem labels streams of Portuguese and English documents.",
        callback=_top_options,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    if called in COMMANDS:
        from worker.jit.cache import use_cache  # `triagem --help` should not wait for Numba.

        use_cache()
    for name, summary in COMMANDS.items():
        command = importlib.import_module(f"triagem.commands.{name}").command if name == called else _not_called
        if isinstance(command, typer.Typer):
            application.add_typer(command, name=name, help=summary)
        else:
            application.command(name, help=summary, short_help=summary)(command)
    return application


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
        application = _application(called)
        gc.freeze()
        sys.exit(application(arguments, prog_name="triagem", standalone_mode=False))
    except typer.TyperException as error:
        _fail(_without_values(error.format_message(), arguments), error.exit_code)
    except TriagemError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        sys.exit(130)
