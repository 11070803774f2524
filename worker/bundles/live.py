"""The classifier made of the volume's live bundles, kept up to date off the hot path."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from schemas.errors import TriagemError
from schemas.pointer import LivePointer, Shadow
from schemas.settings import LabellingSettings
from worker.bundles.loading import load_detector, load_model
from worker.bundles.store import POINTER_FILE, BundleError
from worker.bundles.volume import DETECTOR_LANGUAGE, DETECTOR_TASK, Bundle, Volume, open_volume
from worker.jit.memory import release_scratch
from worker.models.classifier import Classifier

# File events do not cross NFS, so the volume is polled.
_POLL_SECONDS = 1.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidate:
    """One task's shadowing bundles."""

    classifier: Classifier
    share: float


class LiveBundles:
    """Read `classifier` once a batch. Bundles that do not load at the start are an error; later, the old ones stay."""

    def __init__(
        self,
        location: Path,
        tasks: Sequence[str] = (),
        alternatives: int = 0,
        explain: bool = False,
        min_score: float | None = None,
    ) -> None:
        self._volume = open_volume(location)
        self._tasks = _choose_tasks(self._volume, tasks)
        self._alternatives = alternatives
        self._explain = explain
        self._min_score = min_score
        self._loaded: dict[Bundle, Any] = {}
        self._shadowing: dict[str, Shadow] = {}
        # For each task: what its pointer said when it was last read, and the versions that are loaded.
        self.wanted: dict[str, LivePointer] = {}
        self.serving: dict[str, dict[str, str]] = {}
        # By task and role, which is `live` or `shadow`.
        self.problems: dict[tuple[str, str], str] = {}
        self.candidates: dict[str, Candidate] = {}
        for task in [DETECTOR_TASK, *self._tasks]:
            self._update_live(task)
        self.classifier = self._assemble()
        self.checked = time.monotonic()
        release_scratch()

    @classmethod
    def of(cls, settings: LabellingSettings) -> LiveBundles:
        return cls(settings.bundles, settings.task, settings.alternatives, settings.explain, settings.min_score)

    def refresh(self) -> None:
        """Shadows are only loaded here, so that none can hold a start up."""
        live_changes = [self._attempt(self._update_live, task, "live") for task in [DETECTOR_TASK, *self._tasks]]
        if any(live_changes):
            self.classifier = self._assemble()
        shadow_changes = [self._attempt(self._update_shadow, task, "shadow") for task in self._tasks]
        if any(live_changes + shadow_changes):
            self.candidates = {task: self._candidate(task, shadow) for task, shadow in self._shadowing.items()}
            self._forget_unused()
        self.checked = time.monotonic()

    @contextmanager
    def watching(self) -> Iterator[None]:
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_POLL_SECONDS):
                self.refresh()

        threading.Thread(target=watch, name="bundles", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _attempt(self, update: Callable[[str], bool], task: str, role: str) -> bool:
        try:
            changed = update(task)
        except Exception as error:  # Whatever is on the volume, the thread that watches it must go on.
            if self.problems.get((task, role)) != str(error):
                state = "Still serving the earlier bundles of" if role == "live" else "Cannot load the shadow of"
                log.error("%s %s, and trying again: %s", state, task, error)
            self.problems[task, role] = str(error)
            return False
        self.problems.pop((task, role), None)
        return changed

    def _update_live(self, task: str) -> bool:
        """Load what the task points at. Its languages change together or not at all."""
        pointer = self.wanted[task] = self._volume.pointer(task)
        if pointer.live == self.serving.get(task):
            return False
        if task == DETECTOR_TASK and DETECTOR_LANGUAGE not in pointer.live:
            raise BundleError(f"{self._volume.store.locate(task, POINTER_FILE)} names no detector")
        self._load(task, pointer.live)
        self.serving[task] = pointer.live
        log.info("Loaded %s: %s", task, _listed(pointer.live))
        return True

    def _update_shadow(self, task: str) -> bool:
        shadow = self.wanted[task].shadow
        if shadow == self._shadowing.get(task):
            return False
        if shadow:
            self._load(task, shadow.versions)
            self._shadowing[task] = shadow
            log.info("Shadowing %s: %s", task, _listed(shadow.versions))
        else:
            del self._shadowing[task]
            log.info("No longer shadowing %s", task)
        return True

    def _load(self, task: str, versions: Mapping[str, str]) -> None:
        self._loaded |= {
            bundle: load_detector(bundle)
            if task == DETECTOR_TASK
            else load_model(bundle, self._explain, self._min_score)
            for bundle in self._volume.bundles(task, versions).values()
            if bundle not in self._loaded
        }

    def _loaded_by_language(self, task: str, versions: Mapping[str, str]) -> dict[str, Any]:
        return {language: self._loaded[bundle] for language, bundle in self._volume.bundles(task, versions).items()}

    def _assemble(self) -> Classifier:
        detector = self._loaded_by_language(DETECTOR_TASK, self.serving[DETECTOR_TASK])[DETECTOR_LANGUAGE]
        tasks = {task: self._loaded_by_language(task, self.serving[task]) for task in self._tasks}
        return Classifier(detector, tasks, self._alternatives, self._explain)

    def _candidate(self, task: str, shadow: Shadow) -> Candidate:
        models = self._loaded_by_language(task, shadow.versions)
        return Candidate(Classifier(self.classifier.detector, {task: models}), shadow.share)

    def _forget_unused(self) -> None:
        used = [*self.serving.items(), *((task, shadow.versions) for task, shadow in self._shadowing.items())]
        bundles = [bundle for task, versions in used for bundle in self._volume.bundles(task, versions).values()]
        self._loaded = {bundle: self._loaded[bundle] for bundle in bundles}
        release_scratch()


def _listed(versions: Mapping[str, str]) -> str:
    return ", ".join(map(" ".join, versions.items()))


def _choose_tasks(volume: Volume, wanted: Sequence[str]) -> list[str]:
    volume.store.require_present()
    live = volume.live_tasks()
    if not live:
        raise TriagemError(f"no task is live in {volume}; publish one with `triagem train`")
    for task in wanted:
        if task not in live:
            raise TriagemError(f"the task {task!r} is not live in {volume}, which has {', '.join(live)}")
    return sorted(set(wanted)) or live
