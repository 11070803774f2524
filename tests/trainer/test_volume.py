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
from tests.support.bundles import DAMAGE, clone
from trainer.release.copying import copy_bundles
from trainer.release.inventory import bundles_of
from trainer.release.pruning import prune
from trainer.release.publishing import promote
from trainer.release.rollout import make_live, roll_back, start_shadow, stop_shadow
from trainer.release.verifying import verified_files
from worker.bundles.live import LiveBundles
from worker.bundles.volume import Volume

# Dies at its nth sync. There is one between any two steps of storing a bundle and making it live.
KILLED_TRAINER = """
import itertools, os, pathlib, signal, sys
from tests.support.bundles import clone
from trainer.release.publishing import promote
from worker.bundles.volume import Volume
syncs, root = itertools.count(1), pathlib.Path(sys.argv[1])
os.fsync = lambda _: next(syncs) == int(sys.argv[2]) and os.kill(os.getpid(), signal.SIGKILL)
promote(Volume(root), "topic", {"pt": clone(root)})
"""


@pytest.fixture
def shelf(volume):
    return Volume(volume)


def live(shelf):
    return shelf.pointer("topic").live["pt"]


def release(shelf):
    make_live(shelf, "topic", [clone(shelf.root)])
    return live(shelf)


def roles(shelf):
    return {bundle.version: bundle.role for bundle in bundles_of(shelf, "topic") if bundle.language == "pt"}


def age(shelf):
    for folder in shelf.root.glob("*/*/*"):
        os.utime(folder, (0, time.time() - 2 * 24 * 3600))


def test_each_rollback_goes_further_back_and_never_to_what_was_undone(shelf):
    first, second, _ = live(shelf), release(shelf), release(shelf)
    roll_back(shelf, "topic")
    assert live(shelf) == second
    make_live(shelf, "topic", [release(shelf)])  # Promoting what is live is no release.
    for expected in (second, first):
        roll_back(shelf, "topic")
        assert live(shelf) == expected
    with pytest.raises(TriagemError, match="no earlier release"):
        roll_back(shelf, "topic")


def test_promoting_takes_the_shadow_before_a_newer_bundle_and_ends_it(shelf):
    shadow = clone(shelf.root)
    start_shadow(shelf, "topic", [], 0.5)
    time.sleep(0.002)
    newer = clone(shelf.root)
    make_live(shelf, "topic", [])
    assert (live(shelf), shelf.pointer("topic").shadow) == (shadow, None)
    make_live(shelf, "topic", [])
    assert live(shelf) == newer
    roll_back(shelf, "topic")
    with pytest.raises(TriagemError, match="no new bundle is waiting"):
        make_live(shelf, "topic", [])


def test_a_shadow_outlasts_other_releases(shelf):
    start_shadow(shelf, "topic", [shadow := clone(shelf.root)], 0.5)
    release(shelf)
    roll_back(shelf, "topic")
    assert roles(shelf)[shadow] == "shadow"
    stop_shadow(shelf, "topic")
    assert roles(shelf)[shadow] == "stored"


def test_a_refused_bundle_may_shadow_but_needs_force_to_go_live(shelf):
    before, refused = live(shelf), clone(shelf.root, refusal="it is much worse")
    start_shadow(shelf, "topic", [refused], 1)
    for versions in ([], [refused]):
        with pytest.raises(TriagemError, match="needs --force: it is much worse"):
            make_live(shelf, "topic", versions)
    assert live(shelf) == before
    make_live(shelf, "topic", [], force=True)
    assert live(shelf) == refused


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_bundle_is_never_pointed_at_or_copied(shelf, tmp_path, damage):
    (cause, spoil), spoilt, _ = DAMAGE[damage], release(shelf), release(shelf)
    spoil(shelf.bundle("topic", "pt", spoilt))
    before = shelf.pointer("topic")
    for attempt in (
        lambda: make_live(shelf, "topic", [spoilt], force=True),
        lambda: start_shadow(shelf, "topic", [spoilt], 1),
        lambda: roll_back(shelf, "topic"),
        lambda: copy_bundles(shelf, Volume(tmp_path / "production"), "topic", [spoilt]),
    ):
        with pytest.raises(TriagemError, match=cause):
            attempt()
    assert shelf.pointer("topic") == before
    assert not list(tmp_path.glob("production/topic/*/*"))


def test_a_bundle_in_the_wrong_folder_is_refused(shelf):
    stray = shelf.live_bundles("sentiment")["pt"]
    shutil.copytree(stray, shelf.bundle("topic", "pt", stray.name))
    with pytest.raises(TriagemError, match="holds another bundle, sentiment/pt"):
        make_live(shelf, "topic", [stray.name])


def test_pruning_spares_what_is_in_use_and_what_a_trainer_may_yet_promote(shelf):
    shadow, _, previous, _ = clone(shelf.root), release(shelf), release(shelf), release(shelf)
    start_shadow(shelf, "topic", [shadow], 1)
    forgotten = clone(shelf.root)
    age(shelf)
    waiting, before = clone(shelf.root), roles(shelf)
    assert prune(shelf, "topic", keep=len(before)) == []
    doomed = prune(shelf, "topic", keep=0, dry_run=True)
    assert roles(shelf) == before
    assert prune(shelf, "topic", keep=0) == doomed
    assert roles(shelf) == {live(shelf): "live", shadow: "shadow", previous: "previous", waiting: "stored"}
    assert len(list((shelf.root / "topic" / "pt").iterdir())) == 4
    with pytest.raises(TriagemError, match="was pruned"):
        promote(shelf, "topic", {"pt": forgotten})
    roll_back(shelf, "topic")
    assert LiveBundles(shelf.root).serving["topic"]["pt"] == previous


def test_a_copy_is_exact_and_brings_a_detector_to_a_new_volume(shelf, tmp_path):
    production = Volume(tmp_path / "production")
    for _ in range(2):
        copies = copy_bundles(shelf, production, "topic", [])
    assert production.live_tasks() == []
    for copy in copies:
        original = shelf.live_bundles("topic")[copy.language]
        assert verified_files(copy) == {path.name: path.read_bytes() for path in original.iterdir()}
    make_live(production, "topic", [])
    assert LiveBundles(production.root).serving == LiveBundles(shelf.root, ["topic"]).serving


def test_a_trainer_killed_at_any_step_leaves_the_volume_whole(shelf, request):
    syncs = len(list(shelf.live_bundles("topic")["pt"].iterdir())) + 4
    for step in range(1, syncs + 2):
        result = subprocess.run(
            [sys.executable, "-c", KILLED_TRAINER, shelf.root, str(step)], cwd=request.config.rootpath
        )
        assert result.returncode == (-signal.SIGKILL if step <= syncs else 0)
        assert all(map(verified_files, bundles_of(shelf, "topic")))
    assert list(shelf.root.glob("topic/pt/.*"))
    age(shelf)
    prune(shelf, "topic", keep=100)
    assert not list(shelf.root.glob("topic/pt/.*"))


def test_publishing_rolling_back_and_pruning_at_once_never_point_at_nothing(shelf):
    waiting = [clone(shelf.root) for _ in range(12)]

    def operate(version):
        promote(shelf, "topic", {"pt": version})
        prune(shelf, "topic", keep=0)
        if waiting.index(version) % 3 == 0:
            with suppress(TriagemError):  # Two in a row may reach what was pruned, which must then be refused.
                roll_back(shelf, "topic")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(operate, waiting))
    assert {release.versions["pt"] for release in shelf.pointer("topic").history} > set(waiting)
    assert LiveBundles(shelf.root).serving["topic"]["pt"] == live(shelf)
