"""The text pass in plain Python, on strings. Property tests hold the compiled pass to it."""

import math
import re
import unicodedata
from collections import Counter
from html.entities import html5
from itertools import pairwise

MASK = 2**64 - 1
BLANK = r"[\x00- ]"
NAME = r"[a-z][a-z0-9]*+(?:[-:][a-z0-9]*+)*+"
TAG_REST = rf"(?:[\x00- /]*|{BLANK}[^<>]*=[^<>]*)>"
BBCODE = "b|i|u|s|url|img|quote|code|color|size|font|center|left|right|list|spoiler|email|youtube|table|tr|td"
SKIPPED = "script|style|svg|template|noscript|nav|aside|footer|button|select|time"
MARKUP = re.compile(
    rf"""<!--(?:(?!<!--).)*?-->
       | <({SKIPPED}){TAG_REST}(?:(?!<\1(?![a-z0-9])).)*?(?=</\1(?![a-z0-9]))
       | </?{NAME}{TAG_REST}
       | <[!?][a-z][^<>]*>
       | \[/?(?:{BBCODE})(?:=[^\[\]]*)?\]""",
    re.ASCII | re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
ENTITY = re.compile(r"&(?:#([0-9]{1,8})|#x([0-9a-f]{1,8})|([a-z0-9]+));", re.ASCII | re.IGNORECASE)
NAMED = {name[:-1].lower(): text for name, text in sorted(html5.items()) if name.endswith(";") and len(text) == 1}
LINK_REST = re.compile(r'[^\x00- <>"\[\])]*')
EMOTICONS = {"🙂": r"[:;][-']?(?:\)|D(?![A-Za-z0-9]))", "🙁": r"[:;][-']?\(", "❤": r"<3(?![A-Za-z0-9])"}
EMOTICONS = {emoji: re.compile(pattern) for emoji, pattern in EMOTICONS.items()}
SYMBOL = re.compile("[!?\u2600-\u27bf\U0001f300-\U0001faff]")
LETTERS = {"Lu", "Ll", "Lt", "Lo", "Nd"}


def next_character(text, position):
    """Markup reads as a space, and an entity as the character that it stands for."""
    if markup := MARKUP.match(text, position):
        return " ", markup.end()
    if entity := ENTITY.match(text, position):
        decimal, hexadecimal, name = entity.groups()
        code_point = ord(NAMED.get(name.lower(), "\0")) if name else int(decimal) if decimal else int(hexadecimal, 16)
        if code_point:
            return chr(min(code_point, 0x10FFFF)), entity.end()
    if text[position] in ":;<":
        return next((emoji for emoji, pattern in EMOTICONS.items() if pattern.match(text, position)), " "), position + 1
    return text[position], position + 1


def words(text):
    found, word, position = [], "", 0
    while position < len(text):
        scheme = word in ("http", "https", "ftp") and text.startswith("://", position)
        if scheme or (word == "www" and text[position] == "."):
            word, position = "", LINK_REST.match(text, position).end()
            continue
        character, position = next_character(text, position)
        category = unicodedata.category(character) if ord(character) < 0x20000 else "Cn"
        if category in LETTERS:
            decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
            letters = "".join(part for part in decomposed if unicodedata.category(part) in LETTERS)
            if re.match("[\u3040-\u30ff\u3400-\u9fff]", letters):
                found += [word, letters]
                word = ""
            else:
                word += letters
        elif category not in ("Mn", "Mc", "Me", "Cf"):
            found += [word, character * (character in "!?" or (category == "So" and bool(SYMBOL.match(character))))]
            word = ""
    return [word for word in [*found, word] if word]


def word_hash(word):
    if SYMBOL.match(word):
        return ord(word)
    total = 0
    for letter in word:
        value = ord(letter) * 0x9E3779B97F4A7C15 & MASK
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & MASK
        value = (value ^ value >> 27) * 0x94D049BB133111EB & MASK
        value ^= value >> 31
        total = (total * 5 + (value >> 24 << 24 if letter in "0123456789" else value)) & MASK
    return total


def term_hash(term):
    if isinstance(term, str):
        return word_hash(term)
    mixed = word_hash(term[0]) * 0x9FB21C651E98DF25 & MASK
    return ((mixed << 32 | mixed >> 32) + word_hash(term[1])) & MASK


def terms(text, stopwords, ngrams, symbols=False, stems=None):
    dropped = set(words(" ".join(stopwords)))
    kept = [word for word in words(text) if word not in dropped and (symbols or not SYMBOL.match(word))]
    kept = [(stems or {}).get(word, word) for word in kept]
    return kept + list(pairwise(kept)) if ngrams == 2 else kept


def probabilities(terms, idf, weights, bias):
    """`idf` and `weights` are dicts by term."""
    vector = {term: (1 + math.log(count)) * idf[term] for term, count in Counter(terms).items() if term in idf}
    length = math.hypot(*vector.values())
    margins = [
        label_bias + sum(value / length * weights[term][label] for term, value in vector.items())
        for label, label_bias in enumerate(bias)
    ]
    return [math.exp(margin) / sum(map(math.exp, margins)) for margin in margins]


def language(text, evidence, unknown, priors, codes):
    """Each row has steps for each of `codes`, and then for none of them. Returns the code and the confidence."""

    def weigh(sample):
        counted = [word for word in sample if not re.fullmatch("[0-9]+", word) and not SYMBOL.match(word)]
        rows = [priors, *(evidence.get(word, unknown) for word in counted)]
        return list(map(sum, zip(*rows, strict=True))), len(counted), sum(max(row[:-1]) for row in rows)

    found = words(text)
    stride = max(len(found) // 16, 1)
    while True:
        totals, count, best_mix = weigh(found[::stride])
        best, (second, first) = totals.index(max(totals)), sorted(totals)[-2:]
        if stride == 1 or (first - second >= 14 * 8 and best_mix - first <= 10 * count and best < len(codes)):
            break
        stride = max(stride // 4, 1)
    if not count or best == len(codes):
        return "und", 0
    native_share = max(1 - max((best_mix - first) / 8 / count - 1, 0) / 6, 0)
    confidence = native_share / sum(math.exp((total - first) / 8 / max(count / 6, 1)) for total in totals)
    return ("und", 0) if confidence < 0.5 and count < 6 and not priors[best] else (codes[best], confidence)
