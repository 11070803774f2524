"""What a bundle gives for a few fixed texts. The trainer records it, and a worker checks it on load."""

import hashlib

import numpy as np

from schemas.manifest import Manifest, SelfCheck
from worker.models.language import LanguageDetector
from worker.models.model import Model
from worker.text.alphabet import FIRST_WORD_HASH
from worker.text.tokens import tokenize

_TOLERANCE = 1e-4


def run_self_check(subject: Model | LanguageDetector, text: str) -> SelfCheck:
    tokens = tokenize([text])
    if isinstance(subject, Model):
        scores = subject.predict(tokens, np.arange(1)).probabilities[0].tolist()
    else:
        # Confidence may be refined between releases; the language must stay.
        scores = subject.detect(tokens).languages.tolist()
    return SelfCheck(
        text=text, tokens=hashlib.sha256(tokens.hashes.astype("<u8").tobytes()).hexdigest()[:16], scores=scores
    )


def require_self_checks(subject: Model | LanguageDetector, manifest: Manifest) -> None:
    """Also warms the compiled code, so that the first batch does not wait for it."""
    for recorded in manifest.probes:
        found = run_self_check(subject, recorded.text)
        same_scores = np.allclose(found.scores, recorded.scores, rtol=0, atol=_TOLERANCE)
        excused = manifest.format_version < 3 and _has_unknown_symbol(subject, recorded.text)
        if found.tokens != recorded.tokens or not (same_scores or excused):
            raise ValueError("it does not give the answers that it gave when it was made")


def _has_unknown_symbol(subject: Model | LanguageDetector, text: str) -> bool:
    """Release 0.2.0 now and then read one as another symbol, and stored the scores that came of it."""
    if not isinstance(subject, Model):
        return False
    terms = subject.features.terms.of(tokenize([text]), np.arange(1)).hashes
    return not subject.features.rows(terms[terms < FIRST_WORD_HASH]).all()
