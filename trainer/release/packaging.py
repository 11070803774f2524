"""Turns a trained model, or the language table, into a stored bundle."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import safetensors.numpy

from schemas.manifest import DetectorManifest, ModelManifest
from trainer.evaluation.report import report_page
from trainer.language.table import build_language_table, known_languages
from trainer.release.publishing import checksums, locked, new_version, promote, store
from trainer.selection.export import model_files
from trainer.selection.final_fit import FinalModel
from worker.bundles.loading import load_detector, load_model
from worker.bundles.self_checks import run_self_check
from worker.bundles.volume import DETECTOR_LANGUAGE, DETECTOR_TASK, WEIGHTS_FILE, Volume
from worker.models.language import LanguageDetector
from worker.models.model import Model, build_model

REPORT_FILE = "report.html"

_SELF_CHECK_TEXTS = [
    "O governo não gostou do resultado: em 2024 a inflação subiu, e o time perdeu o jogo do ano.",
    "<p>Produto MUITO bom, chegou antes do prazo e a qualidade &eacute; ótima.</p> Recomendo a todos.",
    "The government didn't like the new report, and the team lost its first game of the year.",
    "<p>A GOOD film about people &amp; their work</p> but not worth the time or the money.",
]
# Formats before 2 read no symbols, and the detector is still of format 1.
_SYMBOLS_TEXT = "Ótimo!! Vale a pena? :) Great, isn't it? :-( 👍"
_CREDIT = (
    "Made from the word frequencies of wordfreq, by Robyn Speer (https://github.com/rspeer/wordfreq), which credits "
    "its own sources. This table is shared under the same licence, CC BY-SA 4.0."
)


def _described(subject: Model | LanguageDetector, version: str, files: dict[str, bytes]) -> dict[str, Any]:
    probes = [
        run_self_check(subject, text) for text in _SELF_CHECK_TEXTS + [_SYMBOLS_TEXT] * isinstance(subject, Model)
    ]
    return {"version": version, "created": datetime.now(UTC), "checksums": checksums(files), "probes": probes}


def store_model(volume: Volume, final: FinalModel, facts: Mapping[str, Any]) -> tuple[ModelManifest, Path]:
    """`facts` are the manifest's fields that the model itself does not tell, such as its task."""
    model = build_model(final.settings, final.arrays, new_version())
    files = model_files(final.arrays, final.names, final.corpus)
    manifest = ModelManifest(
        **_described(model, model.version, files),
        **dict(final.settings),
        **facts,
        recipe=final.trial.recipe.name,
        parameters=final.trial.recipe.parameters(),
        label_counts=final.corpus.label_counts.tolist(),
        validation=final.validation.scores,
    )
    files[REPORT_FILE] = report_page(manifest, final).encode()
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
