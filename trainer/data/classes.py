"""The file that names a task's classes."""

import difflib
import tomllib
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from schemas.errors import TriagemError, first_problem
from trainer.data.examples import LABEL_SEPARATOR, LONGEST_LABEL, Labels
from trainer.files.columns import spelling_key

# Each class's description by its name. A description may be empty.
Classes = dict[str, str]

_MOST_BYTES = 4 << 20
_EXAMPLE = 'write each class as a table, such as [economia] or ["ciência e tecnologia"], with any description under it'


class _Class(BaseModel):
    model_config = ConfigDict(extra="forbid")

    description: str = ""


def read_classes(path: Path) -> Classes:
    if path.stat().st_size > _MOST_BYTES:
        raise TriagemError(f"{path} has over {_MOST_BYTES >> 20} MB; is that the file of classes?")
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeError:
        raise TriagemError(f"{path} is not in UTF-8, which TOML must be") from None
    except tomllib.TOMLDecodeError as error:
        raise TriagemError(f"{path} is not TOML ({error}): {_EXAMPLE}") from None
    classes: Classes = {}
    spellings: dict[str, str] = {}
    for written, table in tables.items():
        name = " ".join(written.split())
        if not name or len(name) > LONGEST_LABEL or LABEL_SEPARATOR in name:
            raise TriagemError(f"{path}: a class's name has 1 to {LONGEST_LABEL} characters, and no {LABEL_SEPARATOR}")
        if spelling_key(name) in spellings:
            raise TriagemError(f"{path}: {spellings[spelling_key(name)]!r} and {name!r} are the same class")
        spellings[spelling_key(name)], classes[name] = name, _description(path, name, table)
    if len(classes) < 2:
        raise TriagemError(f"{path} must name two classes or more: {_EXAMPLE}")
    return classes


def _description(path: Path, name: str, table: object) -> str:
    if not isinstance(table, dict):
        raise TriagemError(f"{path}: {name!r} is not a table; {_EXAMPLE}")
    if inner := next((key for key, value in table.items() if isinstance(value, dict)), None):
        raise TriagemError(f'{path}: a name with a dot needs quotes, as in ["{name}.{inner}"]')
    try:
        return _Class.model_validate(table).description
    except ValidationError as error:
        key, problem = first_problem(error)
        raise TriagemError(f"{path}: {key!r} of the class {name!r}: {problem}") from None


def as_listed(rows: Sequence[Labels], classes: Classes, none_label: str) -> list[Labels]:
    """The rows' labels, spelt as the file spells them. One that it lacks is most likely a typing mistake."""
    listed = {spelling_key(name): name for name in [none_label, *classes]}
    for label in sorted({label for labels in set(rows) for label in labels if spelling_key(label) not in listed}):
        nearest = difflib.get_close_matches(spelling_key(label), listed, 1)
        advice = f"did you mean {listed[nearest[0]]!r}?" if nearest else "add it there, or correct the rows"
        raise TriagemError(f"some rows have the label {label!r}, which --classes does not list: {advice}")
    spelt = {labels: tuple(listed[spelling_key(label)] for label in labels) for labels in set(rows)}
    return [spelt[labels] for labels in rows]
