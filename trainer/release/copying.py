"""Brings bundles from one volume to another, byte for byte."""

from collections.abc import Sequence
from dataclasses import replace

from trainer.release.inventory import Bundle, Role, bundles_of, named, tasks_of, with_role
from trainer.release.publishing import locked, promote, store_files
from trainer.release.verifying import verified_files
from worker.bundles.volume import DETECTOR_TASK, BundleError, Volume


def copy_bundles(source: Volume, target: Volume, task: str, versions: Sequence[str]) -> list[Bundle]:
    """With no versions: those live at the source. They are only stored. A volume with no detector gets the source's."""
    tasks_of(source, task)
    stored = bundles_of(source, task)
    chosen = named(stored, versions) or with_role(stored, Role.LIVE)
    if not chosen:
        raise BundleError(f"the task {task!r} is not live in {source.root}; name the versions to copy")
    with locked(target.root / DETECTOR_TASK):
        if not target.pointer_file(DETECTOR_TASK).exists():
            detectors = source.pointer(DETECTOR_TASK).live
            for detector in named(bundles_of(source, DETECTOR_TASK), list(detectors.values())):
                _copy(detector, target)
            promote(target, DETECTOR_TASK, detectors)
    with locked(target.pointer_file(task)):
        return [_copy(bundle, target) for bundle in chosen]


def _copy(bundle: Bundle, target: Volume) -> Bundle:
    files = verified_files(bundle)
    copy = replace(bundle, role=Role.STORED, folder=target.bundle(bundle.task, bundle.language, bundle.version))
    if not copy.folder.exists():
        store_files(copy.folder, files)
    if verified_files(copy) != files:
        raise BundleError(f"{copy.folder} differs from {bundle.folder}")
    return copy
