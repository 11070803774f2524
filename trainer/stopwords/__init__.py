"""A list for each language that can be trained. See CREDIT.md."""

from pathlib import Path

from schemas.errors import TriagemError
from trainer.files.opening import encoding_of

_BUILT_IN = Path(__file__).parent


def _words(file: Path) -> list[str]:
    content = file.read_bytes()
    return content.decode(encoding_of(content), "replace").split()


def stopword_lists(folder: Path | None = None) -> dict[str, list[str]]:
    """By language, without the negations: "não gostei" is not "gostei". A list in `folder` adds or replaces one."""
    lists = {}
    for source in filter(None, [_BUILT_IN, folder]):
        files = [*source.glob("??.txt"), *source.glob("???.txt")]
        if not files:
            raise TriagemError(f"{source} has no list named after a language's code, such as es.txt")
        for file in files:
            negations = file.with_stem(f"{file.stem}-negations")
            kept = _words(negations) if negations.exists() else []
            lists[file.stem] = [word for word in _words(file) if word not in kept]
    return lists
