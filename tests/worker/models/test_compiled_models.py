import re
from itertools import product
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from schemas.manifest import HeadSettings, Manifest, ModelSettings, TextSettings
from tests.support import reference
from worker.bundles.self_checks import require_self_checks, run_self_check
from worker.models import sequences
from worker.models.arrays import Arrays
from worker.models.index import build_index, find_all
from worker.models.language import LanguageDetector
from worker.models.layers import Stack
from worker.models.linear import to_bfloat16
from worker.models.model import build_model
from worker.text.tokens import tokenize

WORDS = ["gol", "time", "juros", "nao", "de", "the", "bank", "42", "zzz"]
STOPWORDS = ["de", "thé"]
phrases = st.lists(st.sampled_from([*WORDS, "Não", "<b>", "!", "gols"]), max_size=40).map(" ".join)
texts = st.lists(
    st.builds(lambda text, times: f"{text} " * times, phrases, st.sampled_from([1, 1, 3, 300])) | st.text(), max_size=4
)
seeds = st.integers(0, 2**16)


@given(st.sets(st.integers(0, 2**64 - 1), max_size=50), st.integers(0, 3000), seeds)
def test_an_index_finds_its_keys_and_no_others(chosen, count, seed):
    drawn = np.random.default_rng(seed).integers(0, 2**64, count + 20, np.uint64)
    keys = np.concatenate([np.array(sorted(chosen), np.uint64), drawn[20:]])
    index = build_index(keys)
    rows = np.empty(len(keys) + 20, np.uint32)
    find_all(index, np.concatenate([keys, drawn[:20]]), rows)
    assert rows.tolist() == [*range(1, len(keys) + 1), *[0] * 20]


def test_an_index_takes_no_unknown_symbol_for_a_known_one():
    symbols, rows = np.arange(0x1F300, 0x1FB00, dtype=np.uint64), np.empty(0x800, np.uint32)
    find_all(build_index(symbols[:300]), symbols, rows)
    assert rows.tolist() == [*range(1, 301), *[0] * (len(rows) - 300)]


@pytest.mark.parametrize("keys", [[7, 8, 7], [7] * 100_000])
def test_an_index_refuses_repeated_keys(keys):
    with pytest.raises(ValueError, match="distinct"):
        build_index(np.array(keys, np.uint64))


def test_a_self_checks_scores_must_match_unless_an_old_bundle_lacks_one_of_its_symbols():
    random, ones = np.random.default_rng(0), np.ones(2, np.float32)
    arrays = Arrays(vocabulary=hashes_of(["gol", "!"]), idf=ones, weights=normal(random, 2, 2), bias=ones)
    text = TextSettings(stopwords=[], ngrams=1, symbols=True)
    model = build_model(ModelSettings(labels=["a", "b"], text=text), arrays, "v")
    misread = {"scores": run_self_check(model, "gol!!!").scores}

    def require(format_version, text, change):
        recorded = run_self_check(model, text).model_copy(update=change)
        require_self_checks(model, Manifest.model_construct(format_version=format_version, probes=[recorded]))

    require(2, "gol! 👍", misread)
    for case in [(2, "gol! quokka", misread), (2, "gol! 👍", {"tokens": "0" * 16}), (3, "gol! 👍", misread)]:
        with pytest.raises(ValueError, match="does not give the answers"):
            require(*case)


def hashes_of(terms):
    return np.array([reference.term_hash(term) for term in terms], np.uint64)


def normal(random, *shape):
    return random.normal(size=shape).astype(np.float32) / 2


