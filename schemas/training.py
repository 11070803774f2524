"""What can be set for the commands that read labelled data."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, DirectoryPath, Field

from schemas.manifest import LanguageCode, TaskName
from schemas.settings import BUNDLES_HELP, FileSettings


def _as_number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


class EvaluationSettings(FileSettings):
    bundles: Path = Field(description=BUNDLES_HELP)
    task: TaskName = Field(description="The question that the labels answer, such as topic or sentiment.")
    label_field: str = Field("label", description="The label, by dotted path.")
    language: LanguageCode | None = Field(None, description="The language of every row. By default it is detected.")


class TrainingSettings(EvaluationSettings):
    model: str = Field("auto", description="tfidf-svm, tfidf-logreg, or auto for the one that validates best.")
    ngrams: Annotated[Literal[1, 2] | None, BeforeValidator(_as_number)] = Field(
        None, description="1 for words, 2 for pairs of words too. By default, the one that validates best."
    )
    stopwords: DirectoryPath | None = Field(None, description="A folder of lists such as es.txt, for more languages.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same data and seed give the same model.")
    promote: bool = Field(True, description="Make the new models live, or only store them.")
