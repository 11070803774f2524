"""Opens a bundle: verifies it, copies it into memory and checks that it still gives its recorded answers."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from schemas.manifest import DetectorManifest, Manifest, ModelManifest
from worker.bundles.probes import check_probes
from worker.bundles.volume import MANIFEST_FILE, WEIGHTS_FILE, BundleError, read_file, read_stored
from worker.models.language import LanguageDetector
from worker.models.linear import LinearHead
from worker.models.model import Model
from worker.models.tfidf import Terms, Tfidf


def load_model(folder: Path) -> Model:
    manifest = read_stored(folder / MANIFEST_FILE, ModelManifest)
    with _opening(folder):
        vocabulary, idf, weights, bias = _read_arrays(
            folder, manifest, vocabulary=np.uint64, idf=np.float32, weights=np.float32, bias=np.float32
        )
        features = Tfidf(Terms.without(manifest.text.stopwords, manifest.text.ngrams), vocabulary, idf)
        model = Model(manifest.labels, features, LinearHead(weights, bias), manifest.version)
        check_probes(model, manifest.probes)
    return model


def load_detector(folder: Path) -> LanguageDetector:
    manifest = read_stored(folder / MANIFEST_FILE, DetectorManifest)
    with _opening(folder):
        arrays = _read_arrays(folder, manifest, words=np.uint64, rows=np.uint32, evidence=np.uint8, priors=np.uint8)
        detector = LanguageDetector(manifest.languages, *arrays)
        check_probes(detector, manifest.probes)
    return detector


@contextmanager
def _opening(folder: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, safetensors.SafetensorError) as error:
        raise BundleError(f"the bundle {folder} cannot be used: {error}") from None


def _read_arrays(folder: Path, manifest: Manifest, **types: type[np.generic]) -> list[NDArray[Any]]:
    # Read, never mapped: a mapped file that is pruned on NFS kills the process.
    content = read_file(folder / WEIGHTS_FILE)
    if hashlib.sha256(content).hexdigest() != manifest.checksums.get(WEIGHTS_FILE):
        raise ValueError(f"{WEIGHTS_FILE} does not match its checksum")
    arrays = safetensors.numpy.load(content)
    for name, wanted in types.items():
        if name not in arrays or arrays[name].dtype != wanted or not np.isfinite(arrays[name]).all():
            raise ValueError(f"{WEIGHTS_FILE} has no finite {wanted.__name__} array {name!r}")
    return [arrays[name] for name in types]
