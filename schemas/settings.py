"""What can be set. Each field is an option (`--input-topic`) and an environment variable (`TRIAGEM_INPUT_TOPIC`)."""

import codecs
import os
import re
import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    DirectoryPath,
    Field,
    FilePath,
    SecretStr,
    StringConstraints,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from schemas.events import ErrorCode
from schemas.manifest import LanguageCode, TaskName


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def split_pairs(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    pairs = [pair.partition("=") for pair in (shlex.split(value) if isinstance(value, str) else value)]
    if not all(key and equals for key, equals, _ in pairs):
        raise ValueError("write each as KEY=VALUE")
    return {key: value for key, _, value in pairs}


def _client_settings(value: Any) -> Any:
    pairs = split_pairs(value)
    for number, key in enumerate(pairs, 1):
        if not re.fullmatch(r"[\w.-]+", key):  # It is not shown, since it may hold a password.
            raise ValueError(f"write each as KEY=VALUE; the name of number {number} is no setting's")
    return pairs


def _local_folder(value: Any) -> Any:
    """A `Path` would take a URL for a folder with an odd name. A shell leaves `~` alone after `=` and in quotes."""
    if not isinstance(value, str | Path):
        return value
    if url := re.match(r"([a-zA-Z][a-zA-Z0-9+.-]+):/", str(value)):
        raise ValueError(f"it must be a folder, and {url[1]}:// is a URL; mount the storage and name that folder")
    return os.path.expanduser(value)  # noqa: PTH111 (unlike Path's, it leaves an unknown user's name alone)


def _lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("there is no such encoding") from None
    return codecs.lookup(name).name


Commas = BeforeValidator(_split_commas)
VolumePath = Annotated[Path, BeforeValidator(_local_folder)]
Topic = Annotated[str, StringConstraints(pattern=r"^[a-zA-Z0-9._-]{1,249}$")]
Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
ClientName = Literal["confluent", "kafka-python"]
LogFormat = Literal["auto", "json", "text"]

INPUT_TOPIC = "documents.raw"
OUTPUT_TOPIC = "documents.labelled"
DEAD_LETTER_TOPIC = "documents.dead"
NO_TRANSACTIONS = (
    "exactly-once needs --client confluent: kafka-python's transaction calls have no time limit, "
    "and one that fails disables its producer"
)
BUNDLES_HELP = "The folder that holds the model bundles."


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRIAGEM_", env_ignore_empty=True, frozen=True)


class KafkaSettings(Settings):
    brokers: str = Field(description="Kafka's bootstrap servers, as HOST:PORT[,HOST:PORT].")
    client: ClientName = Field("kafka-python", description="The Kafka library: confluent or kafka-python.")
    kafka: Annotated[dict[str, SecretStr], NoDecode, BeforeValidator(_client_settings)] = Field(
        {}, description="A client setting, as KEY=VALUE, under Kafka's dotted name."
    )
    security_protocol: Annotated[
        Literal["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"] | None, BeforeValidator(_lower_case)
    ] = Field(None, description="plaintext, ssl, sasl_plaintext or sasl_ssl. Any TLS or SASL option turns TLS on.")
    tls_ca_file: FilePath | None = Field(None, description="The certificates to trust (PEM), in place of the system's.")
    tls_cert_file: FilePath | None = Field(None, description="This client's certificate (PEM), for mutual TLS.")
    tls_key_file: FilePath | None = Field(None, description="Its private key (PEM).")
    tls_key_password_file: FilePath | None = Field(None, description="Or set TRIAGEM_TLS_KEY_PASSWORD.")
    sasl_mechanism: Annotated[Literal["plain", "scram-sha-256", "scram-sha-512"], BeforeValidator(_lower_case)] = Field(
        "plain", description="PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."
    )
    sasl_username: str | None = Field(None, description="The name to log in with.")
    sasl_password_file: FilePath | None = Field(None, description="Or set TRIAGEM_SASL_PASSWORD.")
    # Fields without a description get no option: every user of a machine can read its command lines.
    sasl_password: SecretStr | None = None
    tls_key_password: SecretStr | None = None

    @model_validator(mode="after")
    def _credentials_are_whole(self) -> Self:
        if bool(self.sasl_username) != bool(self.sasl_password or self.sasl_password_file):
            raise ValueError("SASL needs both --sasl-username and TRIAGEM_SASL_PASSWORD (or --sasl-password-file)")
        if bool(self.tls_cert_file) != bool(self.tls_key_file):
            raise ValueError("mutual TLS needs both --tls-cert-file and --tls-key-file")
        if self.sasl_username and self.security_protocol in ("plaintext", "ssl"):
            raise ValueError("--sasl-username needs --security-protocol sasl_ssl or sasl_plaintext")
        if (self.tls_ca_file or self.tls_cert_file) and self.security_protocol in ("plaintext", "sasl_plaintext"):
            raise ValueError("the TLS options need --security-protocol ssl or sasl_ssl")
        return self


class FieldSettings(Settings):
    text_field: Annotated[list[str], NoDecode, Commas] = Field(["text"], description="The text, by dotted path.")
    title_field: str = Field("title", description="The title, by dotted path.")
    id_field: str = Field("id", description="The document's id, by dotted path.")
    language_field: str | None = Field(
        None, description="A field to trust for the language. By default it is detected."
    )


class FileSettings(FieldSettings):
    format: Literal["jsonl", "json", "csv", "xlsx", "parquet", "lines"] | None = Field(
        None, description="jsonl, json, csv, xlsx, parquet or lines. By default the file tells."
    )
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = Field(
        None, description="By default UTF-8, UTF-16 and Windows-1252 are told apart."
    )
    sheet: str | None = Field(None, description="The sheet to read, in a workbook where several hold documents.")


class LabellingSettings(FieldSettings):
    bundles: VolumePath = Field(description=BUNDLES_HELP)
    task: Annotated[list[TaskName], NoDecode, Commas] = Field(
        [], description="A task to answer. By default, all that are live at start-up."
    )
    alternatives: int = Field(0, ge=0, description="How many runners-up to add to each answer.")
    explain: bool = Field(False, description="Add the words that decided each label.")
    assume_language: LanguageCode | None = Field(None, description="The language to use when it cannot be told.")
    copy_field: Annotated[list[str], NoDecode, Commas] = Field([], description="A field to copy into the event.")
    copy_document: bool = Field(False, description="Copy the whole document into the event.")


class ClassifySettings(FileSettings, LabellingSettings):
    pass


class StreamSettings(KafkaSettings, LabellingSettings):
    client: ClientName = Field("confluent", description=KafkaSettings.model_fields["client"].description)
    plain_text: bool = Field(False, description="Each record's value is the text itself, in UTF-8, and not JSON.")
    input_topic: Annotated[list[Topic], NoDecode, Commas] = Field([INPUT_TOPIC], description="A topic to read.")
    output_topic: Topic = Field(OUTPUT_TOPIC, description="Where events go.")
    dead_letter_topic: Topic = Field(DEAD_LETTER_TOPIC, description="Where records that are no documents go.")

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        if len({*self.input_topic, self.output_topic, self.dead_letter_topic}) < len(set(self.input_topic)) + 2:
            raise ValueError("the input, output and dead-letter topics must all differ")
        return self


class WorkerSettings(StreamSettings):
    delivery: Literal["at-least-once", "exactly-once"] = Field("at-least-once", description="Or exactly-once.")
    group: str = Field("triagem", min_length=1, description="The consumer group that replicas share.")
    group_protocol: Literal["classic", "consumer"] = Field("classic", description="Or consumer (KIP-848, Kafka 4).")
    instance_id: str | None = Field(None, description="This replica's own name, for static membership.")
    start_from: Literal["earliest", "latest"] | Time = Field(
        "earliest", description="Where a new group starts: earliest, latest or a time (UTC unless it says)."
    )
    allow_bad_start: bool = Field(False, description="Write dead letters even if a new group has seen no document yet.")
    create_topics: bool = Field(False, description="Create the topics that are missing.")
    dry_run: bool = Field(False, description="Check the set-up and print a sample's events. Nothing is written.")
    batch_records: int | None = Field(
        None, ge=1, le=100_000, description="The most records in a batch: 2,000, or 10,000 for exactly-once."
    )
    batch_bytes: int | None = Field(
        None, ge=1, description="The most bytes in a batch of several records: 8 MiB, or 32 for exactly-once."
    )
    batch_wait_ms: int = Field(5, ge=0, le=1000, description="How long a busy worker lets the next batch fill.")
    shutdown_seconds: float = Field(25, gt=0, description="How long a stop may take before the worker just exits.")
    http_port: int = Field(9464, ge=0, le=65535, description="The port for metrics and probes, or 0 for none.")
    http_host: str = Field("127.0.0.1", description="The address that it listens on; 0.0.0.0 is all of them.")
    stall_seconds: float = Field(120, gt=0, description="How long the loop may stand still before liveness fails.")
    log_format: LogFormat = Field("auto", description="json, text, or auto for text on a terminal and JSON elsewhere.")

    @property
    def batch_limits(self) -> tuple[int, int]:
        """Records and bytes. A transaction has a fixed cost, which a larger batch spreads."""
        records, size = (10_000, 32 << 20) if self.delivery == "exactly-once" else (2000, 8 << 20)
        return self.batch_records or records, self.batch_bytes or size

    @model_validator(mode="after")
    def _client_can_do_it(self) -> Self:
        if self.client == "kafka-python" and self.delivery == "exactly-once":
            raise ValueError(NO_TRANSACTIONS)
        if self.client == "kafka-python" and self.group_protocol == "consumer":
            raise ValueError("--group-protocol consumer needs --client confluent: kafka-python lacks KIP-848")
        return self

    @field_validator("start_from", mode="wrap")
    @classmethod
    def _one_complaint(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValueError:
            raise ValueError("write earliest, latest or a time such as 2027-01-31T08:00:00-03:00") from None


class ReplaySettings(StreamSettings):
    error: Annotated[list[ErrorCode], NoDecode, Commas] = Field([], description="Only dead letters with this code.")


class RelabelSettings(StreamSettings):
    since: Time = Field(description="The earliest record time to label again (UTC unless it says).")
    until: Time | None = Field(None, description="The record time to stop before. By default, there is none.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.until and self.until <= self.since:
            raise ValueError("--until must be later than --since")
        return self


class VolumeSettings(Settings):
    bundles: VolumePath = Field(description=BUNDLES_HELP)
    task: TaskName | None = Field(None, description="Only this task. By default, all of them and the detector.")


class TaskSettings(VolumeSettings):
    task: TaskName = Field(description="The task.")


class ShadowSettings(TaskSettings):
    share: float = Field(0.1, gt=0, le=1, description="The share of the traffic to score, from 0 to 1.")


class CopySettings(TaskSettings):
    source: Annotated[DirectoryPath, BeforeValidator(_local_folder)] = Field(description="The volume to copy from.")


class PruneSettings(VolumeSettings):
    keep: int = Field(3, ge=0, description="How many of each language's newest bundles to keep, in use or not.")


class SendSettings(KafkaSettings, FileSettings):
    topic: Topic = Field(INPUT_TOPIC, description="The topic to write to.")


class TailSettings(KafkaSettings):
    topic: Topic = Field(OUTPUT_TOPIC, description="The topic to watch.")
    from_beginning: bool = Field(False, description="Start with the records that are already there.")
    count: int | None = Field(None, ge=0, description="Stop after this many records.")
