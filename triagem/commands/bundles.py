import sys
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import orjson
import typer

from schemas.errors import TriagemError
from schemas.manifest import ModelManifest
from schemas.settings import CopySettings, PruneSettings, ShadowSettings, TaskSettings, VolumeSettings
from trainer.release import pruning, rollout
from trainer.release.copying import copy_bundles
from trainer.release.inventory import ListedBundle, Role, bundles_of, named, tasks_of, with_role
from triagem.display import plain, print_table
from triagem.help import GroupedCommand
from triagem.options import with_settings
from worker.bundles.store import BundleError
from worker.bundles.volume import open_volume

Versions = Annotated[
    list[str] | None,
    typer.Argument(metavar="VERSION", help="Versions of the task, as `triagem bundles list` shows them."),
]

command = typer.Typer(rich_markup_mode=None)


def _subcommand(name: str, summary: str, example: str = "") -> Callable[[Callable[..., None]], Callable[..., None]]:
    epilog = f"triagem bundles {name} --bundles bundles --task topic {example}".strip()
    register = command.command(name, cls=GroupedCommand, help=summary, short_help=summary, epilog=epilog)
    return lambda function: register(with_settings(function))


@_subcommand("list", "List the stored bundles, and what each is used for.")
def list_(
    settings: VolumeSettings,
    json: Annotated[bool, typer.Option("--json", help="Prints JSON in place of a table.")] = False,
) -> None:
    rows = list(map(_summary, _stored(settings)))
    if json:
        print(orjson.dumps(rows).decode())
        return
    for row in rows:
        row["macro_f1"] = None if row["macro_f1"] is None else f"{row['macro_f1']:.1%}"
    headings = ["Task", "Language", "Version", "State", "Model", "Macro F1", "Problem"]
    print_table(headings, ([value or "" for value in row.values()] for row in rows))


@_subcommand("show", "Print the task's pointer and some manifests (by default the live ones) as JSON.")
def show(settings: TaskSettings, versions: Versions = None) -> None:
    stored, pointer = _stored(settings), open_volume(settings.bundles).pointer_if_any(settings.task)
    manifests = [
        bundle.any_manifest().model_dump(mode="json", exclude={"probes": True, "text": {"stopwords"}})
        for bundle in named(stored, versions or []) or with_role(stored, Role.LIVE)
    ]
    shown = {"pointer": pointer and pointer.model_dump(mode="json"), "manifests": manifests}
    print(orjson.dumps(shown, option=orjson.OPT_INDENT_2).decode())


@_subcommand("verify", "Check that bundles (by default all) are intact and pass their self-checks.")
def verify(settings: VolumeSettings, versions: Versions = None) -> None:
    stored, problems = _stored(settings), []
    if not stored:
        raise TriagemError(f"there are no bundles in {settings.bundles}")
    for bundle in named(stored, versions or []) or stored:
        try:
            bundle.verified_files()
            _tell("Whole", [bundle])
        except BundleError as error:
            problems.append(error)
            print(plain(f"Unusable: {error}"))
    if problems:
        raise TriagemError(f"{len(problems)} of the bundles cannot be used; the first: {problems[0]}")


@_subcommand("shadow", "Have workers compare versions (by default the newest) with the live ones.", "--share 0.2")
def shadow(
    settings: ShadowSettings,
    versions: Versions = None,
    stop: Annotated[bool, typer.Option("--stop", help="Ends the task's shadow.")] = False,
) -> None:
    volume = open_volume(settings.bundles)
    if stop and versions:
        raise TriagemError("--stop ends the task's whole shadow, and takes no version")
    if stop:
        _tell("No longer shadowing", rollout.stop_shadow(volume, settings.task))
    else:
        _tell("Shadowing", rollout.start_shadow(volume, settings.task, versions or [], settings.share))


@_subcommand("promote", "Make versions live: by default the shadow, or else the newest.")
def promote(
    settings: TaskSettings,
    versions: Versions = None,
    force: Annotated[bool, typer.Option("--force", help="Promotes a version even if training refused to.")] = False,
) -> None:
    _tell("Live", rollout.promote(open_volume(settings.bundles), settings.task, versions or [], force))


@_subcommand("rollback", "Go back to the release before the live one.")
def rollback(settings: TaskSettings) -> None:
    _tell("Live", rollout.roll_back(open_volume(settings.bundles), settings.task))


@_subcommand(
    "copy", "Copy versions (by default the live ones) from another folder, and verify them.", "--source staging"
)
def copy(settings: CopySettings, versions: Versions = None) -> None:
    _tell(
        "Stored",
        copy_bundles(open_volume(settings.source), open_volume(settings.bundles), settings.task, versions or []),
    )


@_subcommand(
    "prune", "Remove old bundles, but never one that is live, a shadow or next for a rollback.", "--keep 5 --dry-run"
)
def prune(
    settings: PruneSettings,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only prints what would be removed.")] = False,
) -> None:
    volume = open_volume(settings.bundles)
    found_any = False
    for task in tasks_of(volume, settings.task):
        for removed in pruning.prune(volume, task, settings.keep, dry_run):
            print(plain(f"{'Would remove' if dry_run else 'Removed'}: {removed}"))
            found_any = True
    if not found_any:
        print("Nothing to remove.", file=sys.stderr)


def _stored(settings: VolumeSettings) -> list[ListedBundle]:
    volume = open_volume(settings.bundles)
    return [bundle for task in tasks_of(volume, settings.task) for bundle in bundles_of(volume, task)]


def _summary(bundle: ListedBundle) -> dict[str, Any]:
    row: dict[str, Any] = bundle.key._asdict()
    row |= {"state": bundle.role, "recipe": None, "macro_f1": None, "problem": None}
    try:
        if isinstance(manifest := bundle.any_manifest(), ModelManifest):
            problem = manifest.refusal or (manifest.not_validated and f"not validated: {manifest.not_validated}")
            row |= {
                "recipe": manifest.recipe,
                "macro_f1": manifest.validation and manifest.validation.macro_f1,
                "problem": problem,
            }
    except BundleError as error:
        row["problem"] = str(error)
    return row


def _tell(state: str, bundles: Iterable[ListedBundle]) -> None:
    for bundle in bundles:
        print(plain(f"{state}: {bundle}"))
