"""Hand-batched Kafka loops that do the worker's job with today's tools, or with no classifier at all.

python -m benchmarks.loops KIND MODELS BROKERS INPUT OUTPUT
"""

import pickle
import string
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson
import pycld2
from confluent_kafka import Consumer, Producer

Predict = Callable[[list[str]], list[tuple[str, float]]]

_SEPARATORS = (string.punctuation + "\r\n\t").encode()
_CLEANING = bytes.maketrans(
    string.ascii_uppercase.encode() + _SEPARATORS, string.ascii_lowercase.encode() + b" " * len(_SEPARATORS)
)


def clean(text: str) -> str:
    """The quickest way that we know of to do it in Python."""
    return text.encode().translate(_CLEANING).decode()


def load_fasttext(path: Path) -> Predict:
    import fasttext

    model = fasttext.load_model(str(path))

    def predict(texts: list[str]) -> list[tuple[str, float]]:
        tags, scores = model.predict(list(map(clean, texts)))
        return [(tag[0][len("__label__") :], float(score[0])) for tag, score in zip(tags, scores, strict=True)]

    return predict


def load_scikit_learn(path: Path) -> Predict:
    model = pickle.loads(path.read_bytes())

    def predict(texts: list[str]) -> list[tuple[str, float]]:
        margins = model.decision_function(texts)
        return list(zip(model.classes_[margins.argmax(1)].tolist(), margins.max(1).tolist(), strict=True))

    return predict


def detect(text: str) -> str:
    try:
        return "pt" if pycld2.detect(text[:400], bestEffort=True)[2][0][1] in ("pt", "gl") else "en"
    except pycld2.error:
        return "en"


def answer(texts: list[str], models: dict[str, Predict]) -> tuple[list[str], list[tuple[str, float]]]:
    if not models:
        return ["pt"] * len(texts), [("none", 1.0)] * len(texts)
    languages = list(map(detect, texts))
    answers = {}
    for language, predict in models.items():
        own = [text for text, found in zip(texts, languages, strict=True) if found == language]
        answers[language] = iter(predict(own) if own else [])
    return languages, [next(answers[language]) for language in languages]


def main(kind: str, folder: str, brokers: str, source: str, sink: str) -> None:
    load = {"fasttext": load_fasttext, "scikit-learn": load_scikit_learn}.get(kind)
    models = {language: load(Path(folder, f"{language}.{kind}")) for language in ("pt", "en")} if load else {}
    shared = {"bootstrap.servers": brokers, "socket.nagle.disable": True}
    reading = {
        "group.id": sink,
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "fetch.queue.backoff.ms": 10,
    }
    consumer, producer = Consumer(shared | reading), Producer(shared | {"enable.idempotence": True})
    consumer.subscribe([source])
    while True:
        messages: list[Any] = consumer.consume(2000, 0.05)
        if not messages:
            continue
        documents = [orjson.loads(message.value()) for message in messages]
        languages, labels = answer([document["text"] for document in documents], models)
        for message, document, language, (name, score) in zip(messages, documents, languages, labels, strict=True):
            event = {
                "schema_version": 1,
                "id": document["id"],
                "language": {"code": language, "confidence": 1.0},
                "tasks": {"topic": {"status": "ok", "labels": [{"name": name, "score": score}], "model": kind}},
                "source": {"topic": message.topic(), "partition": message.partition(), "offset": message.offset()},
            }
            producer.produce(sink, orjson.dumps(event), message.key())
        producer.flush()
        consumer.commit(asynchronous=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
