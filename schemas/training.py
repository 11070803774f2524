"""What can be set for the commands that read labelled data, or look for what to label."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, DirectoryPath, FilePath, model_validator
from pydantic_settings import NoDecode

from schemas.names import LanguageCode, TaskName
from schemas.options import Commas, Group, Topic, VolumePath, as_number, option, split_pairs
from schemas.settings import BUNDLES_HELP, PLAIN_TEXT_HELP, FileSettings, KafkaSettings, ThresholdSettings

Pairs = Annotated[dict[str, Any], NoDecode, BeforeValidator(split_pairs)]
_TASK_HELP = "The question that the labels answer, such as topic or sentiment."


class LabelledSettings(FileSettings):
    task: TaskName = option(Group.MAIN, "NAME", _TASK_HELP, "label")
    label_field: str = option(Group.FIELDS, "PATH", "The field that holds the label.", "label")
    language: LanguageCode | None = option(
        Group.FIELDS, "CODE", "The language of every row, such as pt. By default each row's is detected.", None
    )


class EvaluationSettings(ThresholdSettings, LabelledSettings):
    bundles: VolumePath = option(Group.MAIN, "DIR", BUNDLES_HELP)
    task: TaskName = option(Group.MAIN, "NAME", _TASK_HELP)


class LearningSettings(LabelledSettings):
    set: Pairs = option(Group.RECIPE, "NAME=VALUE", "Sets a hyperparameter.", {})
    config: FilePath | None = option(
        Group.RECIPE, "FILE", "A TOML file of hyperparameters. --set takes precedence over it.", None
    )
    ngrams: Annotated[Literal[1, 2] | None, BeforeValidator(as_number)] = option(
        Group.RECIPE,
        "",
        "With 1 the model reads words, and with 2 pairs of words too. It is short for --set ngrams=N.",
        None,
    )
    teacher: str | None = option(
        Group.RECIPE,
        "NAME",
        "A sentence transformer, by name or folder, whose word vectors the auto recipe may use.",
        None,
    )
    stopwords: DirectoryPath | None = option(
        Group.RECIPE,
        "DIR",
        "A folder of stopword lists such as es.txt. Each list lets you train another language.",
        None,
    )
    group_by: str | None = option(
        Group.VALIDATION,
        "PATH",
        "Keeps rows that share this field's value, such as an author, on one side of each split.",
        None,
    )
    split_by_time: str | None = option(
        Group.VALIDATION, "PATH", "A field with each row's time. The latest fifth of the rows is then held out.", None
    )
    keep_headers: bool = option(Group.LABELS, "", "Reads `Name: value` lines even if they give the label away.", False)
    multi_label: bool = option(
        Group.LABELS, "", "Gives a document any number of labels. By default this depends on the data.", False
    )
    single_label: bool = option(Group.LABELS, "", "Gives a document one label, even if many rows have several.", False)
    none_label: str = option(
        Group.LABELS, "LABEL", "The label that marks rows which belong to no class.", "none of these"
    )
    seed: int = option(
        Group.RECIPE, "N", "Seeds every random choice. The same data and seed give the same model.", 0, ge=0, lt=2**32
    )

    @model_validator(mode="after")
    def _one_kind_of_task(self) -> Self:
        if self.multi_label and self.single_label:
            raise ValueError("--multi-label and --single-label exclude each other")
        return self


class TrainingSettings(KafkaSettings, LearningSettings):
    bundles: VolumePath = option(Group.MAIN, "DIR", BUNDLES_HELP)
    task: TaskName = option(Group.MAIN, "NAME", _TASK_HELP)
    classes: FilePath | None = option(
        Group.UNLABELLED, "FILE", "A TOML file that names the task's classes, and may describe them.", None
    )
    unlabelled: list[Path] = option(
        Group.UNLABELLED, "FILE", "Documents without labels, in any format that classify reads.", []
    )
    unlabelled_topic: Annotated[list[Topic], NoDecode, Commas] = option(
        Group.UNLABELLED, "TOPIC", "A topic whose latest documents are read, such as documents.raw.", []
    )
    brokers: str = option(Group.UNLABELLED, "HOST:PORT", "The Kafka servers that have --unlabelled-topic.", "")
    unlabelled_limit: int = option(
        Group.UNLABELLED, "N", "The most unlabelled documents to learn from.", 100_000, ge=100, le=1_000_000
    )
    plain_text: bool = option(Group.FIELDS, "", PLAIN_TEXT_HELP, False)
    model: str = option(Group.RECIPE, "RECIPE", "The recipe to train, such as tfidf-svm or text-cnn.", "auto")
    holdout: FilePath | None = option(
        Group.VALIDATION, "FILE", "Labelled documents that score the model and are not trained on.", None
    )
    target_precision: float | None = option(
        Group.LABELS,
        "FRACTION",
        "Gives labels only from a score at which this share of them is right.",
        None,
        gt=0,
        lt=1,
    )
    hierarchy: str | None = option(
        Group.LABELS,
        "SEPARATOR",
        "What parts the levels of a label, such as the dot in sport.hockey.",
        None,
        min_length=1,
    )
    promote: bool = option(Group.RELEASE, "", "Whether the new models go live, or are only stored.", True)
    force: bool = option(
        Group.RELEASE, "", "Makes the new models live even if the gate finds them worse than the live ones.", False
    )

    @property
    def has_unlabelled(self) -> bool:
        return bool(self.unlabelled or self.unlabelled_topic)

    @model_validator(mode="after")
    def _can_use_unlabelled(self) -> Self:
        if self.unlabelled_topic and not self.brokers:
            raise ValueError("--unlabelled-topic needs --brokers")
        if self.has_unlabelled and self.model != "auto":
            raise ValueError("only --model auto learns from unlabelled documents")
        return self


class ComparisonSettings(LearningSettings):
    model: Annotated[list[str], NoDecode, Commas] = option(
        Group.MAIN, "RECIPE", "A recipe to compare.", ["tfidf-svm", "tfidf-logreg", "bow-logreg", "naive-bayes"]
    )
    sweep: Pairs = option(
        Group.RECIPE, "NAME=A,B,C", "Tries each of these values of one hyperparameter.", {}, max_length=1
    )
    folds: int = option(Group.VALIDATION, "N", "How many folds the data is split into.", 5, ge=2, le=50)
    repeats: int = option(
        Group.VALIDATION, "N", "How many times the cross-validation is repeated with new folds.", 2, ge=1, le=100
    )
    bundles: VolumePath | None = option(
        Group.MAIN, "DIR", "A folder of bundles whose language detector to use. Nothing is written to it.", None
    )


class DiscoverySettings(KafkaSettings, FileSettings):
    bundles: VolumePath = option(Group.MAIN, "DIR", BUNDLES_HELP)
    task: TaskName = option(Group.MAIN, "NAME", _TASK_HELP)
    output: Path = option(
        Group.MAIN, "FILE", "The spreadsheet to write. Its name must end in .xlsx.", Path("discovered.xlsx")
    )
    clusters: int | None = option(
        Group.MAIN,
        "N",
        "How many clusters to make for each language. By default it depends on the documents found.",
        None,
        ge=1,
        le=200,
    )
    language: LanguageCode | None = option(
        Group.FIELDS, "CODE", "The language of every row, such as pt. By default each row's is detected.", None
    )
    brokers: str = option(Group.TOPICS, "HOST:PORT", "Reads a topic from these Kafka servers, in place of a file.", "")
    topic: Topic = option(Group.TOPICS, "TOPIC", "The topic of documents to read.", "documents.raw")
    count: int = option(Group.TOPICS, "N", "How many of the topic's latest records to read.", 100_000, ge=1)
