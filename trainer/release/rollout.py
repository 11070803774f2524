"""Changes what is live or shadowing. Bundles are chosen and verified under the lock, which keeps `prune` out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from schemas.pointer import LivePointer, Release, Shadow
from trainer.release.inventory import ListedBundle, Role, bundles_of, named, tasks_of, with_role
from worker.bundles.store import BundleError
from worker.bundles.volume import DETECTOR_TASK, Volume


def promote(volume: Volume, task: str, versions: Iterable[str], force: bool = False) -> list[ListedBundle]:
    """Makes them live together, and other languages keep theirs. With no versions: the shadow, or else the newest."""
    with _changing(volume, task) as stored:
        chosen = named(stored, versions) or with_role(stored, Role.SHADOW) or _candidates(stored)
        _make_live(volume, task, chosen, force)
    return chosen


def install_detector(volume: Volume, add: Callable[[], str]) -> None:
    """If the volume has none, `add` stores one and returns its version. Replacing one would reroute every task."""
    with volume.store.lock(DETECTOR_TASK):
        if not volume.pointer_if_any(DETECTOR_TASK):
            version = add()
            _make_live(volume, DETECTOR_TASK, named(bundles_of(volume, DETECTOR_TASK), [version]))


def roll_back(volume: Volume, task: str) -> list[ListedBundle]:
    with _changing(volume, task) as stored:
        pointer = volume.pointer_if_any(task)
        if not pointer or not (previous := pointer.previous()):
            raise BundleError(f"the task {task!r} has no earlier release to go back to")
        try:
            chosen = named(stored, previous.values())
            _verified_versions([bundle for bundle in chosen if bundle.role != Role.LIVE])
        except BundleError as error:
            raise BundleError(f"cannot go back, so name a version to `triagem bundles promote`: {error}") from None
        volume.swap_pointer(task, _released(pointer, previous, rollback=True))
    return chosen


def start_shadow(volume: Volume, task: str, versions: Sequence[str], share: float) -> list[ListedBundle]:
    """With no versions: the candidates."""
    with _changing(volume, task) as stored:
        chosen = named(stored, versions) or _candidates(stored)
        live = {bundle.key.language for bundle in with_role(stored, Role.LIVE)}
        for bundle in chosen:
            if bundle.role == Role.LIVE:
                raise BundleError(f"{bundle.key.version} is live already")
            if bundle.key.language not in live:
                raise BundleError(
                    f"{bundle.key.version} has nothing to shadow: no model is live for {bundle.key.language}"
                )
        _set_shadow(volume, task, Shadow(versions=_verified_versions(chosen), share=share))
    return chosen


def stop_shadow(volume: Volume, task: str) -> list[ListedBundle]:
    with _changing(volume, task) as stored:
        if shadowing := with_role(stored, Role.SHADOW):
            _set_shadow(volume, task, None)
    return shadowing


@contextmanager
def _changing(volume: Volume, task: str) -> Iterator[list[ListedBundle]]:
    tasks_of(volume, task)  # Before the lock, which would make a folder for a mistyped name.
    with volume.store.lock(task):
        yield bundles_of(volume, task)


def _make_live(volume: Volume, task: str, chosen: Sequence[ListedBundle], force: bool = False) -> None:
    wanted = _verified_versions(chosen)
    for bundle in chosen:
        if not force and bundle.role != Role.LIVE and (refusal := bundle.refusal()):
            raise BundleError(f"{bundle.key.version} was refused in training, so it needs --force: {refusal}")
    earlier = volume.pointer_if_any(task)
    volume.swap_pointer(task, _released(earlier, (earlier.live if earlier else {}) | wanted))


def _released(earlier: LivePointer | None, live: dict[str, str], rollback: bool = False) -> LivePointer:
    """The pointer once these versions are live. A candidate that goes live stops shadowing."""
    release = Release(since=datetime.now(UTC), versions=live, rollback=rollback)
    if earlier is None:
        return LivePointer(live=live, history=[release])
    if live == earlier.live and not rollback:
        return earlier
    shadow = earlier.shadow
    if shadow:
        candidates = dict(sorted(shadow.versions.items() - live.items()))
        shadow = Shadow(versions=candidates, share=shadow.share) if candidates else None
    return earlier.model_copy(update={"live": live, "shadow": shadow, "history": [*earlier.history, release]})


def _set_shadow(volume: Volume, task: str, shadow: Shadow | None) -> None:
    volume.swap_pointer(task, volume.pointer(task).model_copy(update={"shadow": shadow}))


def _candidates(stored: Sequence[ListedBundle]) -> list[ListedBundle]:
    """Each language's newest bundle, unless it has had its turn."""
    newest = {bundle.key.language: bundle for bundle in stored}
    if candidates := [bundle for bundle in newest.values() if bundle.role in (Role.STORED, Role.SHADOW)]:
        return candidates
    raise BundleError("no new bundle is waiting; name a version from `triagem bundles list`")


def _verified_versions(chosen: Sequence[ListedBundle]) -> dict[str, str]:
    versions: dict[str, str] = {}
    for bundle in chosen:
        if bundle.key.language in versions:
            raise BundleError(
                f"{versions[bundle.key.language]} and {bundle.key.version} are both for {bundle.key.language}"
            )
        bundle.verified_files()
        versions[bundle.key.language] = bundle.key.version
    return versions
