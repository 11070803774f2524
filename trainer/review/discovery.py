"""Groups the documents that no class claims, so that a person can name a group and train on it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from schemas.errors import TriagemError
from schemas.training import DiscoverySettings
from trainer.data.corpus import Source, fingerprints_of, without_labels
from trainer.data.examples import Examples
from trainer.data.preparing import lexicon_for
from trainer.features.vocabulary import Text, content_word_mask, fit_vocabulary
from trainer.language.stopwords import Stopwords, stopword_lists
from trainer.progress import Progress
from worker.bundles.live import LiveBundles
from worker.jit.types import Positions
from worker.models.answers import UNCERTAIN
from worker.models.decision import NO_GUESS
from worker.records.json_decoder import JsonDecoder
from worker.records.record import Record
from worker.text.headers import without_headers
from worker.text.tokens import tokenize

# A new subject's documents go to the nearest class, but seldom with a score as high as this.
_CLAIM = 0.75
_MOST_DOCUMENTS = 50_000
_DIMENSIONS, _SPREAD, _MOST_CLUSTERS = 30, 3, 40
# A document this far from its cluster's centre, by the cosine, belongs to none.
_LEAST_LIKENESS = 0.5
_NAME_WORDS = 6


class Unclaimed(NamedTuple):
    """`read` is the text without the header lines that the model ignores."""

    id: str
    language: str
    text: str
    read: str
    guess: str


class Cluster(NamedTuple):
    """Its most typical documents come first. One with no words holds those that are like no others."""

    language: str
    words: list[str]
    documents: list[Unclaimed]


def discover(batches: Iterable[Sequence[Record]], settings: DiscoverySettings, progress: Progress) -> list[Cluster]:
    """Largest first."""
    progress.begin("Looking for documents that no class claims")
    found: dict[str, list[Unclaimed]] = {}
    random = np.random.default_rng(0)
    seen: dict[str, int] = {}
    for document in _unclaimed(batches, settings, progress):
        # Past the limit, an even sample is kept.
        kept, seen[document.language] = found.setdefault(document.language, []), seen.get(document.language, 0) + 1
        if len(kept) < _MOST_DOCUMENTS:
            kept.append(document)
        elif (place := random.integers(seen[document.language])) < _MOST_DOCUMENTS:
            kept[place] = document
    clusters = []
    for language, documents in found.items():
        progress.begin(f"Grouping {len(documents):,} of {seen[language]:,} unclaimed documents in {language}")
        clusters += _clusters(language, documents, settings.clusters)
    return sorted(clusters, key=lambda cluster: (not cluster.words, -len(cluster.documents)))


def _unclaimed(
    batches: Iterable[Sequence[Record]], settings: DiscoverySettings, progress: Progress
) -> Iterator[Unclaimed]:
    classifier, decoder = LiveBundles(settings.bundles, [settings.task]).classifier, JsonDecoder(settings)
    count, refused, first = 0, 0, ""
    for records in batches:
        ids, texts, languages, _, errors, _ = decoder.decode(records)
        for position, error in errors.items():
            refused, first = refused + 1, first or f"at {records[position].offset}: {error}"
        stated = [settings.language] * len(texts) if settings.language else languages
        classification, count = classifier.classify(texts, stated), count + len(texts)
        answers = classification.answers[settings.task]
        weak = (answers.best != NO_GUESS) & (answers.scores[:, 0] < _CLAIM)
        for row in np.flatnonzero((answers.statuses == UNCERTAIN) | weak).tolist():
            model, guess = answers.choices[answers.best[row]]
            read = without_headers([texts[row]], model.ignored_headers)[0]
            yield Unclaimed(ids[row], classifier.detector.codes[classification.languages[row]], texts[row], read, guess)
    if not count:
        raise TriagemError(
            f"there is no document to read; the first record is refused {first}"
            if refused
            else "there is no document to read"
        )
    progress.note(
        f"Read {count:,} documents." + f" Left out {refused:,} that are none, the first {first}." * bool(refused)
    )


def _clusters(language: str, documents: list[Unclaimed], wanted: int | None) -> list[Cluster]:
    texts = [document.read for document in documents]
    tokens, rows = tokenize(texts), np.arange(len(texts))
    fingerprints = fingerprints_of(tokens, rows)
    rows = np.sort(np.unique(fingerprints, return_index=True)[1])
    lexicon = lexicon_for((language,), {language: Stopwords([], [])} | stopword_lists(), texts)
    corpus = without_labels(Source(Examples(texts), tokens), lexicon, ["any"], rows)
    try:
        vocabulary = fit_vocabulary(corpus, Text(negations="drop", min_df=2, max_terms=30_000))
    except TriagemError:  # They have no word in common.
        return [Cluster(language, [], [documents[row] for row in rows])]
    matrix = vocabulary.training_matrix.multiply(content_word_mask(vocabulary, lexicon)).tocsr()
    left, strengths, _ = randomized_svd(matrix, _DIMENSIONS, random_state=0)
    places = normalize(left * strengths)
    count = min(
        wanted or int(np.clip(np.sqrt(len(rows) / _SPREAD), 1, _MOST_CLUSTERS)), len(np.unique(places.round(4), axis=0))
    )
    means = KMeans(count, n_init=10, random_state=0).fit(places)
    everywhere, clusters = np.asarray(matrix.mean(axis=0)).ravel(), []
    likeness = (places * normalize(means.cluster_centers_)[means.labels_]).sum(axis=1)
    numbers = np.where(likeness >= _LEAST_LIKENESS, means.labels_, -1)
    for number in np.unique(numbers):
        members: Positions = np.flatnonzero(numbers == number)
        members = members[np.argsort(-likeness[members], kind="stable")]
        pulls = np.asarray(matrix[members].mean(axis=0)).ravel() - everywhere * (count > 1)
        words = [vocabulary.spellings[term] for term in np.argsort(-pulls)[:_NAME_WORDS] if pulls[term] > 0]
        clusters.append(Cluster(language, words if number >= 0 else [], [documents[row] for row in rows[members]]))
    return clusters
