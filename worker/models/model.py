"""One task's model for one language: features, a head, and the decision."""

from dataclasses import dataclass, replace

import numpy as np

from schemas.manifest import DriftBaseline, ModelSettings, TextSettings
from worker.jit.types import Positions
from worker.models.arrays import Arrays
from worker.models.bag import Vectorizer
from worker.models.decision import Decider, Predictions
from worker.models.explaining import Explainer, relative_effects
from worker.models.heads import Head, build_head
from worker.models.terms import Terms
from worker.text.tokens import Tokens


@dataclass(frozen=True)
class Model:
    labels: list[str]
    ignored_headers: list[str]
    features: Vectorizer
    head: Head
    decider: Decider
    drift_baseline: DriftBaseline | None
    version: str
    explainer: Explainer | None = None

    def predict(self, tokens: Tokens, documents: Positions, alternatives: int = 0) -> Predictions:
        bags = self.features.transform(tokens, documents)
        predictions = self.decider.decide(self.head(bags), bags.stats, alternatives)
        if not self.explainer:
            return predictions
        classes = (self.decider.likeliest_class(predictions.probabilities, rank) for rank in predictions.guesses.T)
        words = [self.explainer.explain(bags.vectors, rank) for rank in classes]
        return predictions._replace(explanations=np.stack(words, axis=1))

    def with_min_score(self, score: float) -> Model:
        settings = self.decider.settings.model_copy(update={"thresholds": [score] * len(self.labels)})
        return replace(self, decider=Decider(self.labels, settings))

    def explaining(self, names: list[str], arrays: Arrays) -> Model:
        """A network stores what each word does alone. A table's weights are that already."""
        effects = arrays.matrix("effects" if "effects" in arrays else "weights")
        if not effects.shape == (len(names), len(self.labels)) or len(names) != self.features.size:
            raise ValueError("the words do not match the vocabulary and the labels")
        return replace(self, explainer=Explainer(names, relative_effects(effects, self.decider.settings.multi_label)))


def build_terms(text: TextSettings, arrays: Arrays) -> Terms:
    stemming = [arrays.of(name, np.uint64, 1) for name in ("forms", "stems") if "forms" in arrays]
    return Terms.without(text.stopwords, text.ngrams, text.symbols, *stemming)


def build_features(text: TextSettings, arrays: Arrays) -> Vectorizer:
    familiarity = arrays.of("familiarity", np.float32, 1) if "familiarity" in arrays else None
    vocabulary, idf = arrays.of("vocabulary", np.uint64, 1), arrays.of("idf", np.float32, 1)
    return Vectorizer(build_terms(text, arrays), vocabulary, idf, familiarity, text.weighting, text.pivot)


def build_model(settings: ModelSettings, arrays: Arrays, version: str) -> Model:
    labels, features = settings.labels, build_features(settings.text, arrays)
    head, decider = build_head(settings.head, features, arrays, len(labels)), Decider(labels, settings.decision)
    return Model(labels, settings.text.ignored_headers, features, head, decider, settings.usual, version)
