"""The default recipe: the ways of reading text, and the linear models, among which validation may choose."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from schemas.options import as_number
from trainer.data.corpus import Corpus
from trainer.features.subwords import Tfidf
from trainer.features.teacher import TeacherFeatures
from trainer.features.vocabulary import Text
from trainer.heads.balancing import Balancing
from trainer.heads.linear import NaiveBayes, Svm
from trainer.hyperparameters import Hyperparameters
from trainer.recipes.blend import Member
from trainer.recipes.recipe import Composed

_WEIGHTED = Balancing(imbalance="weights")
QUICK_MEMBERS = [
    Member("svm", Tfidf(), Svm()),
    Member("complement-nb", Tfidf(), NaiveBayes(alpha=0.3, complement=True)),
]
_FURTHER = [
    Member("svm c=0.2 weighted", Tfidf(), Svm(c=0.2), _WEIGHTED),
    Member("nb-svm", Tfidf(), Svm(nb_weighting=True)),
]
_SUBWORDS = [
    Member("sub-word svm weighted", Tfidf(subwords=True), Svm(), _WEIGHTED),
    Member("sub-word complement-nb", Tfidf(subwords=True), NaiveBayes(alpha=0.1, complement=True)),
]

# Work is tokens times classes. Past these, the members that cost most and add least to a large corpus are left out.
_FURTHER_WORK, _FURTHER_TOKENS = 400_000_000, 20_000_000
_SUBWORD_WORK, _SUBWORD_TOKENS = 8_000_000, 2_000_000
# As long as ten rare words.
_PIVOT = 25


class Fixed(Hyperparameters):
    """What the search is not to choose."""

    ngrams: Annotated[Literal[1, 2] | None, BeforeValidator(as_number)] = None
    stopwords: Literal["drop", "keep"] | None = None
    stem: bool | None = None
    symbols: bool | None = None
    max_terms: int | None = Field(None, ge=1, le=1_000_000)
    subwords: bool | None = None
    teacher: str | None = None


def teacher_members(teacher: str) -> list[Member]:
    return [Member("teacher", TeacherFeatures(teacher=teacher), Svm(c=0.2), _WEIGHTED)]


@dataclass(frozen=True)
class Auto(Composed):
    name: str = "auto"
    fixed: Fixed = field(default_factory=Fixed)

    def texts(self, corpus: Corpus) -> list[Text]:
        """Cheapest to serve first."""
        pivot = _PIVOT * corpus.has_short_texts
        fixed = self.fixed.model_dump(include=set(Text.model_fields), exclude_none=True)
        ways: list[dict[str, Any]] = [
            {"ngrams": ngrams, "stopwords": stopwords, "symbols": stopwords == "keep", "pivot": pivot}
            for ngrams in (1, 2)
            for stopwords in ("drop", "keep")
        ]
        return list(dict.fromkeys(Text(**(way | fixed)) for way in ways))

    def member_lists(self, corpus: Corpus) -> list[list[Member]]:
        """Each holds the one before it. Those that know unseen words need a larger table."""
        tokens = int(corpus.lengths.sum())
        work = tokens * len(corpus.labels)
        plain = QUICK_MEMBERS + _FURTHER * (work <= _FURTHER_WORK and tokens <= _FURTHER_TOKENS)
        affordable = work <= _SUBWORD_WORK and tokens <= _SUBWORD_TOKENS
        more = _SUBWORDS * (affordable if self.fixed.subwords is None else self.fixed.subwords)
        more += teacher_members(self.fixed.teacher) if self.fixed.teacher else []
        # Without the teacher, a model of two languages would keep each one's classes to itself.
        insists = self.fixed.subwords or len(corpus.lexicon.languages) > 1
        return [plain] * (not insists) + [plain + more] * bool(more)
