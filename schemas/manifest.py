"""What is stored on the volume. A released format must open in every later release."""

from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StringConstraints

FORMAT_VERSION = 1

# These become folder names, so none may hold a separator or start with a dot.
TaskName = Annotated[str, StringConstraints(pattern=r"^[^\W_][\w.-]{0,63}$")]
LanguageCode = Annotated[str, StringConstraints(pattern=r"^[a-z]{2,3}$")]
Version = Annotated[str, StringConstraints(pattern=r"^\d{8}T\d{9}Z-[0-9a-f]{6}$")]
FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]


class Stored(BaseModel):
    """Unknown fields are kept, so that a release can add information without a new format."""

    model_config = ConfigDict(frozen=True, extra="allow")


class Probe(Stored):
    """A made-up text with what it gave when the bundle was made. A worker must get the same from it."""

    text: str
    tokens: str = Field(description="A digest of the text's tokens.")
    scores: list[float]


class Manifest(Stored):
    format_version: int = FORMAT_VERSION
    version: Version
    created: AwareDatetime
    checksums: dict[FileName, str] = Field(description="The SHA-256 of each other file in the bundle.")
    probes: list[Probe] = Field(min_length=1)


class DetectorManifest(Manifest):
    languages: list[LanguageCode]
    credit: str


class TextSettings(Stored):
    stopwords: list[str]
    ngrams: Literal[1, 2]


class Scores(Stored):
    """Scores on documents that the model had not seen, as fractions."""

    documents: int
    accuracy: float
    macro_f1: float


class ModelManifest(Manifest):
    task: TaskName
    language: LanguageCode
    labels: list[str] = Field(min_length=2)
    text: TextSettings
    recipe: str
    parameters: dict[str, Any]
    seed: int
    label_counts: list[int] = Field(description="Training documents for each label.")
    validation: Scores
