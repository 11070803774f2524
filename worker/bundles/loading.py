"""Opens a bundle: verifies it, copies it into memory and checks that it still gives its recorded answers."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter

from schemas.manifest import DetectorManifest, Manifest, ModelManifest
from worker.bundles.self_checks import require_self_checks
from worker.bundles.store import BundleError
from worker.bundles.volume import WEIGHTS_FILE, Bundle
from worker.models.arrays import Arrays
from worker.models.language import LanguageDetector
from worker.models.model import Model, build_model

# The name of each term, for --explain.
WORDS_FILE = "words.json"

_NAMES = TypeAdapter(list[str])


def load_model(bundle: Bundle, explain: bool = False, min_score: float | None = None) -> Model:
    manifest = bundle.manifest(ModelManifest)
    with _opening(bundle):
        if manifest.format_version > 1 and manifest.settings_checksum != manifest.digest():
            raise ValueError("its labels and settings do not match their checksum")
        arrays = _read_arrays(bundle, manifest)
        model = build_model(manifest, arrays, manifest.version)
        if explain:
            if WORDS_FILE not in manifest.checksums:
                raise ValueError("it has format 1, which keeps no words for --explain; train it again")
            names = _NAMES.validate_json(bundle.read(WORDS_FILE, manifest))
            model = model.explaining(names, arrays)
        require_self_checks(model, manifest)
    return model if min_score is None else model.with_min_score(min_score)


def load_detector(bundle: Bundle) -> LanguageDetector:
    manifest = bundle.manifest(DetectorManifest)
    with _opening(bundle):
        arrays = _read_arrays(bundle, manifest)
        tables = arrays.of("words", np.uint64, 1), arrays.of("rows", np.uint32, 1), arrays.of("evidence", np.uint8, 2)
        detector = LanguageDetector(manifest.languages, *tables, arrays.of("priors", np.uint8, 1))
        require_self_checks(detector, manifest)
    return detector


@contextmanager
def _opening(bundle: Bundle) -> Iterator[None]:
    try:
        yield
    except (ValueError, safetensors.SafetensorError) as error:
        raise BundleError(f"the bundle {bundle} cannot be used: {error}") from None


def _read_arrays(bundle: Bundle, manifest: Manifest) -> Arrays:
    return Arrays(safetensors.numpy.load(bundle.read(WEIGHTS_FILE, manifest)))
