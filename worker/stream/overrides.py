"""The user's `--kafka KEY=VALUE` settings: what is refused, and what each library calls the rest."""

from schemas.errors import TriagemError
from schemas.settings import KafkaSettings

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
    "bootstrap.servers": "use --brokers",
    "metadata.broker.list": "use --brokers",
}
# (librdkafka's name, kafka-python's name, which is mostly Java's) where the two differ. Either is accepted.
_SYNONYMS = [
    ("fetch.wait.max.ms", "fetch.max.wait.ms"),
    ("message.max.bytes", "max.request.size"),
    ("sasl.username", "sasl.plain.username"),
    ("sasl.password", "sasl.plain.password"),
    ("ssl.ca.location", "ssl.cafile"),
    ("ssl.certificate.location", "ssl.certfile"),
    ("ssl.key.location", "ssl.keyfile"),
    ("ssl.key.password", "ssl.password"),
]


def overrides(settings: KafkaSettings) -> dict[str, str]:
    """Dotted names, as the chosen library knows them."""
    renamed = dict(_SYNONYMS) if settings.client == "kafka-python" else {java: ours for ours, java in _SYNONYMS}
    found = {}
    for key, value in settings.kafka.items():
        # librdkafka also takes its per-topic settings behind this prefix.
        name = key.lower().replace("_", ".")
        if reason := _REFUSED.get(name.removeprefix("topic.")):
            raise TriagemError(f"--kafka {key} cannot be set: {reason}")
        found[renamed.get(name, name)] = value.get_secret_value()
    return found
