"""What can be set. Each field is an option (`--input-topic`) and an environment variable (`TRIAGEM_INPUT_TOPIC`)."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    DirectoryPath,
    FilePath,
    SecretStr,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from schemas.events import ErrorCode
from schemas.names import LanguageCode, TaskName, complaining
from schemas.options import (
    Commas,
    Group,
    Time,
    Topic,
    VolumePath,
    client_settings,
    known_encoding,
    local_folder,
    lower_case,
    option,
)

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
PLAIN_TEXT_HELP = "Reads each record's value as the text itself, in UTF-8, and not as JSON."
_CLIENT_HELP = "The library that talks to Kafka."


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRIAGEM_", env_ignore_empty=True, frozen=True)


class KafkaSettings(Settings):
    brokers: str = option(Group.MAIN, "HOST:PORT", "Kafka's bootstrap servers, separated by commas.")
    client: ClientName = option(Group.KAFKA, "", _CLIENT_HELP, "kafka-python")
    kafka: Annotated[dict[str, SecretStr], NoDecode, BeforeValidator(client_settings)] = option(
        Group.KAFKA, "KEY=VALUE", "Passes a setting to the client, under Kafka's dotted name.", {}
    )
    security_protocol: Annotated[
        Literal["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"] | None, BeforeValidator(lower_case)
    ] = option(Group.SECURITY, "", "By default, any other option in this group turns TLS on.", None)
    tls_ca_file: FilePath | None = option(
        Group.SECURITY, "FILE", "The certificates to trust (PEM), in place of the system's.", None
    )
    tls_cert_file: FilePath | None = option(
        Group.SECURITY, "FILE", "This client's certificate (PEM), for mutual TLS.", None
    )
    tls_key_file: FilePath | None = option(Group.SECURITY, "FILE", "The private key (PEM) of that certificate.", None)
    tls_key_password_file: FilePath | None = option(
        Group.SECURITY, "FILE", "Holds the key's password. You can set TRIAGEM_TLS_KEY_PASSWORD instead.", None
    )
    sasl_mechanism: Annotated[Literal["plain", "scram-sha-256", "scram-sha-512"], BeforeValidator(lower_case)] = option(
        Group.SECURITY, "", "How the client logs in.", "plain"
    )
    sasl_username: str | None = option(Group.SECURITY, "NAME", "The name to log in with.", None)
    sasl_password_file: FilePath | None = option(
        Group.SECURITY, "FILE", "Holds the password to log in with. You can set TRIAGEM_SASL_PASSWORD instead.", None
    )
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
    text_field: Annotated[list[str], NoDecode, Commas] = option(
        Group.FIELDS, "PATH", "The field that holds the text. Several are joined.", ["text"]
    )
    title_field: str = option(
        Group.FIELDS, "PATH", "The field that holds the title, which is read before the text.", "title"
    )
    id_field: str = option(Group.FIELDS, "PATH", "The field that holds the document's id.", "id")
    language_field: str | None = option(
        Group.FIELDS, "PATH", "A field to trust for the language. By default the language is detected.", None
    )


class FileSettings(FieldSettings):
    format: Literal["jsonl", "json", "csv", "xlsx", "parquet", "lines"] | None = option(
        Group.FILES, "", "The file's format. By default it is recognised from the name and the content.", None
    )
    encoding: Annotated[str, AfterValidator(known_encoding)] | None = option(
        Group.FILES, "NAME", "The file's encoding. By default UTF-8, UTF-16 and Windows-1252 are recognised.", None
    )
    sheet: str | None = option(
        Group.FILES, "NAME", "The sheet to read, in a workbook where several sheets hold documents.", None
    )


class ThresholdSettings(Settings):
    min_score: float | None = option(
        Group.LABELS,
        "SCORE",
        "The lowest score for a label, in place of the model's, which is usually 0.5.",
        None,
        ge=0,
        le=1,
    )


class LabellingSettings(ThresholdSettings, FieldSettings):
    bundles: VolumePath = option(Group.MAIN, "DIR", BUNDLES_HELP)
    task: Annotated[list[TaskName], NoDecode, Commas] = option(
        Group.MAIN, "NAME", "A task to answer. By default, all tasks that are live at start-up are answered.", []
    )
    alternatives: int = option(Group.EVENTS, "N", "How many runners-up to add to each answer.", 0, ge=0)
    explain: bool = option(Group.EVENTS, "", "Adds the words that decided each label.", False)
    assume_language: LanguageCode | None = option(
        Group.EVENTS, "CODE", "The language to use, such as pt, when a document's cannot be detected.", None
    )
    copy_field: Annotated[list[str], NoDecode, Commas] = option(
        Group.EVENTS, "PATH", "Copies a field of the document into its event.", []
    )
    copy_document: bool = option(Group.EVENTS, "", "Copies the whole document into its event.", False)


class ClassifySettings(FileSettings, LabellingSettings):
    pass


class StreamSettings(KafkaSettings, LabellingSettings):
    client: ClientName = option(Group.KAFKA, "", _CLIENT_HELP, "confluent")
    plain_text: bool = option(Group.FIELDS, "", PLAIN_TEXT_HELP, False)
    input_topic: Annotated[list[Topic], NoDecode, Commas] = option(
        Group.TOPICS, "TOPIC", "A topic of documents to read.", [INPUT_TOPIC]
    )
    output_topic: Topic = option(Group.TOPICS, "TOPIC", "The topic that events are written to.", OUTPUT_TOPIC)
    dead_letter_topic: Topic = option(
        Group.TOPICS, "TOPIC", "The topic for records that cannot be read as documents.", DEAD_LETTER_TOPIC
    )

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        if len({*self.input_topic, self.output_topic, self.dead_letter_topic}) < len(set(self.input_topic)) + 2:
            raise ValueError("the input, output and dead-letter topics must all differ")
        return self


class WorkerSettings(StreamSettings):
    delivery: Literal["at-least-once", "exactly-once"] = option(
        Group.MAIN, "", "Whether a crash may repeat events. Neither mode loses any.", "at-least-once"
    )
    group: str = option(Group.CONSUMER, "NAME", "The consumer group that all replicas share.", "triagem", min_length=1)
    group_protocol: Literal["classic", "consumer"] = option(
        Group.CONSUMER, "", "How partitions are shared out. The consumer protocol (KIP-848) needs Kafka 4.", "classic"
    )
    instance_id: str | None = option(
        Group.CONSUMER, "NAME", "A name for this replica alone, so that a quick restart causes no rebalance.", None
    )
    start_from: Annotated[
        Literal["earliest", "latest"] | Time,
        complaining("write earliest, latest or a time such as 2027-01-31T08:00:00-03:00"),
    ] = option(
        Group.CONSUMER,
        "[earliest|latest|TIME]",
        "Where a new group starts. A time is in UTC unless it says otherwise.",
        "earliest",
    )
    allow_bad_start: bool = option(
        Group.CONSUMER, "", "Writes dead letters even if a new group has not yet seen one good document.", False
    )
    create_topics: bool = option(Group.TOPICS, "", "Creates the topics that are missing.", False)
    dry_run: bool = option(
        Group.MAIN, "", "Checks the set-up and prints the events for a few records. Nothing is written.", False
    )
    batch_records: int | None = option(
        Group.BATCHES,
        "N",
        "The most records in a batch. The default is 2,000, or 10,000 with exactly-once.",
        None,
        ge=1,
        le=100_000,
    )
    batch_bytes: int | None = option(
        Group.BATCHES,
        "N",
        "The most bytes in a batch of several records. The default is 8 MiB, or 32 MiB with exactly-once.",
        None,
        ge=1,
    )
    batch_wait_ms: int = option(
        Group.BATCHES, "MS", "How long a busy worker waits for the next batch to fill.", 5, ge=0, le=1000
    )
    shutdown_seconds: float = option(
        Group.OPERATION, "SECONDS", "How long a clean stop may take before the worker exits anyway.", 25, gt=0
    )
    http_port: int = option(
        Group.OPERATION, "PORT", "The port for metrics and health probes. With 0, none is opened.", 9464, ge=0, le=65535
    )
    http_host: str = option(
        Group.OPERATION, "ADDRESS", "The address to listen on. Use 0.0.0.0 for all of them.", "127.0.0.1"
    )
    stall_seconds: float = option(
        Group.OPERATION, "SECONDS", "How long the worker may be stuck before its liveness probe fails.", 120, gt=0
    )
    log_format: LogFormat = option(
        Group.OPERATION, "", "With auto, logs are text on a terminal and JSON elsewhere.", "auto"
    )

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


class ReplaySettings(StreamSettings):
    error: Annotated[list[ErrorCode], NoDecode, Commas] = option(
        Group.MAIN, "CODE", "Replays only the dead letters with this error code, such as missing_text.", []
    )


class RelabelSettings(StreamSettings):
    since: Time = option(
        Group.MAIN, "TIME", "The earliest record time to label again, in UTC unless it says otherwise."
    )
    until: Time | None = option(
        Group.MAIN, "TIME", "The record time to stop before. By default it goes on to the topic's end.", None
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.until and self.until <= self.since:
            raise ValueError("--until must be later than --since")
        return self


class VolumeSettings(Settings):
    bundles: VolumePath = option(Group.MAIN, "DIR", BUNDLES_HELP)
    task: TaskName | None = option(
        Group.MAIN, "NAME", "Covers only this task. By default all tasks and the language detector are covered.", None
    )


class TaskSettings(VolumeSettings):
    task: TaskName = option(Group.MAIN, "NAME", "The task whose bundles are meant.")


class ShadowSettings(TaskSettings):
    share: float = option(
        Group.MAIN, "FRACTION", "The share of the documents that the shadow also answers, from 0 to 1.", 0.1, gt=0, le=1
    )


class CopySettings(TaskSettings):
    source: Annotated[DirectoryPath, BeforeValidator(local_folder)] = option(
        Group.MAIN, "DIR", "The folder of bundles to copy from."
    )


class PruneSettings(VolumeSettings):
    keep: int = option(
        Group.MAIN, "N", "How many of each language's newest bundles to keep, whether or not they are in use.", 3, ge=0
    )


class SendSettings(KafkaSettings, FileSettings):
    topic: Topic = option(Group.MAIN, "TOPIC", "The topic to write to.", INPUT_TOPIC)


class TailSettings(KafkaSettings):
    topic: Topic = option(Group.MAIN, "TOPIC", "The topic to print.", OUTPUT_TOPIC)
    from_beginning: bool = option(Group.MAIN, "", "Starts with the records that are already in the topic.", False)
    count: int | None = option(Group.MAIN, "N", "Stops after this many records.", None, ge=0)
