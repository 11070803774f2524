"""What is stored on the volume. A released format must open in every later release."""

import hashlib
import json
from typing import Any, ClassVar, Literal

from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
)

from schemas.names import FileName, LanguageCode, TaskName, Version

FORMAT_VERSION = 3

Weighting = Literal["tfidf", "counts", "mean"]


class Stored(BaseModel):
    """Unknown fields are kept, so that a release can add information without a new format."""

    model_config = ConfigDict(frozen=True, extra="allow")
    NEWEST_FORMAT: ClassVar[int] = FORMAT_VERSION


class SelfCheck(Stored):
    """A made-up text with what it gave when the bundle was made. A worker must get the same from it."""

    text: str
    tokens: str = Field(description="A digest of the text's tokens.")
    scores: list[float]


class Manifest(Stored):
    format_version: int = FORMAT_VERSION
    version: Version
    created: AwareDatetime
    checksums: dict[FileName, str] = Field(description="The SHA-256 of each other file in the bundle.")
    probes: list[SelfCheck] = Field(min_length=1)


class DetectorManifest(Manifest):
    format_version: int = 1
    languages: list[LanguageCode]
    credit: str


class TextSettings(Stored):
    """Here and below, the defaults are what format 1 did."""

    stopwords: list[str] = Field(description="The words that are dropped.")
    ngrams: Literal[1, 2]
    symbols: bool = Field(False, description="Whether `!`, `?`, emoticons and emoji are terms.")
    weighting: Weighting = "tfidf"
    pivot: float = Field(0, description="A length that every TF-IDF vector has besides its own, before it is scaled.")
    ignored_headers: list[str] = Field([], description="Lines that start with such a name and a colon are not read.")


class HeadSettings(Stored):
    """The shape of what follows the features. Sizes come from the arrays."""

    kind: Literal["linear", "projection", "convolution", "lstm"] = "linear"
    after_projection: Literal["nothing", "relu", "unit_length"] = "nothing"
    full_bias_from: NonNegativeInt = Field(0, description="A text with fewer content words gets less of the bias.")
    widths: list[PositiveInt] = Field([], description="In words, of each group of filters.")
    max_words: PositiveInt = Field(1, description="How many words a convolution or an LSTM reads.")
    pools: list[PositiveInt] = Field([], description="For each hidden layer, how many positions are pooled after it.")


class DecisionSettings(Stored):
    """When a guess becomes a label."""

    multi_label: bool = False
    thresholds: list[float] = Field([], description="The least score for each label. Empty for none.")
    familiar_from: float | None = Field(None, description="The further a document is below it, the more it must score.")
    least_familiarity: float | None = Field(None, description="Format 2: below this, a document gets no label.")
    usual_words: int = Field(0, description="Format 2: a document with fewer words needs a very high score.")
    none_label: str | None = Field(None, description="The label of rows that belong to no class.")
    learnt_none: bool = Field(False, description="Whether any multi-label training row had no label.")
    separator: str | None = Field(None, min_length=1, description="Between the levels of a hierarchical label.")


class Scores(Stored):
    """Scores on documents that the model had not seen, as fractions."""

    documents: int
    accuracy: float
    macro_f1: float
    micro_f1: float | None = None


class DriftBaseline(Stored):
    """What the unlabelled documents gave or, without any, the held-out rows. Drift is measured from it."""

    unknown_word_rate: float
    confidence: float
    uncertain_share: float
    label_shares: dict[str, float]


class UnlabelledFacts(Stored):
    """What a model learnt from documents without labels."""

    documents: int
    weight: float = Field(description="How much of the margins they account for, from 0 to 1.")
    background_share: float = Field(0, description="The share of them that is taken for other subjects.")
    background_words: list[str] = Field([], description="What those are about.")


class ModelSettings(Stored):
    """With the arrays, all that decides a model's answers."""

    labels: list[str] = Field(min_length=2)
    text: TextSettings
    head: HeadSettings = HeadSettings()
    decision: DecisionSettings = DecisionSettings()
    usual: DriftBaseline | None = None

    def digest(self) -> str:
        """Only of what was stored, so that a field that a later release adds does not change it."""
        stored = self.model_dump(include=set(ModelSettings.model_fields), exclude_unset=True)
        return hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()


class ModelManifest(ModelSettings, Manifest):
    task: TaskName
    language: LanguageCode
    recipe: str
    parameters: dict[str, Any]
    seed: int
    label_counts: list[int] = Field(description="Training documents for each label.")
    validation: Scores | None = Field(description="None if no labelled row could test it.")
    unlabelled: UnlabelledFacts | None = None
    holdout: Scores | None = None
    borrowed_from: LanguageCode | None = Field(None, description="The language of its training rows, if another.")
    refusal: str | None = Field(None, description="Why it goes live only by force.")
    not_validated: str | None = Field(None, description="Why its validation scores show nothing, if they do not.")
    settings_checksum: str | None = Field(None, description="So that labels and thresholds cannot change unseen.")

    def sealed(self) -> ModelManifest:
        as_stored = ModelManifest.model_validate_json(self.model_dump_json())
        return as_stored.model_copy(update={"settings_checksum": as_stored.digest()})
