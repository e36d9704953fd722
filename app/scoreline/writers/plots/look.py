"""How a picture looks: its colours, type and size, and how it prints labels and numbers."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from itertools import pairwise
from typing import Any, TypeAlias

from scoreline.core.names import vocabulary

Spec: TypeAlias = dict[str, Any]

FONT = "Liberation Sans, Arimo, Arial, Helvetica, sans-serif"
"""Text is measured in the first, and the others have its widths, so a layout holds wherever the SVG is shown."""


@dataclass(frozen=True)
class Theme:
    paper: str
    ink: str
    soft_ink: str
    faint: str
    grid: str
    colours: tuple[str, ...]
    """After Okabe and Ito, whose hues stay apart under the common kinds of colour blindness."""

    ramp: tuple[str, ...]
    """One hue, from near the paper to far from it."""


THEMES = {
    "light": Theme(
        paper="#ffffff",
        ink="#1b2430",
        soft_ink="#586474",
        faint="#b9c1cb",
        grid="#e9ecf0",
        colours=("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
        ramp=("#f3f7fb", "#7db4dc", "#08457e"),
    ),
    "dark": Theme(
        paper="#181e26",
        ink="#e7ebf0",
        soft_ink="#a2adbb",
        faint="#556171",
        grid="#28313c",
        colours=("#56b4e9", "#e69f00", "#14b789", "#d98cb8", "#f0e442", "#e8671a"),
        ramp=("#1e2732", "#2b6a9b", "#b5dcf7"),
    ),
}


@dataclass(frozen=True)
class Look:
    """What the caller chose. None leaves it to the plot."""

    theme: Theme
    title: str | None = None
    width: int | None = None
    height: int | None = None
    wrap: int | None = None

    def size(self, width: int, height: int) -> Spec:
        """A width sent alone keeps the plot's own proportions."""
        return {"width": self.width or width, "height": self.height or round(height * (self.width or width) / width)}


def config(theme: Theme) -> Spec:
    return {
        "font": FONT,
        "view": {"stroke": None},
        # The picture has one description. One for each of thousands of marks helps nobody.
        "mark": {"aria": False},
        "concat": {"spacing": 28},
        "title": {
            "anchor": "start",
            "color": theme.ink,
            "fontSize": 15,
            "offset": 14,
            "subtitleColor": theme.soft_ink,
            "subtitleFontSize": 12,
            "subtitleLineHeight": 16,
            "subtitlePadding": 6,
        },
        "axis": {
            "domain": False,
            "ticks": False,
            "gridColor": theme.grid,
            "labelColor": theme.soft_ink,
            "labelFontSize": 12,
            "labelLimit": 0,
            "labelPadding": 7,
            "titleColor": theme.ink,
            "titleFontSize": 12,
            "titleFontWeight": "normal",
            "titlePadding": 9,
        },
        "axisQuantitative": {"tickCount": 5, "labelFlush": False, "labelSeparation": 6},
        "legend": {
            "labelColor": theme.ink,
            "labelFontSize": 12,
            "labelLimit": 0,
            "columnPadding": 16,
            "rowPadding": 3,
            "offset": 14,
            "symbolLimit": 0,
        },
    }


def quantity(field: str, title: str | None = None, **axis: object) -> Spec:
    """The encoding of numbers along an axis."""
    return {"field": field, "type": "quantitative", "axis": {"title": title, **axis}}


def band(field: str, names: Iterable[str], title: str | None = None, **axis: object) -> Spec:
    """The encoding of names along an axis, in their order."""
    return {"field": field, "scale": {"domain": list(names)}, "axis": {"title": title, **axis}}


HIDDEN = frozenset({"Cc", "Cf", "Cs", "Cn"})
JOINERS = "\u200c\u200d"
"""They print nothing, but Persian, Indic scripts and emoji are spelled with them."""

ACRONYMS = vocabulary(
    "ami ari auc auprc auroc crps cv dcg det ece fdr fnr fpr gauc ibs ks mae map mape mase mcc mce mrr mse ndcg nmi "
    "npv ppv psi rmse rmsse roc rps smape tnr tpr wape wis"
)
LETTER_PIXELS = 6.4
RANGE = re.compile(r"[(\[](\S+), (\S+)\)")
SHORT_DIGITS = 6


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
    kept = (most - 1) * len(text) // span(text)
    head = kept * 3 // 5
    return f"{text[:head]}…{text[head - kept :]}"


def distinct(texts: Iterable[str]) -> list[str]:
    """Numbers the repeats, which a scale would otherwise merge."""
    seen: dict[str, None] = {}
    for text in texts:
        unique = text
        repeat = 1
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


def rounded_ranges(keys: Iterable[object]) -> dict[object, str]:
    """The keys of one column's ranges, with long edges cut to the digits that keep them well apart."""
    ranges = [match for key in keys if isinstance(key, str) and (match := RANGE.fullmatch(key))]
    edges = sorted({edge for match in ranges for edge in match.groups() if "inf" not in edge}, key=float)
    gaps = [math.inf, *(float(high) - float(low) for low, high in pairwise(edges)), math.inf]
    short = {}
    for edge, gap in zip(edges, map(min, pairwise(gaps)), strict=False):
        if len((exact := Decimal(edge)).as_tuple().digits) > SHORT_DIGITS and not float(edge).is_integer():
            place = min(exact.adjusted() - 2, math.floor(math.log10(gap)) - 1 if gap < math.inf else 0, 0)
            # Downwards, since the edge is the first value of its range.
            short[edge] = f"{float(exact.quantize(Decimal(10) ** place, ROUND_FLOOR))!r}".removesuffix(".0")
    return {each[0]: f"{each[0][0]}{short.get(each[1], each[1])}, {short.get(each[2], each[2])})" for each in ranges}


def heading(name: str) -> str:
    """A metric's name as words."""
    words = label(name, 60).replace("bradley_terry", "Bradley-Terry").replace("@", " at ").replace("_", " ").split()
    text = " ".join(word.upper() if word in ACRONYMS else word for word in words)
    return text[:1].upper() + text[1:]
