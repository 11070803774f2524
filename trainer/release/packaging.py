"""Turns a trained model, or the language table, into a stored bundle."""

import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import safetensors.numpy

from schemas.manifest import DetectorManifest, ModelManifest
from trainer.evaluation.report import report_page
from trainer.language.table import build_language_table, detector_or_new, known_languages
from trainer.release.rollout import install_detector
from trainer.selection.export import model_files
from trainer.selection.final_fit import FinalModel, ValidatedModel
from worker.bundles.self_checks import run_self_check
from worker.bundles.store import BundleKey
from worker.bundles.volume import DETECTOR_LANGUAGE, DETECTOR_TASK, WEIGHTS_FILE, Bundle, Volume, checksum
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


def new_version() -> str:
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}{now.microsecond // 1000:03}Z-{secrets.token_hex(3)}"


def _checksums(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: checksum(content) for name, content in files.items()}


def _described(subject: Model | LanguageDetector, version: str, files: dict[str, bytes]) -> dict[str, Any]:
    checks = [
        run_self_check(subject, text) for text in _SELF_CHECK_TEXTS + [_SYMBOLS_TEXT] * isinstance(subject, Model)
    ]
    return {"version": version, "created": datetime.now(UTC), "checksums": _checksums(files), "probes": checks}


def store_model(volume: Volume, final: FinalModel, facts: Mapping[str, Any]) -> tuple[ModelManifest, Bundle]:
    """`facts` are the manifest's fields that the model itself does not tell, such as its task."""
    model = build_model(final.settings, final.arrays, new_version())
    files = model_files(final.arrays, final.names, final.corpus)
    manifest = ModelManifest(
        **_described(model, model.version, files),
        **dict(final.settings),
        **facts,
        recipe=final.recipe.name,
        parameters=final.recipe.parameters(),
        label_counts=final.corpus.label_counts.tolist(),
        validation=final.held_out.scores if isinstance(final, ValidatedModel) else None,
        unlabelled=final.unlabelled,
    )
    files[REPORT_FILE] = report_page(manifest, final).encode()
    manifest = manifest.model_copy(update={"checksums": _checksums(files)}).sealed()
    return manifest, volume.add(BundleKey(manifest.task, manifest.language, manifest.version), manifest, files)


def _store_detector(volume: Volume) -> str:
    languages = known_languages()
    table, version = build_language_table(languages), new_version()
    files = {WEIGHTS_FILE: safetensors.numpy.save(table)}
    described = _described(LanguageDetector(languages, **table), version, files)
    manifest = DetectorManifest(**described, languages=languages, credit=_CREDIT)
    volume.add(BundleKey(DETECTOR_TASK, DETECTOR_LANGUAGE, version), manifest, files)
    return version


def ensure_detector(volume: Volume) -> LanguageDetector:
    """The volume's detector, which is built and stored first if it has none."""
    install_detector(volume, lambda: _store_detector(volume))
    return detector_or_new(volume)
