"""One language's model, from whatever there is: labelled rows, the classes' names, and unlabelled documents."""

from dataclasses import dataclass, replace

import numpy as np

from schemas.manifest import HeadSettings, UnlabelledFacts
from schemas.training import TrainingSettings
from trainer.data.classes import Classes
from trainer.data.corpus import Corpus
from trainer.data.lexicon import STEMMERS
from trainer.features.vocabulary import Text
from trainer.heads.head import FittedModel
from trainer.progress import Progress, some
from trainer.recipes.auto import Auto
from trainer.recipes.blend import Blend
from trainer.selection.abstention import default_decision, fit_decision
from trainer.selection.calibration import centred
from trainer.selection.choosing import choose
from trainer.selection.final_fit import FinalModel, ValidatedModel, as_served
from trainer.selection.validation import Attempt
from trainer.unlabelled.background import Background, Scored, find_background
from trainer.unlabelled.mixture import Mixture, Weighed, weigh
from trainer.unlabelled.names import NamesTable
from trainer.unlabelled.self_training import SelfTraining
from trainer.unlabelled.views import class_names, single_words, stream_vocabulary, views_of
from worker.models.arrays import Arrays

# With fewer rows for each class, validation can hardly tell one way of reading from another.
_FEW_ROWS_A_CLASS = 50
# The shares of the labelled rows' model and of the other table, before held-out rows have had their say.
_MOSTLY_THE_TABLE, _MOSTLY_THE_ROWS = (0.2, 0.9), (0.9, 0.4)
# Enough documents to find the background, and to know what an ordinary day looks like.
_COMPARED_DOCUMENTS = 20_000


