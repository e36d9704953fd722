"""A column's name as words, whichever way a tool joins them, and the words that people use in such names."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from scoreline.core.columns import compose

Words: TypeAlias = tuple[str, ...]

HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
WORD = re.compile(r"(-?[0-9]+(?:\.[0-9]*[1-9])?)(?:\.0+)?|([^\W0-9_]+)")
LONGEST = 200
MISSING_LABELS = frozenset(["", "NA", "#N/A", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N"])
"""Missing among numbers and ratings."""


def words(name: str) -> Words:
    """`P(isSpam=1.0)` is p, is, spam and 1."""
    return _words(name[:LONGEST])


@lru_cache(4096)
def _words(name: str) -> Words:
    return tuple(number or word for number, word in WORD.findall(HUMP.sub(" ", name).casefold()))


def alike_but_for_case(values: Iterable[object]) -> list[str]:
    """The texts that differ from another only by letter case, white space, width or a final full stop."""
    texts = [value for value in values if isinstance(value, str)]
    folded = [" ".join(compose(text, "NFKC").split()).casefold().removesuffix(".") for text in texts]
    if len(set(folded)) == len(folded):
        return []
    counts = Counter(folded)
    return [text for key, text in sorted(zip(folded, texts, strict=True)) if counts[key] > 1]


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


PROBABILITY = vocabulary("p pr prob probs proba probas probability probabilities confidence wahrscheinlichkeit")
LOGIT = vocabulary("logit logits logprob decision")
SCORE = PROBABILITY | LOGIT | vocabulary("score scores conf")
PREDICTION = vocabulary(
    "pred preds predict predicted prediction predictions ypred yhat hat forecast estimate estimated fitted output "
    "guess prognose vorhersage prédiction prévision prevision predicción prediccion previsto previsão"
)
MODEL = vocabulary("model fold seed run v version epoch trial variant")
"""Before a number, these say that it counts models and is no class."""
