"""A list for each language that can be trained. See CREDIT.md."""

from importlib import resources

_FOLDER = resources.files(__name__)


def trainable_languages() -> list[str]:
    return sorted(file.name[:-4] for file in _FOLDER.iterdir() if file.name.endswith(".txt") and "-" not in file.name)


def stopwords(language: str) -> list[str]:
    """NLTK's list without its negations: "não gostei" is not "gostei"."""
    negations = _FOLDER / f"{language}-negations.txt"
    kept = negations.read_text("utf-8").split() if negations.is_file() else []
    return [word for word in (_FOLDER / f"{language}.txt").read_text("utf-8").split() if word not in kept]
