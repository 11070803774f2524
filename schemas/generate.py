"""Writes the JSON Schema and AsyncAPI files in `schemas/generated/` from the models: python -m schemas.generate"""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from schemas import events
from schemas.events import DeadLetter, Document, Event
from schemas.settings import DEAD_LETTER_TOPIC, INPUT_TOPIC, OUTPUT_TOPIC

FOLDER = Path(__file__).with_name("generated")

_MODELS: dict[str, type[BaseModel]] = {"document": Document, "event": Event, "dead-letter-headers": DeadLetter}
_AS_TEXT = {"integer": {"pattern": "^-?[0-9]+$"}, "boolean": {"enum": ["true"]}}
_POSITION = [events.SOURCE_TOPIC_HEADER, events.SOURCE_PARTITION_HEADER, events.SOURCE_OFFSET_HEADER]
_WHICH_WINS = (
    "An event replaces all earlier labels of its key, also when it has none. Of two events or tombstones with one "
    "key, the higher source offset wins, and at equal offsets the later one."
)


class _OnTheWire(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        # A later release may add fields, and a reader's validation must not break on them.
        described.pop("additionalProperties", None)
        if schema["cls"] is Document:
            either = ("text", "title")
            described["anyOf"] = [{"required": [name], "properties": {name: {"type": "string"}}} for name in either]
        if schema["cls"] is DeadLetter:
            for header in described["properties"].values():
                if as_text := _AS_TEXT.get(header.get("type")):
                    header.update(as_text, type="string")
                    header.pop("default", None)
        return described


def _json_schema(model: type[BaseModel]) -> dict[str, Any]:
    return {"$schema": _OnTheWire.schema_dialect, **model.model_json_schema(schema_generator=_OnTheWire)}


def _asyncapi() -> dict[str, Any]:
    _, definitions = models_json_schema(
        [(model, "validation") for model in _MODELS.values()],
        ref_template="#/components/schemas/{model}",
        schema_generator=_OnTheWire,
    )
    schemas = definitions["$defs"]
    position = {
        name: schemas["DeadLetter"]["properties"][name] for name in [*_POSITION, events.SOURCE_TIMESTAMP_HEADER]
    }

    def message(summary: str, **parts: Any) -> dict[str, Any]:
        named = {part: {"$ref": f"#/components/schemas/{name}"} for part, name in parts.items()}
        return {"summary": summary, **named}

    schemas["TombstoneHeaders"] = {"type": "object", "properties": position, "required": _POSITION}
    schemas["Null"] = {"type": "null", "description": "The record has no value at all."}
    messages = {
        INPUT_TOPIC: {
            "document": message("A document to label. Its key, or else its id, is its identity.", payload="Document"),
            "deletion": message("A key with no value deletes that document.", payload="Null"),
        },
        OUTPUT_TOPIC: {
            "event": message("A document's labels, with its record's headers.", payload="Event"),
            "tombstone": message("The document was deleted.", payload="Null", headers="TombstoneHeaders"),
        },
        DEAD_LETTER_TOPIC: {
            "deadLetter": message("A record that is no document, with its key and value.", headers="DeadLetter")
            | {"contentType": "application/octet-stream"}
        },
    }
    channels = {"input": INPUT_TOPIC, "output": OUTPUT_TOPIC, "deadLetters": DEAD_LETTER_TOPIC}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Triagem", "version": str(events.SCHEMA_VERSION), "description": _WHICH_WINS},
        "defaultContentType": "application/json",
        "channels": {name: {"address": topic, "messages": messages[topic]} for name, topic in channels.items()},
        "operations": {
            name: {"action": "receive" if topic == INPUT_TOPIC else "send", "channel": {"$ref": f"#/channels/{name}"}}
            for name, topic in channels.items()
        },
        "components": {"schemas": schemas},
    }


def generated_files() -> dict[str, str]:
    contents = {f"{name}.schema.json": _json_schema(model) for name, model in _MODELS.items()}
    contents["asyncapi.json"] = _asyncapi()
    return {name: json.dumps(content, indent=2) + "\n" for name, content in contents.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, content in generated_files().items():
        (FOLDER / name).write_text(content)
