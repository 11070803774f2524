"""Galician words, which wordfreq lacks, guessed by respelling Portuguese and Spanish ones.

Without them, most Galician reads as Portuguese.
"""

import re

_ESH = "j|g(?=[eiéêí])", "x"
RESPELLINGS = {
    "pt": [
        (r"ções\b", "cións"),
        (r"ção\b", "ción"),
        (r"ões\b", "óns"),
        (r"(?<=[^\Wnsr])ão\b", "án"),
        (r"ão\b", "ón"),
        (r"([aáií])vel\b", r"\1ble"),
        (r"([aáií])veis\b", r"\1bles"),
        (r"ava(?=[ms]?\b)", "aba"),
        (r"aram\b", "aron"),
        (r"m(?=s?\b)", "n"),
        ("qu(?=[ao])", "c"),
        ("ss", "s"),
        ("lh", "ll"),
        ("nh", "ñ"),
        ("z(?=[eiéí])", "c"),
        ("ç", "z"),
        _ESH,
    ],
    "es": [_ESH, (r"dad\b", "dade"), (r"ones\b", "óns"), ("(?<![qg])ue", "o"), ("ie", "e")],
}


def respell(words: list[str], language: str) -> list[str]:
    text = "\n".join(words)
    for pattern, replacement in RESPELLINGS[language]:
        text = re.sub(pattern, replacement, text)
    return text.split("\n")
