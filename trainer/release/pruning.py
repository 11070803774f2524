"""Removes bundles that nothing needs any more."""

import shutil
import time
from pathlib import Path

from trainer.release.inventory import IN_USE, Role, bundles_of, is_version
from trainer.release.publishing import UNFINISHED, hidden_name, locked
from worker.bundles.volume import Volume

# A trainer stores each language as it goes, and makes them live at the end.
_GRACE_SECONDS = 24 * 3600


def prune(volume: Volume, task: str, keep: int, dry_run: bool = False) -> list[Path]:
    """Returns the folders that go."""
    with locked(volume.pointer_file(task)):
        doomed = _unused(volume, task, keep) + _abandoned(volume, task)
        for folder in [] if dry_run else doomed:
            # Out of sight first, so that being killed leaves no half of a bundle under its name.
            shutil.rmtree(folder if folder.name.endswith(UNFINISHED) else folder.rename(hidden_name(folder)))
    return doomed


def _unused(volume: Volume, task: str, keep: int) -> list[Path]:
    stored = bundles_of(volume, task)
    return [
        bundle.folder
        for position, bundle in enumerate(stored)
        if bundle.role not in IN_USE
        and sum(newer.language == bundle.language for newer in stored[position + 1 :]) >= keep
        and (bundle.role == Role.RETIRED or _is_old(bundle.folder))
    ]


def _abandoned(volume: Volume, task: str) -> list[Path]:
    hidden = (volume.root / task).glob(f"*/.*{UNFINISHED}")
    return sorted(folder for folder in hidden if is_version(folder.name.split(".")[1]) and _is_old(folder))


def _is_old(folder: Path) -> bool:
    """By when it came to this volume: a copy is younger than its version says."""
    try:
        return time.time() - folder.stat().st_mtime > _GRACE_SECONDS
    except FileNotFoundError:  # Its writer has just renamed it.
        return False
