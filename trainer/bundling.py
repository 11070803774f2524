"""Turns a trained model, or the language table, into a stored bundle."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
import safetensors.numpy

from schemas.manifest import DetectorManifest, ModelManifest, TextSettings
from trainer.corpus import Corpus
from trainer.language_table import build_language_table, known_languages
from trainer.publishing import checksums, locked, new_version, promote, store
from trainer.recipes import Fitted
from trainer.validation import Trial
from worker.bundles.loading import load_detector, load_model
from worker.bundles.probes import run_probe
from worker.bundles.volume import DETECTOR_LANGUAGE, DETECTOR_TASK, WEIGHTS_FILE, Volume
from worker.models.language import LanguageDetector
from worker.models.linear import LinearHead
from worker.models.model import Model

SEEN_FILE = "seen.safetensors"

_PROBE_TEXTS = [
    "O governo não gostou do resultado: em 2024 a inflação subiu, e o time perdeu o jogo do ano.",
    "<p>Produto MUITO bom, chegou antes do prazo e a qualidade &eacute; ótima.</p> Recomendo a todos.",
    "The government didn't like the new report, and the team lost its first game of the year.",
    "<p>A GOOD film about people &amp; their work</p> but not worth the time or the money.",
]
_CREDIT = (
    "Made from the word frequencies of wordfreq, by Robyn Speer (https://github.com/rspeer/wordfreq), which credits "
    "its own sources. This table is shared under the same licence, CC BY-SA 4.0."
)


def _described(subject: Model | LanguageDetector, version: str, files: dict[str, bytes]) -> dict[str, Any]:
    probes = [run_probe(subject, text) for text in _PROBE_TEXTS]
    return {"version": version, "created": datetime.now(UTC), "checksums": checksums(files), "probes": probes}


def store_model(volume: Volume, task: str, corpus: Corpus, trial: Trial, fitted: Fitted) -> ModelManifest:
    sharpness = np.float32(trial.sharpness)
    features, head = fitted.features, LinearHead(fitted.weights * sharpness, fitted.bias * sharpness)
    model = Model(corpus.labels, features, head, new_version())
    arrays: dict[str, Any] = {
        "vocabulary": features.vocabulary,
        "idf": features.idf,
        "weights": head.weights,
        "bias": head.bias,
    }
    files = {
        WEIGHTS_FILE: safetensors.numpy.save(arrays),
        SEEN_FILE: safetensors.numpy.save({"documents": np.unique(corpus.fingerprints)}),
    }
    manifest = ModelManifest(
        **_described(model, model.version, files),
        task=task,
        language=corpus.language,
        labels=corpus.labels,
        text=TextSettings(stopwords=corpus.stopwords, ngrams=trial.recipe.ngrams),
        recipe=trial.recipe.name,
        parameters={"ngrams": trial.recipe.ngrams, "sharpness": trial.sharpness},
        seed=trial.recipe.seed,
        label_counts=np.bincount(corpus.targets).tolist(),
        validation=trial.scores,
    )
    folder = volume.bundle(task, corpus.language, model.version)
    store(folder, manifest, files)
    load_model(folder)  # What a worker could not open must never be pointed at.
    return manifest


def publish_detector(volume: Volume, languages: list[str]) -> None:
    table, version = build_language_table(languages), new_version()
    files = {WEIGHTS_FILE: safetensors.numpy.save(table)}
    described = _described(LanguageDetector(languages, **table), version, files)
    manifest = DetectorManifest(**described, languages=languages, credit=_CREDIT)
    store(volume.bundle(DETECTOR_TASK, DETECTOR_LANGUAGE, version), manifest, files)
    promote(volume, DETECTOR_TASK, {DETECTOR_LANGUAGE: version})


def ensure_detector(volume: Volume) -> LanguageDetector:
    """The volume's detector, built if it has none. It is never replaced here, since that would reroute every task."""
    with locked(volume.root / DETECTOR_TASK):
        if not volume.pointer_file(DETECTOR_TASK).exists():
            publish_detector(volume, known_languages())
    return load_detector(volume.live_bundles(DETECTOR_TASK)[DETECTOR_LANGUAGE])
