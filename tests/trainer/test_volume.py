import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from schemas.errors import TriagemError
from tests.support.bundles import DAMAGE, clone, folder_of, live_folder
from trainer.release.copying import copy_bundles
from trainer.release.inventory import bundles_of
from trainer.release.pruning import prune
from trainer.release.rollout import promote, roll_back, start_shadow, stop_shadow
from worker.bundles.live import LiveBundles
from worker.bundles.volume import open_volume

# Dies at its nth sync. There is one between any two steps of storing a bundle and making it live.
KILLED_TRAINER = """
import itertools, os, pathlib, signal, sys
from tests.support.bundles import clone
from trainer.release.rollout import promote
from worker.bundles.volume import open_volume
syncs, root = itertools.count(1), pathlib.Path(sys.argv[1])
os.fsync = lambda _: next(syncs) == int(sys.argv[2]) and os.kill(os.getpid(), signal.SIGKILL)
promote(open_volume(root), "topic", [clone(root)])
"""


@pytest.fixture
def stored(volume):
    return open_volume(volume)


def live(stored):
    return stored.pointer("topic").live["pt"]


def release(stored):
    promote(stored, "topic", [clone(stored.store.root)])
    return live(stored)


def roles(stored):
    return {bundle.key.version: bundle.role for bundle in bundles_of(stored, "topic") if bundle.key.language == "pt"}


def age(stored):
    for folder in stored.store.root.glob("*/*/*"):
        os.utime(folder, (0, time.time() - 2 * 24 * 3600))


def test_each_rollback_goes_further_back_and_never_to_what_was_undone(stored):
    first, second, _ = live(stored), release(stored), release(stored)
    roll_back(stored, "topic")
    assert live(stored) == second
    promote(stored, "topic", [release(stored)])  # Promoting what is live is no release.
    for expected in (second, first):
        roll_back(stored, "topic")
        assert live(stored) == expected
    with pytest.raises(TriagemError, match="no earlier release"):
        roll_back(stored, "topic")


def test_promoting_takes_the_shadow_before_a_newer_bundle_and_ends_it(stored):
    shadow = clone(stored.store.root)
    start_shadow(stored, "topic", [], 0.5)
    time.sleep(0.002)
    newer = clone(stored.store.root)
    promote(stored, "topic", [])
    assert (live(stored), stored.pointer("topic").shadow) == (shadow, None)
    promote(stored, "topic", [])
    assert live(stored) == newer
    roll_back(stored, "topic")
    with pytest.raises(TriagemError, match="no new bundle is waiting"):
        promote(stored, "topic", [])


def test_a_shadow_outlasts_other_releases(stored):
    start_shadow(stored, "topic", [shadow := clone(stored.store.root)], 0.5)
    release(stored)
    roll_back(stored, "topic")
    assert roles(stored)[shadow] == "shadow"
    stop_shadow(stored, "topic")
    assert roles(stored)[shadow] == "stored"


def test_a_refused_bundle_may_shadow_but_needs_force_to_go_live(stored):
    before, refused = live(stored), clone(stored.store.root, refusal="it is much worse")
    start_shadow(stored, "topic", [refused], 1)
    for versions in ([], [refused]):
        with pytest.raises(TriagemError, match="needs --force: it is much worse"):
            promote(stored, "topic", versions)
    assert live(stored) == before
    promote(stored, "topic", [], force=True)
    assert live(stored) == refused


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_bundle_is_never_pointed_at_or_copied(stored, tmp_path, damage):
    (cause, spoil), spoilt, _ = DAMAGE[damage], release(stored), release(stored)
    spoil(folder_of(stored.bundle("topic", "pt", spoilt)))
    before = stored.pointer("topic")
    for attempt in (
        lambda: promote(stored, "topic", [spoilt], force=True),
        lambda: start_shadow(stored, "topic", [spoilt], 1),
        lambda: roll_back(stored, "topic"),
        lambda: copy_bundles(stored, open_volume(tmp_path / "production"), "topic", [spoilt]),
    ):
        with pytest.raises(TriagemError, match=cause):
            attempt()
    assert stored.pointer("topic") == before
    assert not list(tmp_path.glob("production/topic/*/*"))


def test_a_bundle_in_the_wrong_folder_is_refused(stored):
    stray = live_folder(stored.store.root, "sentiment")
    shutil.copytree(stray, folder_of(stored.bundle("topic", "pt", stray.name)))
    with pytest.raises(TriagemError, match="holds another bundle, sentiment/pt"):
        promote(stored, "topic", [stray.name])


def test_pruning_spares_what_is_in_use_and_what_a_trainer_may_yet_promote(stored):
    shadow, _, previous, _ = clone(stored.store.root), release(stored), release(stored), release(stored)
    start_shadow(stored, "topic", [shadow], 1)
    forgotten = clone(stored.store.root)
    age(stored)
    waiting, before = clone(stored.store.root), roles(stored)
    assert prune(stored, "topic", keep=len(before)) == []
    doomed = prune(stored, "topic", keep=0, dry_run=True)
    assert roles(stored) == before
    assert prune(stored, "topic", keep=0) == doomed
    assert roles(stored) == {live(stored): "live", shadow: "shadow", previous: "previous", waiting: "stored"}
    assert len(list((stored.store.root / "topic" / "pt").iterdir())) == 4
    with pytest.raises(TriagemError, match="there is no version"):
        promote(stored, "topic", [forgotten])
    roll_back(stored, "topic")
    assert LiveBundles(stored.store.root).serving["topic"]["pt"] == previous


def test_a_copy_is_exact_and_brings_a_detector_to_a_new_volume(stored, tmp_path):
    production = open_volume(tmp_path / "production")
    for _ in range(2):
        copies = copy_bundles(stored, production, "topic", [])
    assert production.live_tasks() == []
    for copy in copies:
        original = live_folder(stored.store.root, language=copy.key.language)
        assert copy.verified_files() == {path.name: path.read_bytes() for path in original.iterdir()}
    promote(production, "topic", [])
    assert LiveBundles(production.store.root).serving == LiveBundles(stored.store.root, ["topic"]).serving


def test_a_trainer_killed_at_any_step_leaves_the_volume_whole(stored, request):
    syncs = len(list(live_folder(stored.store.root).iterdir())) + 4
    for step in range(1, syncs + 2):
        result = subprocess.run(
            [sys.executable, "-c", KILLED_TRAINER, stored.store.root, str(step)], cwd=request.config.rootpath
        )
        assert result.returncode == (-signal.SIGKILL if step <= syncs else 0)
        assert all(bundle.verified_files() for bundle in bundles_of(stored, "topic"))
    assert list(stored.store.root.glob("topic/pt/.*"))
    age(stored)
    prune(stored, "topic", keep=100)
    assert not list(stored.store.root.glob("topic/pt/.*"))


def test_publishing_rolling_back_and_pruning_at_once_never_point_at_nothing(stored):
    waiting = [clone(stored.store.root) for _ in range(12)]

    def operate(version):
        promote(stored, "topic", [version])
        prune(stored, "topic", keep=0)
        if waiting.index(version) % 3 == 0:
            with suppress(TriagemError):  # Two in a row may reach what was pruned, which must then be refused.
                roll_back(stored, "topic")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(operate, waiting))
    assert {release.versions["pt"] for release in stored.pointer("topic").history} > set(waiting)
    assert LiveBundles(stored.store.root).serving["topic"]["pt"] == live(stored)
