"""Shows the bundles as metrics: which are loaded and wanted, and what each model saw in training."""

import time
from collections.abc import Iterator

from schemas.manifest import DriftBaseline
from worker.bundles.live import LiveBundles
from worker.ops.metrics import GaugeSamples, Metrics


def show_bundles(metrics: Metrics, bundles: LiveBundles) -> None:
    def baselines() -> Iterator[tuple[tuple[str, str], DriftBaseline]]:
        for task, models in bundles.classifier.tasks.items():
            yield from (
                ((task, language), model.drift_baseline) for language, model in models.items() if model.drift_baseline
            )

    metrics.bundles.read = lambda: _versions(bundles)
    metrics.unchecked.read = lambda: [((), time.monotonic() - bundles.checked)]
    metrics.baseline_unknown.read = lambda: [(model, baseline.unknown_word_rate) for model, baseline in baselines()]
    metrics.baseline_confidence.read = lambda: [(model, baseline.confidence) for model, baseline in baselines()]
    metrics.baseline_uncertain.read = lambda: [(model, baseline.uncertain_share) for model, baseline in baselines()]
    metrics.baseline_labels.read = lambda: [
        ((*model, label), share) for model, baseline in baselines() for label, share in baseline.label_shares.items()
    ]


def _versions(bundles: LiveBundles) -> GaugeSamples:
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
