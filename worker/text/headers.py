"""`Name: value` lines, which a model does not read when they gave its training labels away."""

import re
from collections.abc import Iterable, Sequence


def without_headers(texts: Iterable[str], names: Sequence[str]) -> list[str]:
    if not names:
        return list(texts)
    # A line break in the pattern is found several times quicker than `^`.
    lines = re.compile(rf"\n(?i:{'|'.join(map(re.escape, names))})[ \t]*:[^\n]*")
    return [lines.sub("", "\n" + text.removeprefix("\ufeff")) for text in texts]
