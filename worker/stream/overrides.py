"""The user's client settings, typed and `--kafka KEY=VALUE`: what is refused, and what each library calls the rest."""

import re
from pathlib import Path

from pydantic import SecretStr

from schemas.errors import TriagemError
from schemas.settings import KafkaSettings
from worker.stream.client import StreamError, UnknownSettingError

_LOSES_RECORDS = "it could lose, repeat or reorder records"
_REFUSED = {
    **dict.fromkeys(
        [
            "acks",
            "request.required.acks",
            "enable.auto.commit",
            "auto.commit.enable",
            "enable.auto.offset.store",
            "enable.idempotence",
            "isolation.level",
            "transactional.id",
            "partitioner",
            "delivery.report.only.error",
            "test.mock.num.brokers",
        ],
        _LOSES_RECORDS,
    ),
    "auto.offset.reset": "it could skip records; use --start-from",
    "group.id": "use --group",
    "group.instance.id": "use --instance-id",
    "group.protocol": "use --group-protocol",
    "bootstrap.servers": "use --brokers",
    "metadata.broker.list": "use --brokers",
}
# (librdkafka's name, kafka-python's name, which is mostly Java's) where the two differ. Either is accepted.
_SYNONYMS = [
    ("fetch.wait.max.ms", "fetch.max.wait.ms"),
    ("message.max.bytes", "max.request.size"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("sasl.username", "sasl.plain.username"),
    ("sasl.password", "sasl.plain.password"),
    ("ssl.ca.location", "ssl.cafile"),
    ("ssl.certificate.location", "ssl.certfile"),
    ("ssl.key.location", "ssl.keyfile"),
    ("ssl.key.password", "ssl.password"),
]
# Anything else may be a secret that a slip has joined to a name, or put in its place.
_PLAIN_NAME = re.compile(r"(?!.*(password|passphrase|secret).)[a-z]+([._][a-z]+)+")


def overrides(settings: KafkaSettings) -> dict[str, str]:
    """Dotted names, as the chosen library knows them."""
    found = {_library_name(settings, name): value for name, value in _security(settings).items()}
    for key, value in settings.kafka.items():
        name = _library_name(settings, key)
        # librdkafka also takes its per-topic settings behind this prefix.
        if reason := _REFUSED.get(name.removeprefix("topic.")):
            raise TriagemError(f"--kafka {key} cannot be set: {reason}")
        found[name] = value.get_secret_value()
    return found


def _library_name(settings: KafkaSettings, key: str) -> str:
    renamed = dict(_SYNONYMS) if settings.client == "kafka-python" else {java: ours for ours, java in _SYNONYMS}
    name = key.lower().replace("_", ".")
    return renamed.get(name, name)


def option_name(settings: KafkaSettings, name: str) -> str:
    """How an error may refer to the setting that the library knows by this name."""
    for number, key in enumerate(settings.kafka, 1):
        if _library_name(settings, key) == name:
            return f"--kafka {key}" if _PLAIN_NAME.fullmatch(key) else f"--kafka number {number}"
    return name


def settings_error(settings: KafkaSettings, complaint: str) -> StreamError:
    """From librdkafka's complaint, which quotes the name and the value that it refuses."""
    if '"' not in complaint:
        return StreamError(f"cannot use the Kafka settings: {complaint}")
    named = [name for name in overrides(settings) if f'"{name}"' in complaint]
    option = option_name(settings, named[-1]) if named else "a --kafka setting"
    if complaint.startswith("No such"):
        return UnknownSettingError(f"{option} is not a setting of confluent-kafka")
    return UnknownSettingError(f"{option} has a value that confluent-kafka does not take")


def _security(settings: KafkaSettings) -> dict[str, str]:
    # A password never travels in the clear unless sasl_plaintext is asked for.
    implied = (
        "sasl_ssl" if settings.sasl_username else "ssl" if settings.tls_ca_file or settings.tls_cert_file else None
    )
    named = {
        "security.protocol": settings.security_protocol or implied,
        "ssl.ca.location": settings.tls_ca_file,
        "ssl.certificate.location": settings.tls_cert_file,
        "ssl.key.location": settings.tls_key_file,
        "ssl.key.password": _secret(settings.tls_key_password, settings.tls_key_password_file),
        "sasl.mechanism": settings.sasl_username and settings.sasl_mechanism.upper(),
        "sasl.username": settings.sasl_username,
        "sasl.password": _secret(settings.sasl_password, settings.sasl_password_file),
    }
    return {name: str(value) for name, value in named.items() if value}


def _secret(value: SecretStr | None, file: Path | None) -> str | None:
    if file:
        return file.read_text("utf-8", "replace").rstrip("\r\n")
    return value.get_secret_value() if value else None
