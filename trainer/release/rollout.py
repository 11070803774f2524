"""Changes what is live or shadowing. Bundles are chosen and verified under the lock, which keeps `prune` out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from schemas.pointer import Shadow
from trainer.release.inventory import Bundle, Role, bundles_of, named, tasks_of, with_role
from trainer.release.publishing import locked, released, write_pointer
from trainer.release.verifying import verified_files
from worker.bundles.volume import BundleError, Volume


def make_live(volume: Volume, task: str, versions: Sequence[str], force: bool = False) -> list[Bundle]:
    """With no versions: the shadow, or else the candidates."""
    with _changing(volume, task) as stored:
        chosen = named(stored, versions) or with_role(stored, Role.SHADOW) or _candidates(stored)
        wanted = _verified_versions(chosen)
        for bundle in chosen:
            if not force and bundle.role != Role.LIVE and (refusal := bundle.refusal()):
                raise BundleError(f"{bundle.version} was refused in training, so it needs --force: {refusal}")
        earlier = volume.pointer_if_any(task)
        write_pointer(volume, task, released(earlier, (earlier.live if earlier else {}) | wanted))
    return chosen


def roll_back(volume: Volume, task: str) -> list[Bundle]:
    with _changing(volume, task) as stored:
        pointer = volume.pointer_if_any(task)
        if not pointer or not (previous := pointer.previous()):
            raise BundleError(f"the task {task!r} has no earlier release to go back to")
        try:
            chosen = named(stored, list(previous.values()))
            _verified_versions([bundle for bundle in chosen if bundle.role != Role.LIVE])
        except BundleError as error:
            raise BundleError(f"cannot go back, so name a version to `triagem bundles promote`: {error}") from None
        write_pointer(volume, task, released(pointer, previous, rollback=True))
    return chosen


def start_shadow(volume: Volume, task: str, versions: Sequence[str], share: float) -> list[Bundle]:
    """With no versions: the candidates."""
    with _changing(volume, task) as stored:
        chosen = named(stored, versions) or _candidates(stored)
        live = {bundle.language for bundle in with_role(stored, Role.LIVE)}
        for bundle in chosen:
            if bundle.role == Role.LIVE:
                raise BundleError(f"{bundle.version} is live already")
            if bundle.language not in live:
                raise BundleError(f"{bundle.version} has nothing to shadow: no model is live for {bundle.language}")
        _set_shadow(volume, task, Shadow(versions=_verified_versions(chosen), share=share))
    return chosen


def stop_shadow(volume: Volume, task: str) -> list[Bundle]:
    with _changing(volume, task) as stored:
        if shadowing := with_role(stored, Role.SHADOW):
            _set_shadow(volume, task, None)
    return shadowing


@contextmanager
def _changing(volume: Volume, task: str) -> Iterator[list[Bundle]]:
    tasks_of(volume, task)  # Before the lock, which would make a folder for a mistyped name.
    with locked(volume.pointer_file(task)):
        yield bundles_of(volume, task)


def _set_shadow(volume: Volume, task: str, shadow: Shadow | None) -> None:
    write_pointer(volume, task, volume.pointer(task).model_copy(update={"shadow": shadow}))


def _candidates(stored: Sequence[Bundle]) -> list[Bundle]:
    """Each language's newest bundle, unless it has had its turn."""
    newest = {bundle.language: bundle for bundle in stored}
    if candidates := [bundle for bundle in newest.values() if bundle.role in (Role.STORED, Role.SHADOW)]:
        return candidates
    raise BundleError("no new bundle is waiting; name a version from `triagem bundles list`")


def _verified_versions(chosen: Sequence[Bundle]) -> dict[str, str]:
    versions: dict[str, str] = {}
    for bundle in chosen:
        if bundle.language in versions:
            raise BundleError(f"{versions[bundle.language]} and {bundle.version} are both for {bundle.language}")
        verified_files(bundle)
        versions[bundle.language] = bundle.version
    return versions
