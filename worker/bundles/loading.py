"""Opens a bundle: verifies it, copies it into memory and checks that it still gives its recorded answers."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter

from schemas.manifest import DetectorManifest, Manifest, ModelManifest
from worker.bundles.self_checks import require_self_checks
from worker.bundles.volume import MANIFEST_FILE, WEIGHTS_FILE, BundleError, read_file, read_stored
from worker.models.arrays import Arrays
from worker.models.language import LanguageDetector
from worker.models.model import Model, build_model

# The name of each term, for --explain.
WORDS_FILE = "words.json"

_NAMES = TypeAdapter(list[str])


def load_model(folder: Path, explain: bool = False) -> Model:
    manifest = read_stored(folder / MANIFEST_FILE, ModelManifest)
    with _opening(folder):
        if manifest.format_version > 1 and manifest.settings_checksum != manifest.digest():
            raise ValueError("its labels and settings do not match their checksum")
        arrays = _read_arrays(folder, manifest)
        model = build_model(manifest, arrays, manifest.version)
        if explain:
            if WORDS_FILE not in manifest.checksums:
                raise ValueError("it has format 1, which keeps no words for --explain; train it again")
            names = _NAMES.validate_json(read_checked(folder, manifest, WORDS_FILE))
            model = model.explaining(names, arrays)
        require_self_checks(model, manifest.probes)
    return model


def load_detector(folder: Path) -> LanguageDetector:
    manifest = read_stored(folder / MANIFEST_FILE, DetectorManifest)
    with _opening(folder):
        arrays = _read_arrays(folder, manifest)
        tables = arrays.of("words", np.uint64, 1), arrays.of("rows", np.uint32, 1), arrays.of("evidence", np.uint8, 2)
        detector = LanguageDetector(manifest.languages, *tables, arrays.of("priors", np.uint8, 1))
        require_self_checks(detector, manifest.probes)
    return detector


@contextmanager
def _opening(folder: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, safetensors.SafetensorError) as error:
        raise BundleError(f"the bundle {folder} cannot be used: {error}") from None


def read_checked(folder: Path, manifest: Manifest, name: str) -> bytes:
    # Read, never mapped: a mapped file that is pruned on NFS kills the process.
    content = read_file(folder / name)
    if hashlib.sha256(content).hexdigest() != manifest.checksums.get(name):
        raise BundleError(f"the bundle {folder} cannot be used: {name} does not match its checksum")
    return content


def _read_arrays(folder: Path, manifest: Manifest) -> Arrays:
    return Arrays(safetensors.numpy.load(read_checked(folder, manifest, WEIGHTS_FILE)))
