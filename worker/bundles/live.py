"""The classifier made of the volume's live bundles, kept up to date off the hot path."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from schemas.errors import TriagemError
from worker.bundles.loading import load_detector, load_model
from worker.bundles.volume import DETECTOR_LANGUAGE, DETECTOR_TASK, BundleError, Volume
from worker.models.classifier import Classifier
from worker.ops.memory import release_scratch

# File events do not cross NFS, so the volume is polled.
_POLL_SECONDS = 1.0

log = logging.getLogger(__name__)


class LiveBundles:
    """Read `classifier` once a batch. Bundles that do not load at the start are an error; later, the old ones stay."""

    def __init__(self, root: Path, tasks: Sequence[str] = (), alternatives: int = 0, explain: bool = False) -> None:
        self._volume = Volume(root)
        self._tasks = _choose_tasks(self._volume, tasks)
        self._alternatives = alternatives
        self._explain = explain
        self._folders: dict[str, dict[str, Path]] = {}
        self._loaded: dict[Path, Any] = {}
        self._problems: dict[str, str] = {}
        for task in [DETECTOR_TASK, *self._tasks]:
            self._update(task)
        self.classifier = self._assemble()
        release_scratch()

    def refresh(self) -> None:
        changed = False
        for task in [DETECTOR_TASK, *self._tasks]:
            try:
                changed |= self._update(task)
                self._problems.pop(task, None)
            except Exception as error:  # Whatever is on the volume, the thread that watches it must go on.
                if self._problems.get(task) != str(error):
                    log.error("Still serving the earlier bundles of %s, and trying again: %s", task, error)
                self._problems[task] = str(error)
        if changed:
            self.classifier = self._assemble()
            release_scratch()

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

    def _update(self, task: str) -> bool:
        """Load what the task points at. Its languages change together or not at all."""
        wanted = self._volume.live_bundles(task)
        if wanted == self._folders.get(task):
            return False
        if task == DETECTOR_TASK and DETECTOR_LANGUAGE not in wanted:
            raise BundleError(f"{self._volume.pointer_file(task)} names no detector")
        self._loaded |= {folder: self._load(task, folder) for folder in wanted.values() if folder not in self._loaded}
        self._folders[task] = wanted
        log.info("Loaded %s: %s", task, ", ".join(f"{language} {path.name}" for language, path in wanted.items()))
        return True

    def _load(self, task: str, folder: Path) -> object:
        return load_detector(folder) if task == DETECTOR_TASK else load_model(folder, self._explain)

    def _assemble(self) -> Classifier:
        self._loaded = {path: self._loaded[path] for folders in self._folders.values() for path in folders.values()}
        tasks = {
            task: {language: self._loaded[folder] for language, folder in self._folders[task].items()}
            for task in self._tasks
        }
        detector = self._loaded[self._folders[DETECTOR_TASK][DETECTOR_LANGUAGE]]
        return Classifier(detector, tasks, self._alternatives, self._explain)


def _choose_tasks(volume: Volume, wanted: Sequence[str]) -> list[str]:
    if not volume.root.is_dir():
        raise TriagemError(f"there is no folder {volume.root}; `triagem train` makes it")
    live = volume.live_tasks()
    if not live:
        raise TriagemError(f"no task is live in {volume.root}; publish one with `triagem train`")
    for task in wanted:
        if task not in live:
            raise TriagemError(f"the task {task!r} is not live in {volume.root}, which has {', '.join(live)}")
    return sorted(set(wanted)) or live
