"""Shows the bundles as metrics: which are loaded and wanted, and what each model saw in training."""

import time
from collections.abc import Iterator

from schemas.manifest import Usual
from worker.bundles.live import LiveBundles
from worker.ops.metrics import Metrics, Readings


def show_bundles(metrics: Metrics, bundles: LiveBundles) -> None:
    def usual() -> Iterator[tuple[tuple[str, str], Usual]]:
        for task, models in bundles.classifier.tasks.items():
            yield from (((task, language), model.usual) for language, model in models.items() if model.usual)

    metrics.bundles.read = lambda: _versions(bundles)
    metrics.unchecked.read = lambda: [((), time.monotonic() - bundles.checked)]
    metrics.usual_unknown.read = lambda: [(model, seen.unknown_word_rate) for model, seen in usual()]
    metrics.usual_confidence.read = lambda: [(model, seen.confidence) for model, seen in usual()]
    metrics.usual_uncertain.read = lambda: [(model, seen.uncertain_share) for model, seen in usual()]
    metrics.usual_labels.read = lambda: [
        ((*model, label), share) for model, seen in usual() for label, share in seen.label_shares.items()
    ]


def _versions(bundles: LiveBundles) -> Readings:
    for task, pointer in bundles.wanted.items():
        candidate = bundles.candidates.get(task)
        shadows = candidate.classifier.tasks[task] if candidate else {}
        states = {
            "live": bundles.serving[task],
            "wanted": pointer.live,
            "shadow": {language: model.version for language, model in shadows.items()},
        }
        for state, versions in states.items():
            yield from (((task, language, state, version), 1) for language, version in versions.items())
