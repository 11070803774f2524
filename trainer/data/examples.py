"""Labelled documents, read from files."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from schemas.errors import TriagemError
from schemas.events import ErrorCode
from schemas.options import Time
from schemas.training import LabelledSettings, LearningSettings
from trainer.files.columns import spelling_key
from trainer.files.reading import BadRowError
from trainer.files.rows import RowReader
from trainer.progress import Note, some
from worker.records.codec import MAX_RECORD_BYTES, require_within_limit
from worker.records.fields import FieldReader, Fields, field_getter, list_fields
from worker.records.record import BadRecordError

Labels = tuple[str, ...]

LABEL_SEPARATOR = "|"
LONGEST_LABEL = 200
_BATCH_CHARACTERS = 1 << 20
_TIME = TypeAdapter(Time)


@dataclass(frozen=True)
class Examples:
    """`ids` are kept only for several files, and `groups` and `times` only when validation goes by them."""

    texts: list[str] = field(default_factory=list)
    labels: list[Labels] = field(default_factory=list)
    languages: list[str | None] = field(default_factory=list)
    file_ends: list[int] = field(default_factory=list)
    ids: list[str | None] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    times: list[float] = field(default_factory=list)


def read_examples(
    paths: Sequence[Path], settings: LabelledSettings, note: Note, on_batch: Callable[[Examples], None] | None = None
) -> Examples:
    """Rows with a blank label are reported and left out; an empty array stays. One that is no document is an error.

    `on_batch` sees what has been read so far, and may take the texts and their languages out.
    """
    reader, get_label = FieldReader(settings), field_getter(settings.label_field)
    group_by, by_time = (
        (settings.group_by, settings.split_by_time) if isinstance(settings, LearningSettings) else ("", "")
    )
    get_group, get_time = field_getter(group_by or ""), field_getter(by_time or "")
    examples, unhandled = Examples(), 0
    for path in paths:
        rows, row, unlabelled, before = RowReader(path, settings), None, [], len(examples.labels)
        for number, row in rows:
            try:
                text = _text(reader, row, others_had_text=len(examples.labels) > before)
                labels = _labels(stated := get_label(row))
                if not labels and stated != []:
                    unlabelled.append(number)
                    continue
                if paths[1:]:
                    examples.ids.append(reader.id(row))
                if by_time:
                    examples.times.append(_time(get_time(row), by_time))
            except BadRecordError as problem:
                raise BadRowError(path, number, problem) from None
            examples.texts.append(text)
            examples.labels.append(labels)
            examples.languages.append(reader.language(row))
            if group_by:
                examples.groups.append("" if (group := get_group(row)) is None else spelling_key(str(group)))
            if on_batch and (unhandled := unhandled + len(text) + 1) > _BATCH_CHARACTERS:
                on_batch(examples)
                unhandled = 0
        note(rows.describe())
        if row is None:
            raise TriagemError(f"{path} is empty")
        if len(examples.labels) == before:
            advice = f"its fields are {list_fields(row)}; name the label's with --label-field"
            advice = "fill that column in" if settings.label_field in row else advice
            raise TriagemError(f"no row of {path} has a label in {settings.label_field!r}: {advice}")
        if unlabelled:
            note(f"Left out, with no label: {len(unlabelled):,} of its rows (line {some(unlabelled)}).")
        examples.file_ends.append(len(examples.labels))
    if group_by and not any(examples.groups):
        raise TriagemError(f"--group-by: no row has {group_by!r}; the fields are {list_fields(row or {})}")
    if on_batch:
        on_batch(examples)
    examples.labels[:] = _merge_spellings(examples.labels, note)
    return examples


def _time(value: object, name: str) -> float:
    try:
        return _TIME.validate_python(value.strip() if isinstance(value, str) else value).timestamp()
    except ValidationError:
        reason = f"{name!r} holds no time such as 2027-01-31, 2027-01-31T08:00:00-03:00 or seconds since 1970"
        raise BadRecordError(ErrorCode.WRONG_TYPE, reason) from None


def _text(reader: FieldReader, row: Fields, others_had_text: bool) -> str:
    try:
        text = reader.text(row)
    except BadRecordError as problem:
        # A null where the text goes is an empty cell. Only a file that never has one names its fields wrongly.
        if problem.code == ErrorCode.MISSING_TEXT and (others_had_text or None in row.values()):
            return ""
        raise
    if len(text) > MAX_RECORD_BYTES // 4:  # A worker could not take it, and a reader may have cut it short.
        require_within_limit(len(text.encode()))
    return text


def _labels(value: object) -> Labels:
    if isinstance(value, list):
        return tuple(label for item in value for label in _labels(item))
    if isinstance(value, dict):
        raise BadRecordError(ErrorCode.WRONG_TYPE, "the label is an object; name its field with --label-field")
    if isinstance(value, bool):
        return (str(value).lower(),)
    text = "" if value is None else str(value)
    # A column of whole numbers with a gap in it gets saved as 1.0, 2.0...
    if text.endswith(".0") and text[:-2].lstrip("-").isdecimal():
        return (text[:-2],)
    labels = tuple(filter(None, (" ".join(part.split()) for part in text.split(LABEL_SEPARATOR))))
    if any(len(label) > LONGEST_LABEL for label in labels):
        raise BadRecordError(ErrorCode.WRONG_TYPE, f"a label has over {LONGEST_LABEL} characters; is that the text?")
    return labels


def _merge_spellings(rows: list[Labels], note: Note) -> list[Labels]:
    """Spellings of one label become the commonest of them."""
    spellings = defaultdict(list)
    for label, _ in Counter(label for labels in rows for label in labels).most_common():
        spellings[spelling_key(label)].append(label)
    chosen = {label: unicodedata.normalize("NFC", group[0]) for group in spellings.values() for label in group}
    for first, *others in spellings.values():
        if others:
            note(f"Merged into the class {first!r}: {some(others)}.")
    merged = {labels: tuple(dict.fromkeys(chosen[label] for label in labels)) for labels in set(rows)}
    return [merged[labels] for labels in rows]
