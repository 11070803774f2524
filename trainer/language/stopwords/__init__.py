"""A list for each language that can be trained. See CREDIT.md."""

from pathlib import Path
from typing import NamedTuple

from schemas.errors import TriagemError
from trainer.files.opening import encoding_of

_BUILT_IN = Path(__file__).parent


def _words(file: Path) -> list[str]:
    content = file.read_bytes()
    return content.decode(encoding_of(content), "replace").split()


class Stopwords(NamedTuple):
    """Negations are apart from the rest: "não gostei" is not "gostei"."""

    words: list[str]
    negations: list[str]


def stopword_lists(folder: Path | None = None) -> dict[str, Stopwords]:
    """By language. A list in `folder` adds or replaces one."""
    lists = {}
    for source in filter(None, [_BUILT_IN, folder]):
        files = [*source.glob("??.txt"), *source.glob("???.txt")]
        if not files:
            raise TriagemError(f"{source} has no list named after a language's code, such as es.txt")
        for file in files:
            listed = file.with_stem(f"{file.stem}-negations")
            negations = _words(listed) if listed.exists() else []
            lists[file.stem] = Stopwords([word for word in _words(file) if word not in negations], negations)
    return lists
