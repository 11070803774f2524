"""Decides what each language's new model is made from, and has it made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from schemas.errors import TriagemError
from schemas.manifest import ModelManifest
from schemas.training import TrainingSettings
from trainer.data.classes import Classes
from trainer.data.corpus import Corpus, Source, require_few_enough, without_labels
from trainer.data.examples import Examples
from trainer.data.preparing import lexicon_for, trainable_stopwords
from trainer.data.routing import is_stray
from trainer.features.suspicious import suspicious_words
from trainer.progress import Progress, some
from trainer.recipes.auto import Auto
from trainer.recipes.catalogue import teacher_of
from trainer.recipes.recipe import Recipe
from trainer.selection.abstention import fit_decision
from trainer.selection.choosing import choose
from trainer.selection.cross_lingual import cross_lingual_model
from trainer.selection.final_fit import FinalModel, ValidatedModel
from trainer.selection.validation import Attempt
from trainer.unlabelled.learning import Learner
from trainer.unlabelled.sample import Sample
from worker.bundles.volume import Bundle
from worker.models.language import DEFAULT_LANGUAGES
from worker.text.tokens import tokenize

# Fewer unlabelled documents have too few words in common to teach anything.
_LEAST_DOCUMENTS = 100


@dataclass(frozen=True)
class Candidate:
    """The last of the attempts is the one that was chosen. A model that is not validated has none."""

    language: str
    final: FinalModel
    attempts: list[Attempt] = field(default_factory=list)
    borrowed_from: str | None = None


@dataclass(frozen=True)
class Candidates:
    recipe: Auto | Recipe
    classes: Classes
    sample: Sample | None
    settings: TrainingSettings
    progress: Progress

    def of(self, corpus: Corpus) -> list[Candidate]:
        """For the language of some labelled rows."""
        name, stream = "+".join(corpus.lexicon.languages), self._stream_beside(corpus)
        self.progress.begin(f"Training {name} on {len(corpus):,} documents of {len(corpus.labels)} classes")
        if stream and not _can_be_validated(corpus):
            final = self._unvalidated(corpus, stream)
            return [Candidate(language, final) for language in corpus.lexicon.languages if final]
        final, attempts = self._learner.with_stream(corpus, stream) if stream else self._from_rows(corpus)
        if words := suspicious_words(final.fitted.vocabulary):
            found = some([f"{word} ({label})" for word, label in words])
            self.progress.note(
                f"{name}: warning: nearly every row of a class, and no other, has {found}. Will the stream too?"
            )
        if self.settings.target_precision:
            share = final.held_out.predictions.ok.mean()
            self.progress.note(f"{name}: with --target-precision, {share:.1%} of held-out rows get a label.")
        attempts[-1] = attempts[-1]._replace(scores=final.held_out.scores)
        return [Candidate(language, final, attempts) for language in corpus.lexicon.languages]

    def without_rows(self, corpora: Sequence[Corpus], live: Mapping[str, Bundle]) -> Iterator[Candidate]:
        """For the other languages. Beside labelled rows, these never displace a model of its own language's rows."""
        teacher, counts = teacher_of([self.recipe]), self.sample.counts if self.sample else {}
        streamed = {code for code, count in counts.items() if not is_stray(count, sum(counts.values()))}
        source = max(corpora, key=len, default=None)
        others = streamed.union(DEFAULT_LANGUAGES if teacher and source else ())
        for language in sorted(others.difference(*(corpus.lexicon.languages for corpus in corpora))):
            if source and language in live and _learnt_from_its_rows(live[language]):
                self.progress.note(f"{language} keeps its live model, which was trained on rows of its own.")
                continue
            no_rows = self._no_rows(language, source.labels if source else sorted(self.classes))
            stream = (
                self._stream_beside(no_rows) if language in streamed and not (source and source.multi_label) else None
            )
            if teacher and source:
                yield from self._borrowed(source, language, stream, teacher)
            elif stream and not self.classes:
                self.progress.note(f"No model for {language}: it has no labelled rows. --teacher would give it one.")
            elif stream and (final := self._unvalidated(no_rows, stream)):
                yield Candidate(language, final)

    @cached_property
    def _learner(self) -> Learner:
        assert isinstance(self.recipe, Auto)
        return Learner(self.recipe, self.classes, self.settings, self.progress)

    def _stream_beside(self, corpus: Corpus) -> Corpus | None:
        if not self.sample:
            return None
        if len(stream := self.sample.corpus_beside(corpus)) >= _LEAST_DOCUMENTS:
            return stream
        few = f"{len(stream):,} distinct unlabelled documents are too few to learn from; it takes {_LEAST_DOCUMENTS}"
        self.progress.note(f"{'+'.join(corpus.lexicon.languages)}: {few}.")
        return None

    def _from_rows(self, corpus: Corpus) -> tuple[ValidatedModel, list[Attempt]]:
        if self.classes:
            corpus = self._with_enough_rows(corpus)
            if isinstance(self.recipe, Auto) and not corpus.multi_label:
                return self._learner.with_names(corpus)
        validation, attempts = choose(self.recipe, corpus, self.settings.seed, self.progress.advance)
        return ValidatedModel.of(
            corpus, validation, fit_decision(validation, self.settings), self.settings.seed
        ), attempts

    def _with_enough_rows(self, corpus: Corpus) -> Corpus:
        name, enough = "+".join(corpus.lexicon.languages), corpus.label_counts >= 2
        if not _can_be_validated(corpus):
            raise TriagemError(f"{name}: a model needs two classes with two or more examples each, or --unlabelled")
        if lacking := np.array(corpus.labels)[~enough].tolist():
            self.progress.note(
                f"{name}: left out classes with under two rows, which need --unlabelled: {some(lacking)}."
            )
        kept = corpus.with_classes(np.array(corpus.labels)[enough].tolist())
        return kept.take(np.flatnonzero((kept.targets >= 0) | (corpus.targets < 0)))

    def _unvalidated(self, seeds: Corpus, stream: Corpus) -> FinalModel | None:
        if self.settings.target_precision or seeds.multi_label or (self.settings.multi_label and not len(seeds)):
            what = "--target-precision" if self.settings.target_precision else "a multi-label task"
            self.progress.note(f"No model for {stream.lexicon.languages[0]}: {what} needs labelled rows in it.")
            return None
        if not (final := self._learner.unvalidated(seeds, stream)):
            self.progress.note(
                f"No model for {stream.lexicon.languages[0]}: its documents name too few of the classes."
            )
        return final

    def _borrowed(self, source: Corpus, language: str, stream: Corpus | None, teacher: str) -> Iterator[Candidate]:
        self.progress.begin(f"Making a model for {language} with the teacher")
        lender = source.lexicon.languages[0]
        if stream and not self.settings.target_precision:
            if final := self._unvalidated(source, stream):
                yield Candidate(language, final, borrowed_from=lender)
        elif _can_be_validated(source):
            validated = cross_lingual_model(self._with_enough_rows(source), language, teacher, self.settings)
            yield Candidate(
                language,
                validated,
                [Attempt(f"teacher alone, validated in {lender}", validated.held_out.scores)],
                lender,
            )

    def _no_rows(self, language: str, labels: Sequence[str]) -> Corpus:
        require_few_enough(labels, language)
        lexicon = lexicon_for((language,), trainable_stopwords(self.settings), [])
        ignored_headers = tuple(self.sample.ignored_headers if self.sample else ())
        return without_labels(Source(Examples(), tokenize([]), False, ignored_headers), lexicon, labels)


def _can_be_validated(corpus: Corpus) -> bool:
    return bool(np.count_nonzero(corpus.label_counts >= 2) >= 2)


def _learnt_from_its_rows(bundle: Bundle) -> bool:
    manifest = bundle.manifest(ModelManifest)
    return manifest.validation is not None and not manifest.borrowed_from
