"""Long columns of text take shortcuts that their first rows suggest, and that the later ones may belie."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import accuracy_score

import scoreline
from tests.formats.support import scored

ROWS = 60_000
CHANCE = np.random.default_rng(0)
LETTERS = CHANCE.choice(list("YN0z"), ROWS).tolist()
RUNS = [f"item {number % 70}" for number in range(ROWS // 100) for _ in range(100)]
TEXTS = {
    "letters": LETTERS,
    "letters and gaps": [*LETTERS, "", "Y", ""],
    "a word that makes up for a gap": [*LETTERS, "", "no"],
    "a late accent": [*LETTERS, "é"],
    "only empty": [""] * ROWS,
    "runs": RUNS,
    "runs that end": [*RUNS, *CHANCE.permutation(RUNS)],
    "runs and nulls": [*RUNS, None, "item 0"],
}


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
@pytest.mark.parametrize("texts", TEXTS.values(), ids=TEXTS)
def test_each_row_keeps_its_text(texts, kind):
    numbers, rows = np.arange(len(texts)), defaultdict(list)
    for text, number in zip(texts[3:], numbers[3:].tolist(), strict=True):
        rows[text].append(number)
    table = pa.table({"key": pa.array(texts, kind), "x": numbers}).slice(3)
    reply = scoreline.evaluate("statistics", table, metrics=["mean"], group_by=["key"])
    means = {group.key["key"]: group.metrics["mean"].value for group in reply.groups}
    assert means == pytest.approx({text: np.mean(own) for text, own in rows.items()}, rel=1e-12)


@pytest.mark.parametrize("last", ["Y", "maybe"])
def test_a_csv_of_letters_is_scored_whatever_comes_late(last):
    truth, predicted = [*LETTERS, last], [*LETTERS[::-1], "maybe"]
    text = pd.DataFrame({"y_true": truth, "y_pred": predicted}).to_csv(index=False)
    assert scored("accuracy", f"{text},\n,")["value"] == accuracy_score(truth, predicted)
