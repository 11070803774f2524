"""Brings bundles from one volume to another, byte for byte."""

from collections.abc import Sequence

from trainer.release.inventory import ListedBundle, Role, bundles_of, named, tasks_of, with_role
from trainer.release.rollout import install_detector
from worker.bundles.store import BundleError
from worker.bundles.volume import DETECTOR_TASK, Volume


def copy_bundles(source: Volume, target: Volume, task: str, versions: Sequence[str]) -> list[ListedBundle]:
    """With no versions: those live at the source. They are only stored. A volume with no detector gets the source's."""
    tasks_of(source, task)
    stored = bundles_of(source, task)
    chosen = named(stored, versions) or with_role(stored, Role.LIVE)
    if not chosen:
        raise BundleError(f"the task {task!r} is not live in {source}; name the versions to copy")

    def copy_detector() -> str:
        detectors = named(bundles_of(source, DETECTOR_TASK), source.pointer(DETECTOR_TASK).live.values())
        return _copy(detectors[0], target).key.version

    install_detector(target, copy_detector)
    with target.store.lock(task):
        return [_copy(bundle, target) for bundle in chosen]


def _copy(bundle: ListedBundle, target: Volume) -> ListedBundle:
    files, copy = bundle.verified_files(), ListedBundle(target.store, bundle.key, Role.STORED)
    if bundle.key not in target.store.list_bundles(bundle.key.task):
        target.store.add(bundle.key, files)
    if copy.verified_files() != files:
        raise BundleError(f"{copy} differs from {bundle}")
    return copy
