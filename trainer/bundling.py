"""Turns a trained model, or the language table, into a stored bundle."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import safetensors.numpy

from schemas.manifest import DetectorManifest, ModelManifest
from trainer.data.corpus import Corpus
from trainer.finishing import Finished
from trainer.language_table import build_language_table, known_languages
from trainer.publishing import checksums, locked, new_version, promote, store
from trainer.report.page import report_page
from worker.bundles.loading import WORDS_FILE, load_detector, load_model
from worker.bundles.probes import run_probe
from worker.bundles.volume import DETECTOR_LANGUAGE, DETECTOR_TASK, WEIGHTS_FILE, Volume
from worker.models.arrays import Arrays
from worker.models.language import LanguageDetector
from worker.models.model import Model, build_model

REPORT_FILE = "report.html"
SEEN_FILE = "seen.safetensors"

_PROBE_TEXTS = [
    "O governo não gostou do resultado: em 2024 a inflação subiu, e o time perdeu o jogo do ano.",
    "<p>Produto MUITO bom, chegou antes do prazo e a qualidade &eacute; ótima.</p> Recomendo a todos.",
    "The government didn't like the new report, and the team lost its first game of the year.",
    "<p>A GOOD film about people &amp; their work</p> but not worth the time or the money.",
]
# Formats before 2 read no symbols, and the detector is still of format 1.
_SYMBOLS_PROBE = "Ótimo!! Vale a pena? :) Great, isn't it? :-( 👍"
_CREDIT = (
    "Made from the word frequencies of wordfreq, by Robyn Speer (https://github.com/rspeer/wordfreq), which credits "
    "its own sources. This table is shared under the same licence, CC BY-SA 4.0."
)


def _described(subject: Model | LanguageDetector, version: str, files: dict[str, bytes]) -> dict[str, Any]:
    probes = [run_probe(subject, text) for text in _PROBE_TEXTS + [_SYMBOLS_PROBE] * isinstance(subject, Model)]
    return {"version": version, "created": datetime.now(UTC), "checksums": checksums(files), "probes": probes}


def model_files(arrays: Arrays, names: list[str], corpus: Corpus) -> dict[str, bytes]:
    return {
        WEIGHTS_FILE: safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()}),
        WORDS_FILE: orjson.dumps(names),
        SEEN_FILE: safetensors.numpy.save({"documents": np.unique(corpus.fingerprints)}),
    }


def store_model(volume: Volume, finished: Finished, facts: Mapping[str, Any]) -> tuple[ModelManifest, Path]:
    """`facts` are the manifest's fields that the model itself does not tell, such as its task."""
    model = build_model(finished.settings, finished.arrays, new_version())
    files = model_files(finished.arrays, finished.names, finished.corpus)
    manifest = ModelManifest(
        **_described(model, model.version, files),
        **dict(finished.settings),
        **facts,
        recipe=finished.trial.recipe.name,
        parameters=finished.trial.recipe.parameters(),
        label_counts=finished.corpus.label_counts.tolist(),
        validation=finished.validation.scores,
    )
    files[REPORT_FILE] = report_page(manifest, finished).encode()
    manifest = manifest.model_copy(update={"checksums": checksums(files)}).sealed()
    folder = volume.bundle(manifest.task, manifest.language, manifest.version)
    store(folder, manifest, files)
    load_model(folder)  # What a worker could not open must never be pointed at.
    return manifest, folder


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


def borrow_detector(root: Path | None) -> LanguageDetector:
    """The volume's detector if there is one, or else a new one that is not stored."""
    if root and (pointer := Volume(root).pointer_if_any(DETECTOR_TASK)):
        return load_detector(Volume(root).bundles(DETECTOR_TASK, pointer.live)[DETECTOR_LANGUAGE])
    return LanguageDetector(known_languages(), **build_language_table(known_languages()))
