"""Labelled documents, read from files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from schemas.errors import TriagemError
from schemas.events import ErrorCode
from schemas.settings import FieldSettings
from trainer.files.lines import read_records
from worker.decoding import DocumentReader, field_getter, list_fields, type_name
from worker.records import BadRecordError


@dataclass(frozen=True)
class Examples:
    texts: list[str]
    labels: list[str]
    unlabelled: int


def read_examples(paths: Sequence[Path], fields: FieldSettings, label_field: str) -> Examples:
    """Rows without a label are counted and left out. A row that is no document is an error."""
    reader, get_label = DocumentReader(fields), field_getter(label_field)
    texts: list[str] = []
    labels: list[str] = []
    unlabelled = 0
    for path in paths:
        row, before = None, len(labels)
        for records in read_records(path):
            for record in records:
                try:
                    row = reader.parse(record)
                    text, label = reader.text(row), _label(get_label(row))
                except BadRecordError as problem:
                    raise TriagemError(f"{path}, line {record.offset}: {problem}") from None
                if label:
                    texts.append(text)
                    labels.append(label)
                else:
                    unlabelled += 1
        if row is None:
            raise TriagemError(f"{path} is empty")
        if len(labels) == before:
            advice = f"its fields are {list_fields(row)}; name the label's with --label-field"
            raise TriagemError(f"no row of {path} has a label in {label_field!r}: {advice}")
    return Examples(texts, labels, unlabelled)


def _label(value: object) -> str:
    if isinstance(value, list | dict):
        raise BadRecordError(ErrorCode.WRONG_TYPE, f"the label is {type_name(value)}; a document takes one label")
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).strip()
