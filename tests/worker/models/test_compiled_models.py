from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import reference
from worker.models.index import build_index, find
from worker.models.language import LanguageDetector
from worker.models.linear import LinearHead
from worker.models.model import Model
from worker.models.tfidf import Terms, Tfidf
from worker.text.tokens import tokenize

WORDS = ["gol", "time", "juros", "nao", "de", "the", "bank", "42", "zzz"]
STOPWORDS = ["de", "thé"]
phrases = st.lists(st.sampled_from([*WORDS, "Não", "<b>", "!"]), max_size=40).map(" ".join)
texts = st.lists(
    st.builds(lambda text, times: f"{text} " * times, phrases, st.sampled_from([1, 1, 3, 300])) | st.text(), max_size=4
)
seeds = st.integers(0, 2**16)


@given(st.sets(st.integers(0, 2**64 - 1), max_size=50), st.integers(0, 3000), seeds)
def test_an_index_finds_its_keys_and_no_others(chosen, count, seed):
    drawn = np.random.default_rng(seed).integers(0, 2**64, count + 20, np.uint64)
    keys = np.concatenate([np.array(sorted(chosen), np.uint64), drawn[20:]])
    index = build_index(keys)
    assert [find(index, key) for key in keys[:100]] == list(range(1, len(keys[:100]) + 1))
    assert [find(index, key) for key in drawn[:20]] == [0] * 20


def test_an_index_refuses_repeated_keys():
    with pytest.raises(ValueError, match="distinct"):
        build_index(np.array([7, 8, 7], np.uint64))


@given(texts, st.sampled_from([1, 2]), st.integers(2, 37), seeds)
def test_probabilities_agree_with_the_reference(texts, ngrams, classes, seed):
    random = np.random.default_rng(seed)
    vocabulary = [term for term in [*WORDS, *product(WORDS, WORDS)] if random.random() < 0.6]
    idf = random.uniform(1, 9, len(vocabulary)).astype(np.float32)
    weights, bias = random.normal(size=(len(idf), classes)).astype(np.float32), random.normal(size=classes)
    hashes = np.array([reference.term_hash(term) for term in vocabulary], np.uint64)
    features = Tfidf(Terms.without(STOPWORDS, ngrams), hashes, idf)
    model = Model(list(map(str, range(classes))), features, LinearHead(weights, bias.astype(np.float32)), "v")

    backwards = np.arange(len(texts))[::-1].copy()
    found, has_evidence = model.predict(tokenize(texts), backwards)

    tables = dict(zip(vocabulary, idf, strict=True)), dict(zip(vocabulary, weights, strict=True))
    for row, document in enumerate(backwards):
        terms = reference.terms(texts[document], STOPWORDS, ngrams)
        assert found[row] == pytest.approx(reference.probabilities(terms, *tables, bias), abs=1e-5)
        assert has_evidence[row] == bool(set(terms) & set(vocabulary))


@given(texts, st.integers(1, 20), seeds)
def test_languages_agree_with_the_reference(texts, count, seed):
    codes = [f"l{letter}" for letter in "abcdefghijklmnopqrst"[:count]]
    evidence = np.random.default_rng(seed).integers(0, 130, (len(WORDS) + 1, count + 1), np.uint8)
    evidence, priors = evidence[1:], evidence[0] % 2 * 10
    hashes = np.array([reference.word_hash(word) for word in WORDS[:-1]], np.uint64)
    detector = LanguageDetector(codes, hashes, np.arange(1, len(WORDS), dtype=np.uint32), evidence, priors)

    found = detector.detect(tokenize(texts))

    table = dict(zip(WORDS[:-1], evidence[1:].tolist(), strict=True))
    for row, text in enumerate(texts):
        code, confidence = reference.language(text, table, evidence[0].tolist(), priors.tolist(), codes)
        assert detector.codes[found.languages[row]] == code
        assert found.confidences[row] == pytest.approx(confidence, abs=1e-5)
