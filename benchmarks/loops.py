"""Kafka loops that do the worker's job with today's tools, or with no classifier at all.

python -m benchmarks.loops CLIENT KIND MODELS TASKS MARKUP BROKERS INPUT OUTPUT
"""

import pickle
import re
import string
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson
import pycld2

Answer = tuple[str, float]
Predict = Callable[[list[str]], list[list[Answer]]]

_BATCH, _WAIT_SECONDS = 2000, 0.005
_SEPARATORS = (string.punctuation + "\r\n\t").encode()
_CLEANING = bytes.maketrans(
    string.ascii_uppercase.encode() + _SEPARATORS, string.ascii_lowercase.encode() + b" " * len(_SEPARATORS)
)
_MARKUP = re.compile(r"<(?:(script|style|nav|aside|footer)\b.*?</\1|[^>]*)>", re.DOTALL)
_READING = {"enable.auto.commit": False, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
_SHARED = {"socket.nagle.disable": True}


def clean(text: str) -> str:
    """The quickest way that we know of to do it in Python."""
    return text.encode().translate(_CLEANING).decode()


def load_fasttext(path: Path, tasks: int) -> Predict:
    import fasttext

    models = [fasttext.load_model(str(path)) for _ in range(tasks)]

    def predict(texts: list[str]) -> list[list[Answer]]:
        cleaned = list(map(clean, texts))
        found = (zip(*model.predict(cleaned), strict=True) for model in models)
        return [[(tag[0][len("__label__") :], float(score[0])) for tag, score in predictions] for predictions in found]

    return predict


def load_scikit_learn(path: Path, tasks: int) -> Predict:
    models = [pickle.loads(path.read_bytes()) for _ in range(tasks)]

    def predict(texts: list[str]) -> list[list[Answer]]:
        vectors = models[0][0].transform(texts)
        found = (model[1].decision_function(vectors) for model in models)
        return [
            list(zip(models[0].classes_[margins.argmax(1)].tolist(), margins.max(1).tolist(), strict=True))
            for margins in found
        ]

    return predict


def detect(text: str) -> str:
    try:
        return "pt" if pycld2.detect(text[:400], bestEffort=True)[2][0][1] in ("pt", "gl") else "en"
    except pycld2.error:
        return "en"


class Labeller:
    def __init__(self, kind: str, folder: str, tasks: int = 1, html: bool = False) -> None:
        load = {"fasttext": load_fasttext, "scikit-learn": load_scikit_learn}.get(kind)
        self._models = {code: load(Path(folder, f"{code}.{kind}"), tasks) for code in ("pt", "en")} if load else {}
        self._kind, self._html, self._others = kind, html, [f"topic{number}" for number in range(2, tasks + 1)]

    def _answers(self, texts: list[str]) -> tuple[list[str], list[Any]]:
        if not self._models:
            return ["pt"] * len(texts), [[("none", 1.0)] * (1 + len(self._others))] * len(texts)
        texts = [_MARKUP.sub(" ", text).strip() for text in texts] if self._html else texts
        languages, answers = list(map(detect, texts)), {}
        for language, predict in self._models.items():
            in_language = [text for text, found in zip(texts, languages, strict=True) if found == language]
            answers[language] = zip(*predict(in_language) if in_language else [], strict=True)
        return languages, [next(answers[language]) for language in languages]

    def events(self, values: list[bytes], sources: Iterable[dict[str, Any]]) -> Iterator[bytes]:
        documents = list(map(orjson.loads, values))
        languages, answers = self._answers([document["text"] for document in documents])
        for document, language, by_task, source in zip(documents, languages, answers, sources, strict=True):
            name, score = by_task[0]
            tasks = {"topic": {"status": "ok", "labels": [{"name": name, "score": score}], "model": self._kind}}
            if self._others:
                for task, (name, score) in zip(self._others, by_task[1:], strict=True):
                    tasks[task] = {"status": "ok", "labels": [{"name": name, "score": score}], "model": self._kind}
            event = {
                "schema_version": 1,
                "id": document["id"],
                "language": {"code": language, "confidence": 1.0},
                "tasks": tasks,
                "source": source,
            }
            yield orjson.dumps(event)


def with_confluent(labeller: Labeller, brokers: str, source: str, sink: str) -> None:
    from confluent_kafka import Consumer, Producer

    shared = _SHARED | {"bootstrap.servers": brokers}
    consumer, producer = (
        Consumer(shared | _READING | {"group.id": sink}),
        Producer(shared | {"enable.idempotence": True}),
    )
    consumer.subscribe([source])
    while True:
        messages: list[Any] = consumer.consume(_BATCH, _WAIT_SECONDS)
        if messages:
            sources = (
                {"topic": received.topic(), "partition": received.partition(), "offset": received.offset()}
                for received in messages
            )
            for message, event in zip(
                messages, labeller.events([received.value() for received in messages], sources), strict=True
            ):
                producer.produce(sink, event, message.key())
            producer.flush()
            consumer.commit(asynchronous=False)


def with_kafka_python(labeller: Labeller, brokers: str, source: str, sink: str) -> None:
    from kafka import KafkaConsumer, KafkaProducer

    reading = {"group_id": sink, "enable_auto_commit": False, "auto_offset_reset": "earliest"}
    consumer = KafkaConsumer(source, bootstrap_servers=brokers, max_poll_records=_BATCH, **reading)
    producer = KafkaProducer(bootstrap_servers=brokers, linger_ms=50, batch_size=1 << 19)
    while True:
        if messages := [message for received in consumer.poll(5000).values() for message in received]:
            sources = (
                {"topic": received.topic, "partition": received.partition, "offset": received.offset}
                for received in messages
            )
            for message, event in zip(
                messages, labeller.events([received.value for received in messages], sources), strict=True
            ):
                producer.send(sink, event, message.key)
            producer.flush()
            consumer.commit()


def with_quix(labeller: Labeller, brokers: str, source: str, sink: str) -> None:
    from quixstreams import Application, message_context

    def label(value: bytes) -> bytes:
        context = message_context()
        return next(
            labeller.events(
                [value], [{"topic": context.topic, "partition": context.partition, "offset": context.offset}]
            )
        )

    options = {"auto_offset_reset": "earliest", "commit_interval": 0.5, "auto_create_topics": False}
    application = Application(brokers, consumer_group=sink, consumer_extra_config=_SHARED, **options)
    frame = application.dataframe(application.topic(source, value_deserializer="bytes"))
    frame.apply(label).to_topic(application.topic(sink, value_serializer="bytes"))
    application.run()


def with_files(labeller: Labeller, _: str, source: str, sink: str) -> None:
    with Path(source).open("rb") as lines, Path(sink).open("wb") as events:
        while batch := lines.readlines(5 << 20):
            sources = ({"topic": source, "partition": 0, "offset": offset} for offset in range(len(batch)))
            events.writelines(event + b"\n" for event in labeller.events(batch, sources))


if __name__ == "__main__":
    client, kind, folder, tasks, markup, *places = sys.argv[1:]
    loop = {"confluent": with_confluent, "kafka-python": with_kafka_python, "quix": with_quix, "files": with_files}[
        client
    ]
    loop(Labeller(kind, folder, int(tasks), markup == "html"), *places)
