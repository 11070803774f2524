import sys
from collections.abc import Iterable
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
from triagem.options import with_settings
from worker.bundles.store import BundleError
from worker.bundles.volume import open_volume

Versions = Annotated[list[str] | None, typer.Argument(help="Versions, as `list` shows them.", show_default=False)]

command = typer.Typer(rich_markup_mode=None)


@command.command("list", help="List the stored bundles, and what each is used for.")
@with_settings
def list_(settings: VolumeSettings, json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    rows = list(map(_summary, _stored(settings)))
    if json:
        print(orjson.dumps(rows).decode())
        return
    for row in rows:
        row["macro_f1"] = None if row["macro_f1"] is None else f"{row['macro_f1']:.1%}"
    headings = ["Task", "Language", "Version", "State", "Model", "Macro F1", "Problem"]
    print_table(headings, ([value or "" for value in row.values()] for row in rows))


@command.command(help="Print the task's pointer and the manifests of some versions, or of the live ones, as JSON.")
@with_settings
def show(settings: TaskSettings, versions: Versions = None) -> None:
    stored, pointer = _stored(settings), open_volume(settings.bundles).pointer_if_any(settings.task)
    manifests = [
        bundle.any_manifest().model_dump(mode="json", exclude={"probes": True, "text": {"stopwords"}})
        for bundle in named(stored, versions or []) or with_role(stored, Role.LIVE)
    ]
    shown = {"pointer": pointer and pointer.model_dump(mode="json"), "manifests": manifests}
    print(orjson.dumps(shown, option=orjson.OPT_INDENT_2).decode())


@command.command(help="Check that some versions, or all, are whole and still give their recorded answers.")
@with_settings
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


@command.command(help="Have workers compare some versions, or the newest, with the live ones. Events do not change.")
@with_settings
def shadow(
    settings: ShadowSettings,
    versions: Versions = None,
    stop: Annotated[bool, typer.Option("--stop", help="End the shadow.")] = False,
) -> None:
    volume = open_volume(settings.bundles)
    if stop and versions:
        raise TriagemError("--stop ends the task's whole shadow, and takes no version")
    if stop:
        _tell("No longer shadowing", rollout.stop_shadow(volume, settings.task))
    else:
        _tell("Shadowing", rollout.start_shadow(volume, settings.task, versions or [], settings.share))


@command.command(help="Make some versions live: by default the shadow, or else the newest.")
@with_settings
def promote(
    settings: TaskSettings,
    versions: Versions = None,
    force: Annotated[bool, typer.Option("--force", help="Even if training refused to make it live.")] = False,
) -> None:
    _tell("Live", rollout.promote(open_volume(settings.bundles), settings.task, versions or [], force))


@command.command(help="Go back to the release before the live one.")
@with_settings
def rollback(settings: TaskSettings) -> None:
    _tell("Live", rollout.roll_back(open_volume(settings.bundles), settings.task))


@command.command(help="Copy some versions, or the live ones, from another volume, and verify them.")
@with_settings
def copy(settings: CopySettings, versions: Versions = None) -> None:
    _tell(
        "Stored",
        copy_bundles(open_volume(settings.source), open_volume(settings.bundles), settings.task, versions or []),
    )


@command.command(help="Remove old bundles, but never one that is live, shadowing or next for a rollback.")
@with_settings
def prune(
    settings: PruneSettings,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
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
            row |= {"recipe": manifest.recipe, "macro_f1": manifest.validation.macro_f1, "problem": problem}
    except BundleError as error:
        row["problem"] = str(error)
    return row


def _tell(state: str, bundles: Iterable[ListedBundle]) -> None:
    for bundle in bundles:
        print(plain(f"{state}: {bundle}"))
