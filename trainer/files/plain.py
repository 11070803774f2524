"""Documents without columns: a line each, with or without fastText's labels, or a file each."""

import re
from collections.abc import Iterable
from pathlib import Path

from schemas.errors import TriagemError
from trainer.files.opening import encoding_of, open_bytes
from trainer.files.tables import Rows
from worker.records.codec import MAX_RECORD_BYTES

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_CLUTTER = frozenset({"thumbs.db", "desktop.ini", "__macosx"})


def read_text_lines(lines: Iterable[str]) -> Rows:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_RECORD_BYTES:  # It was cut short, and trimming must not bring it under the limit.
            yield number, {"text": line}
        elif line.strip():
            labels = FASTTEXT_LABEL.findall(line) if "__label__" in line else []
            yield (
                number,
                {"text": FASTTEXT_LABEL.sub("", line).strip(), "label": labels} if labels else {"text": line.strip()},
            )


def read_folder(folder: Path, encoding: str | None) -> Rows:
    """A file's label is the folder that it is in, directly under `folder`. Its id is its path."""
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    wanted = [name for name in names if not any(part[0] == "." or part.lower() in _CLUTTER for part in name.parts)]
    for number, name in enumerate(wanted, 1):
        with open_bytes(folder / name) as stream:
            content = stream.read(MAX_RECORD_BYTES + 1)
        try:
            # One that was cut short will be refused for its size, and may end inside a character.
            errors = "replace" if len(content) > MAX_RECORD_BYTES else "strict"
            text = content.decode(encoding or encoding_of(content), errors)
        except UnicodeError as error:
            raise TriagemError(f"{name} is not text in a known encoding ({error}); name it with --encoding") from None
        # An archive from Windows can leave names that are not UTF-8.
        parts = [raw.decode(encoding_of(raw), "replace") for raw in (bytes(Path(part)) for part in name.parts)]
        yield number, {"id": "/".join(parts), "text": text, "label": parts[0] if parts[1:] else None}
