"""Nothing above the store needs a folder."""

import threading
from collections import defaultdict

from tests.support.bundles import clone
from tests.support.events import events_for
from tests.support.kafka import PT
from trainer.release.copying import copy_bundles
from trainer.release.pruning import prune
from trainer.release.rollout import promote, roll_back
from worker.bundles.live import LiveBundles
from worker.bundles.volume import Volume, open_volume


class MemoryStore:
    def __init__(self):
        self.files, self.pointers, self.locks = {}, {}, defaultdict(threading.Lock)

    def locate(self, *names):
        return "/".join(["memory:", *names])

    def require_present(self):
        pass

    def read(self, key, name):
        return self.files[key][name]

    def read_pointer(self, task):
        return self.pointers.get(task)

    def tasks_with_pointers(self):
        return sorted(self.pointers)

    def list_bundles(self, task=None):
        return [key for key in self.files if task in (None, key.task)]

    def unfinished(self, task):
        return []

    def age_seconds(self, key):
        return 0

    def add(self, key, files):
        self.files[key] = files

    def remove(self, key):
        del self.files[key]

    def lock(self, task):
        return self.locks[task]

    def swap_pointer(self, task, content):
        self.pointers[task] = content


def test_bundles_are_copied_promoted_rolled_back_pruned_and_served_in_another_store(volume, monkeypatch):
    source, target = open_volume(volume), Volume(MemoryStore())
    versions = [clone(volume) for _ in range(4)]
    copy_bundles(source, target, "topic", versions)
    for version in versions:
        promote(target, "topic", [version])
    roll_back(target, "topic")
    assert {bundle.key.version for bundle in prune(target, "topic", keep=0)} == {versions[0], versions[3]}

    monkeypatch.setattr("worker.bundles.live.open_volume", lambda _: target)
    (event,) = events_for(LiveBundles(None).classifier, [PT])
    assert (event.tasks["topic"].model, event.tasks["topic"].labels[0].name) == (versions[2], "sport")
