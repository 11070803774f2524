"""Removes bundles that nothing needs any more."""

from trainer.release.inventory import IN_USE, Role, bundles_of
from worker.bundles.store import BundleKey
from worker.bundles.volume import Bundle, Volume

# A trainer stores each language as it goes, and makes them live at the end.
_GRACE_SECONDS = 24 * 3600


def prune(volume: Volume, task: str, keep: int, dry_run: bool = False) -> list[Bundle]:
    """Returns the bundles that go, with what killed writers have left."""
    store = volume.store
    with store.lock(task):
        abandoned = [key for key in store.unfinished(task) if store.age_seconds(key) > _GRACE_SECONDS]
        doomed = _unused(volume, task, keep) + abandoned
        for key in [] if dry_run else doomed:
            store.remove(key)
    return [Bundle(store, key) for key in doomed]


def _unused(volume: Volume, task: str, keep: int) -> list[BundleKey]:
    stored = bundles_of(volume, task)
    return [
        bundle.key
        for position, bundle in enumerate(stored)
        if bundle.role not in IN_USE
        and sum(newer.key.language == bundle.key.language for newer in stored[position + 1 :]) >= keep
        and (bundle.role == Role.RETIRED or volume.store.age_seconds(bundle.key) > _GRACE_SECONDS)
    ]