@given(texts, st.sampled_from([1, 2]), st.booleans(), st.booleans(), st.integers(2, 140), seeds)
def test_probabilities_agree_with_the_reference(texts, ngrams, symbols, narrow, classes, seed):
    random, stems = np.random.default_rng(seed), {"gols": "gol"}
    vocabulary = [term for term in [*WORDS, "!", *product([*WORDS, "!"], WORDS)] if random.random() < 0.6]
    idf = random.uniform(1, 9, len(vocabulary)).astype(np.float32)
    weights, bias = normal(random, len(idf), classes), normal(random, classes)
    weights = to_bfloat16(weights) if narrow else weights
    arrays = Arrays(vocabulary=hashes_of(vocabulary), idf=idf, weights=weights, bias=bias)
    arrays.update(forms=hashes_of(stems), stems=hashes_of(stems.values()))
    text = TextSettings(stopwords=STOPWORDS, ngrams=ngrams, symbols=symbols)
    model = build_model(ModelSettings(labels=list(map(str, range(classes))), text=text), arrays, "v")

    backwards = np.arange(len(texts))[::-1].copy()
    found, stats, *_ = model.predict(tokenize(texts), backwards)

    tables = dict(zip(vocabulary, idf, strict=True)), dict(zip(vocabulary, weights, strict=True))
    for row, document in enumerate(backwards):
        terms = reference.terms(texts[document], STOPWORDS, ngrams, symbols, stems)
        assert found[row] == pytest.approx(reference.probabilities(terms, *tables, bias), abs=1e-5)
        words = [term for term in terms if isinstance(term, str) and not re.fullmatch("[0-9]+", term)]
        words = [word for word in words if not reference.SYMBOL.match(word)]
        assert stats.content_words[row] == len(set(terms) & set(vocabulary))
        assert stats.words[row] == len(words)
        assert stats.unknown_words[row] == sum(word not in vocabulary for word in words)


def test_narrowed_weights_are_the_nearest_that_fit_in_sixteen_bits():
    weights = normal(np.random.default_rng(0), 1000, 3)
    assert not (to_bfloat16(weights).view(np.uint32) % 2**16).any()
    assert to_bfloat16(weights) == pytest.approx(weights, rel=2**-8)


@settings(max_examples=40)
@given(st.integers(0, 70), st.integers(1, 40), st.integers(1, 4), st.integers(1, 3), seeds)
def test_a_convolution_and_a_dense_layer_agree_with_numpy(documents, filters, kernel, pool, seed):
    random, kept = np.random.default_rng(seed), (21 - kernel) // pool
    rows, first, last = (
        normal(random, documents, 20),
        normal(random, kernel, filters),
        normal(random, kept * filters, 3),
    )
    arrays = Arrays(hidden0_weights=first, hidden0_bias=first[0], weights=last, bias=last[0])
    active = np.maximum(sliding_window_view(rows, kernel, axis=1) @ first + first[0], 0)
    pooled = active[:, : kept * pool].reshape(documents, kept, pool, filters).max(axis=2)
    assert Stack(arrays, [pool])(rows) == pytest.approx(pooled.reshape(documents, len(last)) @ last + last[0], abs=1e-4)


@settings(max_examples=40)
@given(texts, st.sampled_from(["convolution", "lstm"]), st.integers(1, 20), seeds)
def test_a_word_gives_the_same_whether_it_is_looked_up_or_multiplied(texts, kind, size, seed):
    random, outputs = np.random.default_rng(seed), 4 * size
    arrays = Arrays(vocabulary=hashes_of(WORDS), idf=np.ones(len(WORDS), np.float32), embeddings=normal(random, 9, 5))
    arrays.update(words_weights=normal(random, 5, outputs), words_bias=normal(random, outputs), bias=normal(random, 2))
    arrays.update(
        recurrent_weights=normal(random, size, outputs), weights=normal(random, size * (1 + (kind != "lstm")), 2)
    )
    head = HeadSettings(kind=kind, widths=[1, 3], max_words=50)
    described = ModelSettings(labels=["a", "b"], text=TextSettings(stopwords=[], ngrams=1), head=head)
    with patch.multiple(sequences, _TABLE_BYTES=0, _WORDS_AT_ONCE=16):
        multiplied = build_model(described, arrays, "v").predict(tokenize(texts), np.arange(len(texts)))
    looked_up = build_model(described, arrays, "v").predict(tokenize(texts), np.arange(len(texts)))
    assert np.array_equal(multiplied.probabilities, looked_up.probabilities)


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


def test_a_text_of_few_words_gets_only_part_of_the_bias():
    words, bias = ["gol", "time", "jogo", "bola"], np.array([2, 0], np.float32)
    ones, weights = np.ones(4, np.float32), np.zeros((4, 2), np.float32)
    arrays = Arrays(vocabulary=hashes_of(words), idf=ones, weights=weights, bias=bias)
    text, head = TextSettings(stopwords=[], ngrams=1), HeadSettings(full_bias_from=3)
    model = build_model(ModelSettings(labels=["a", "b"], text=text, head=head), arrays, "v")
    scores = np.array([run_self_check(model, " ".join(words[:count])).scores for count in range(1, 5)])
    assert np.log(scores[:, 0] / scores[:, 1]) == pytest.approx([2 / 3, 4 / 3, 2, 2], abs=1e-3)