@dataclass(frozen=True)
class Learner:
    auto: Auto
    classes: Classes
    settings: TrainingSettings
    progress: Progress

    def with_names(self, corpus: Corpus) -> tuple[ValidatedModel, list[Attempt]]:
        blend, attempts = self._blend(self.auto, corpus)
        names = NamesTable.of(class_names(corpus, self.classes), blend.text, self.auto.fixed.teacher)
        weighed = weigh(
            Mixture(blend, names.vocabulary, names),
            corpus,
            _MOSTLY_THE_ROWS,
            1,
            self.settings.seed,
            self.progress.advance,
        )
        final = ValidatedModel.of(
            corpus, weighed.validation, fit_decision(weighed.validation, self.settings), self.settings.seed
        )
        return final, [*attempts, Attempt(f"{attempts[-1].description} + class names", final.held_out.scores)]

    def with_stream(self, corpus: Corpus, stream: Corpus) -> tuple[ValidatedModel, list[Attempt]]:
        corpus, seed = replace(corpus, lexicon=stream.lexicon), self.settings.seed
        blend, attempts = self._blend_beside_stream(corpus)
        if corpus.multi_label:
            self._note(corpus, "in a multi-label task, unlabelled documents teach only the background class.")
            mixture = Mixture(blend, stream_vocabulary(stream, blend.text, None), None)
            class_weights = np.ones(len(corpus.labels))
        else:
            self_training = self._self_training(corpus, stream, blend.text)
            mixture = Mixture(blend, self_training.vocabulary, self_training)
            class_weights = self_training.class_weights()
        # Rows that ask for pairs or stopwords are about more than a subject, which is all that the stream can teach.
        expected = _MOSTLY_THE_TABLE if blend.text == single_words(blend.text) else _MOSTLY_THE_ROWS
        weighed = weigh(mixture, corpus, expected, class_weights, seed, self.progress.advance)
        validation, parts = weighed.validation, mixture.parts(corpus, seed)
        fitted, compared = weighed.mixture.mixed(*parts).rescaled(validation.scales, validation.shifts), _first(stream)
        facts = UnlabelledFacts(documents=len(stream), weight=weighed.weight)
        if background := self._background(weighed, parts[0], compared):
            table = {
                "background_weights": background.weights[:, None],
                "background_bias": np.full(1, background.bias, np.float32),
            }
            fitted = replace(fitted, arrays=Arrays(fitted.arrays | table))
            facts = facts.model_copy(
                update={"background_share": background.share, "background_words": background.words}
            )
        decision = fit_decision(validation, self.settings, has_background=bool(background))
        fitted = as_served(fitted, validation.stats, corpus.multi_label)
        final = ValidatedModel(corpus, weighed.mixture, fitted, decision, validation, stream=compared, unlabelled=facts)
        return final, [*attempts, Attempt(f"{attempts[-1].description} + unlabelled documents", final.held_out.scores)]

    def unvalidated(self, seeds: Corpus, stream: Corpus) -> FinalModel | None:
        """From names, and any rows that are too few to validate on or in another language. None if that fails."""
        (text,) = self._reading_stems(stream).texts(stream)[:1]
        self_training = self._self_training(seeds, stream, text)
        if (signs := self_training.has_sign_of(seeds)).sum() < max(2, len(signs) / 2):
            return None
        weights, bias = self_training.table(seeds)
        fitted = FittedModel(self_training.vocabulary, HeadSettings(), Arrays(weights=weights, bias=bias))
        compared = _first(stream)
        stats = fitted.read(compared)[1]
        decision = default_decision(seeds, stats, self.settings)
        recipe = Blend(text, {}, np.zeros(0), np.zeros(0))
        facts = UnlabelledFacts(documents=len(stream), weight=1)
        return FinalModel(seeds, recipe, as_served(fitted, stats, False), decision, stream=compared, unlabelled=facts)

    def _blend(self, auto: Auto, corpus: Corpus) -> tuple[Blend, list[Attempt]]:
        validation, attempts = choose(auto, corpus, self.settings.seed, self.progress.advance)
        assert isinstance(validation.recipe, Blend)
        return validation.recipe, attempts

    def _blend_beside_stream(self, corpus: Corpus) -> tuple[Blend, list[Attempt]]:
        """Stems without stopwords suit the stream best, so a few rows must clearly ask for more, as questions do."""
        if len(corpus) >= _FEW_ROWS_A_CLASS * len(corpus.labels):
            return self._blend(self.auto, corpus)
        plain, searched = (
            self._blend(self._reading_stems(corpus, **reading), corpus)
            for reading in ({"ngrams": 1, "stopwords": "drop"}, {})
        )
        gain = searched[1][-1].scores.accuracy - plain[1][-1].scores.accuracy
        return searched if gain > 0.5 / np.sqrt(len(corpus)) else plain

    def _reading_stems(self, corpus: Corpus, **reading: object) -> Auto:
        """But for what the user has set."""
        reading["stem"] = "+".join(corpus.lexicon.languages) in STEMMERS
        return self.auto.with_parameters(reading | self.auto.fixed.model_dump(exclude_none=True))

    def _self_training(self, seeds: Corpus, stream: Corpus, text: Text) -> SelfTraining:
        teacher, names = self.auto.fixed.teacher, class_names(stream, self.classes)
        views = views_of(
            stream_vocabulary(stream, text, teacher), seeds, names, teacher, self.settings.seed, self.progress
        )
        self.progress.begin(f"Learning from {len(stream):,} unlabelled documents in {_language(stream)}")
        self_training = SelfTraining(views, seeds)
        if missing := np.array(seeds.labels)[~self_training.has_sign_of(seeds)].tolist():
            advice = "Describe them in the documents' own words, label some rows, or use --teacher."
            self._note(
                stream,
                f"warning: the documents never name these classes, so they are never given: {some(missing)}. {advice}",
            )
        return self_training

    def _background(self, weighed: Weighed, from_rows: FittedModel, stream: Corpus) -> Background | None:
        vocabulary, validation = from_rows.vocabulary, weighed.from_rows
        held_out = validation.held_out
        if not vocabulary.corpus.label_counts.all():
            self._note(stream, "no background class is learnt until every class has labelled rows.")
            return None
        # A copy would vouch for its twin, and a row of no class has no margin to go by.
        rows = np.intersect1d(
            np.unique(held_out.fingerprints, return_index=True)[1], np.flatnonzero(held_out.targets >= 0)
        )
        of_stream = from_rows.rescaled(validation.scales, validation.shifts).margins(stream)
        return find_background(
            vocabulary,
            Scored(vocabulary.matrix(held_out.take(rows)), centred(validation.margins[rows], held_out.multi_label)),
            held_out.targets[rows],
            Scored(vocabulary.matrix(stream), centred(of_stream, held_out.multi_label)),
            self.settings.seed,
        )

    def _note(self, corpus: Corpus, message: str) -> None:
        self.progress.note(f"{_language(corpus)}: {message}")


def _language(corpus: Corpus) -> str:
    return "+".join(corpus.lexicon.languages)


def _first(stream: Corpus) -> Corpus:
    """The stream is in random order."""
    return stream.take(np.arange(min(len(stream), _COMPARED_DOCUMENTS)))
