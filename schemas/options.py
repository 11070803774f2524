"""How a setting is declared: its type, and how `--help` shows it."""

import codecs
import os
import re
import shlex
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints
from pydantic_core import PydanticUndefined

from schemas.names import complaining


class Group(StrEnum):
    """The headings in `--help`, in order."""

    MAIN = "Main options"
    UNLABELLED = "Learning from documents without labels"
    TOPICS = "Topics"
    CONSUMER = "Consumer group"
    EVENTS = "What goes into an event"
    RECIPE = "The model"
    LABELS = "Labels"
    VALIDATION = "Validation"
    RELEASE = "Going live"
    FIELDS = "Fields of a document (a dotted path such as post.body reaches into an object)"
    FILES = "Reading files"
    BATCHES = "Batches"
    OPERATION = "Metrics, probes, logs and stopping"
    KAFKA = "Kafka client"
    SECURITY = "TLS and SASL"


def option(group: Group, metavar: str, sentence: str, default: Any = PydanticUndefined, **limits: Any) -> Any:
    """A field that is also an option. Flags and choices need no metavar."""
    return Field(default, description=sentence, json_schema_extra={"group": group, "metavar": metavar}, **limits)


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def split_pairs(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    pairs = [pair.partition("=") for pair in (shlex.split(value) if isinstance(value, str) else value)]
    if not all(key and equals for key, equals, _ in pairs):
        raise ValueError("write each as KEY=VALUE")
    return {key: value for key, _, value in pairs}


def client_settings(value: Any) -> Any:
    pairs = split_pairs(value)
    for number, key in enumerate(pairs, 1):
        if not re.fullmatch(r"[\w.-]+", key):  # It is not shown, since it may hold a password.
            raise ValueError(f"write each as KEY=VALUE; the name of number {number} is no setting's")
    return pairs


def local_folder(value: Any) -> Any:
    """A `Path` would take a URL for a folder with an odd name. A shell leaves `~` alone after `=` and in quotes."""
    if not isinstance(value, str | Path):
        return value
    if url := re.match(r"([a-zA-Z][a-zA-Z0-9+.-]+):/", str(value)):
        raise ValueError(f"it must be a folder, and {url[1]}:// is a URL; mount the storage and name that folder")
    return os.path.expanduser(value)  # noqa: PTH111 (unlike Path's, it leaves an unknown user's name alone)


def lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("there is no such encoding") from None
    return codecs.lookup(name).name


def as_number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


Commas = BeforeValidator(_split_commas)
VolumePath = Annotated[Path, BeforeValidator(local_folder)]
Topic = Annotated[
    str,
    StringConstraints(pattern=r"^[a-zA-Z0-9._-]{1,249}$"),
    complaining("write up to 249 letters, digits, dots, hyphens and underscores, with no accents"),
]
Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
