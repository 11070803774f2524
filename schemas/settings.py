"""What can be set. Each field is an option (`--input-topic`) and an environment variable (`TRIAGEM_INPUT_TOPIC`)."""

import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, StringConstraints, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from schemas.manifest import LanguageCode, TaskName


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _split_pairs(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    pairs = [pair.partition("=") for pair in (shlex.split(value) if isinstance(value, str) else value)]
    if not all(key and equals for key, equals, _ in pairs):
        raise ValueError("write each as KEY=VALUE")
    return {key: value for key, _, value in pairs}


def _as_number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


Commas = BeforeValidator(_split_commas)
Topic = Annotated[str, StringConstraints(pattern=r"^[a-zA-Z0-9._-]{1,249}$")]
ClientName = Literal["confluent", "kafka-python"]

INPUT_TOPIC = "documents.raw"
OUTPUT_TOPIC = "documents.labelled"
DEAD_LETTER_TOPIC = "documents.dead"
_BUNDLES_HELP = "The folder that holds the model bundles."


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRIAGEM_", env_ignore_empty=True, frozen=True)


class KafkaSettings(Settings):
    brokers: str = Field(description="Kafka's bootstrap servers, as HOST:PORT[,HOST:PORT].")
    client: ClientName = Field("kafka-python", description="The Kafka library: confluent or kafka-python.")
    kafka: Annotated[dict[str, SecretStr], NoDecode, BeforeValidator(_split_pairs)] = Field(
        {}, description="A client setting, as KEY=VALUE, under Kafka's dotted name."
    )


class FieldSettings(Settings):
    text_field: Annotated[list[str], NoDecode, Commas] = Field(["text"], description="The text, by dotted path.")
    title_field: str = Field("title", description="The title, by dotted path.")
    id_field: str = Field("id", description="The document's id, by dotted path.")


class LabellingSettings(FieldSettings):
    bundles: Path = Field(description=_BUNDLES_HELP)
    task: Annotated[list[TaskName], NoDecode, Commas] = Field(
        [], description="A task to answer. By default, all that are live at start-up."
    )
    alternatives: int = Field(0, ge=0, description="How many runners-up to add to each answer.")


class WorkerSettings(KafkaSettings, LabellingSettings):
    client: ClientName = Field("confluent", description=KafkaSettings.model_fields["client"].description)
    input_topic: Annotated[list[Topic], NoDecode, Commas] = Field([INPUT_TOPIC], description="A topic to read.")
    output_topic: Topic = Field(OUTPUT_TOPIC, description="Where events go.")
    dead_letter_topic: Topic = Field(DEAD_LETTER_TOPIC, description="Where records that are no documents go.")
    group: str = Field("triagem", min_length=1, description="The consumer group that replicas share.")
    create_topics: bool = Field(False, description="Create the topics that are missing.")
    batch_records: int = Field(2000, ge=1, le=100_000, description="The most records in a batch.")
    batch_bytes: int = Field(8 << 20, ge=1, description="The most bytes in a batch of more than one record.")
    batch_wait_ms: int = Field(5, ge=0, le=1000, description="The longest that a busy worker waits to fill a batch.")
    shutdown_seconds: float = Field(25, gt=0, description="How long a stop may take before the worker just exits.")

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        if len({*self.input_topic, self.output_topic, self.dead_letter_topic}) < len(set(self.input_topic)) + 2:
            raise ValueError("the input, output and dead-letter topics must all differ")
        return self


class EvaluationSettings(FieldSettings):
    bundles: Path = Field(description=_BUNDLES_HELP)
    task: TaskName = Field(description="The question that the labels answer, such as topic or sentiment.")
    label_field: str = Field("label", description="The label, by dotted path.")
    language: LanguageCode | None = Field(None, description="The language of every row. By default it is detected.")


class TrainingSettings(EvaluationSettings):
    model: str = Field("auto", description="tfidf-svm, tfidf-logreg, or auto for the one that validates best.")
    ngrams: Annotated[Literal[1, 2] | None, BeforeValidator(_as_number)] = Field(
        None, description="1 for words, 2 for pairs of words too. By default, the one that validates best."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="The same data and seed give the same model.")
    promote: bool = Field(True, description="Make the new models live, or only store them.")


class SendSettings(KafkaSettings, FieldSettings):
    topic: Topic = Field(INPUT_TOPIC, description="The topic to write to.")


class TailSettings(KafkaSettings):
    topic: Topic = Field(OUTPUT_TOPIC, description="The topic to watch.")
    from_beginning: bool = Field(False, description="Start with the records that are already there.")
    count: int | None = Field(None, ge=0, description="Stop after this many records.")
