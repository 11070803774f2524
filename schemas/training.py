"""What can be set for the commands that read labelled data, or look for what to label."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, DirectoryPath, Field, FilePath, model_validator
from pydantic_settings import NoDecode

from schemas.manifest import LanguageCode, TaskName
from schemas.settings import BUNDLES_HELP, Commas, FileSettings, KafkaSettings, Topic, VolumePath, split_pairs

Pairs = Annotated[dict[str, Any], NoDecode, BeforeValidator(split_pairs)]
_TASK_HELP = "The question that the labels answer, such as topic or sentiment."


def as_number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


class LabelledSettings(FileSettings):
    task: TaskName = Field("label", description=_TASK_HELP)
    label_field: str = Field("label", description="The label, by dotted path.")
    language: LanguageCode | None = Field(None, description="The language of every row. By default it is detected.")


class EvaluationSettings(LabelledSettings):
    bundles: VolumePath = Field(description=BUNDLES_HELP)
    task: TaskName = Field(description=_TASK_HELP)


class LearningSettings(LabelledSettings):
    set: Pairs = Field({}, description="A hyperparameter, as NAME=VALUE.")
    config: FilePath | None = Field(None, description="A TOML file of hyperparameters. --set wins over it.")
    ngrams: Annotated[Literal[1, 2] | None, BeforeValidator(as_number)] = Field(
        None, description="1 for words, 2 for pairs of words too. Short for --set ngrams=N."
    )
    teacher: str | None = Field(None, description="A sentence transformer, by name or folder, for auto to learn from.")
    stopwords: DirectoryPath | None = Field(None, description="A folder of lists such as es.txt, for more languages.")
    group_by: str | None = Field(None, description="A field, such as author, that must not straddle a split.")
    split_by_time: str | None = Field(None, description="A field with each row's time: the latest fifth validates.")
    keep_headers: bool = Field(False, description="Keep `Name: value` lines that give the label away.")
    multi_label: bool = Field(False, description="A document gets any number of labels. By default the data tells.")
    single_label: bool = Field(False, description="A document gets one label, even if many rows have several.")
    none_label: str = Field("none of these", description="The label of rows that belong to no class.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same data and seed give the same model.")

    @model_validator(mode="after")
    def _one_kind_of_task(self) -> Self:
        if self.multi_label and self.single_label:
            raise ValueError("--multi-label and --single-label exclude each other")
        return self


class TrainingSettings(EvaluationSettings, LearningSettings):
    model: str = Field("auto", description="The recipe, such as tfidf-svm or text-cnn.")
    holdout: FilePath | None = Field(None, description="Labelled documents that only score the model.")
    target_precision: float | None = Field(
        None, gt=0, lt=1, description="Give a label only when at least this share of such labels are right."
    )
    hierarchy: str | None = Field(None, min_length=1, description="The separator in labels such as sport.hockey.")
    promote: bool = Field(True, description="Make the new models live, or only store them.")
    force: bool = Field(False, description="Make them live even if they are worse than the live ones.")


class ComparisonSettings(LearningSettings):
    model: Annotated[list[str], NoDecode, Commas] = Field(
        ["tfidf-svm", "tfidf-logreg", "bow-logreg", "naive-bayes"], description="A recipe to run."
    )
    sweep: Pairs = Field({}, max_length=1, description="Values of one hyperparameter to try, as NAME=A,B,C.")
    folds: int = Field(5, ge=2, le=50, description="How many parts the data is cut into.")
    repeats: int = Field(2, ge=1, le=100, description="How many times it is cut anew.")
    bundles: VolumePath | None = Field(
        None, description="A volume whose language detector to use. Nothing is published."
    )


class DiscoverySettings(KafkaSettings, FileSettings):
    bundles: VolumePath = Field(description=BUNDLES_HELP)
    task: TaskName = Field(description=_TASK_HELP)
    output: Path = Field(Path("discovered.xlsx"), description="The spreadsheet to write (.xlsx).")
    clusters: int | None = Field(None, ge=1, le=200, description="For each language. By default, by the number found.")
    language: LanguageCode | None = Field(None, description="The language of every row. By default it is detected.")
    brokers: str = Field("", description="Read a topic from these Kafka servers, in place of a file.")
    topic: Topic = Field("documents.raw", description="The topic of documents to read.")
    count: int = Field(100_000, ge=1, description="How many of the topic's latest records to read.")
