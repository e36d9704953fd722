"""Labels and numbers as a picture prints them."""

import math
import unicodedata
from collections.abc import Iterable

HIDDEN = frozenset({"Cc", "Cf", "Cs", "Cn"})
JOINERS = "\u200c\u200d"
"""They print nothing, but Persian, Indic scripts and emoji are spelled with them."""

ACRONYMS = {
    "roc": "ROC",
    "auc": "AUC",
    "dcg": "DCG",
    "ndcg": "NDCG",
    "mrr": "MRR",
    "map": "MAP",
    "rmse": "RMSE",
    "psi": "PSI",
    "ks": "KS",
}
LETTER_PIXELS = 6.4


def printable(text: str) -> str:
    """Control characters are not allowed in XML, and direction overrides would reorder the text around them."""
    kept = (
        " " if letter.isspace() else letter if letter in JOINERS or unicodedata.category(letter) not in HIDDEN else "�"
        for letter in text
    )
    return "".join(kept)


def span(text: str) -> int:
    """Its width in narrow letters."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


class Phrase(str):
    """A label of several parts, which gets more room."""


def label(value: object, most: int = 32) -> str:
    """A class, key or name. A long one loses its middle, since names often differ only at their ends."""
    most = 3 * most if isinstance(value, Phrase) else most
    text = "(missing)" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    text = printable(text if len(text) <= 2 * most else text[:most] + text[-most:]).strip() or "(blank)"
    if span(text) <= most:
        return text
    head, tail = text[: len(text) * 3 // 5], text[len(text) * 3 // 5 :]
    while span(head + tail) >= most:
        head, tail = (head[:-1], tail) if 2 * span(head) > 3 * span(tail) else (head, tail[1:])
    return f"{head}…{tail}"


def distinct(texts: Iterable[str]) -> list[str]:
    """Numbers the repeats, which a scale would otherwise merge."""
    seen: dict[str, None] = {}
    for text in texts:
        unique, repeat = text, 1
        while unique in seen:
            repeat += 1
            unique = f"{text} ({repeat})"
        seen[unique] = None
    return list(seen)


def figure(value: float) -> str:
    if not math.isfinite(value):
        return "undefined"
    size = abs(value)
    text = (
        f"{value:.3f}" if size == 0 or 0.01 <= size < 10 else f"{value:,.0f}" if 1e3 <= size < 1e9 else f"{value:.3g}"
    )
    return text.replace("-", "\N{MINUS SIGN}")


def heading(name: str) -> str:
    """A metric's name as words."""
    text = " ".join(ACRONYMS.get(word, word) for word in label(name, 60).replace("@", " at ").replace("_", " ").split())
    return text[:1].upper() + text[1:]
