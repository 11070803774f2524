"""What a bundle gives for a few fixed texts. The trainer records it, and a worker checks it on load."""

import hashlib
from collections.abc import Sequence

import numpy as np

from schemas.manifest import Probe
from worker.models.language import LanguageDetector
from worker.models.model import Model
from worker.text.tokens import tokenize

_TOLERANCE = 1e-4


def run_probe(subject: Model | LanguageDetector, text: str) -> Probe:
    tokens = tokenize([text])
    if isinstance(subject, Model):
        scores = subject.predict(tokens, np.arange(1)).probabilities[0].tolist()
    else:
        # Confidence may be refined between releases; the language must stay.
        scores = subject.detect(tokens).languages.tolist()
    return Probe(
        text=text, tokens=hashlib.sha256(tokens.hashes.astype("<u8").tobytes()).hexdigest()[:16], scores=scores
    )


def check_probes(subject: Model | LanguageDetector, probes: Sequence[Probe]) -> None:
    """Also warms the compiled code, so that the first batch does not wait for it."""
    for recorded in probes:
        found = run_probe(subject, recorded.text)
        if found.tokens != recorded.tokens or not np.allclose(found.scores, recorded.scores, rtol=0, atol=_TOLERANCE):
            raise ValueError("it does not give the answers that it gave when it was made")
