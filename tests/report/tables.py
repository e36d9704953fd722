"""Tables in the layouts that common tools save."""

import io

import numpy as np
import pandas as pd

ROWS = 400
RNG = np.random.default_rng(0)
CHANCE = 1 / (1 + np.exp(-RNG.normal(0, 2, ROWS)))
TRUTH = (RNG.random(ROWS) < CHANCE) * 1
AMOUNT = RNG.normal(100, 20, ROWS).round(2)
FORECAST = (AMOUNT + RNG.normal(0, 7, ROWS)).round(2)
AGE = RNG.integers(18, 80, ROWS)
MAIL = np.array(["ham", "spam"])

ANIMALS = np.array(["bird", "cat", "dog"])
ANIMAL = RNG.integers(3, size=ROWS)
ODDS = np.exp(RNG.normal(size=(ROWS, 3)) + 2 * np.eye(3)[ANIMAL])
SHARES = ODDS / ODDS.sum(axis=1, keepdims=True)

H2O_CLASSES = pd.DataFrame(
    {"predict": ANIMALS[SHARES.argmax(axis=1)], **dict(zip(ANIMALS, SHARES.T, strict=True)), "animal": ANIMALS[ANIMAL]}
)
H2O_BINARY = pd.DataFrame({"predict": (CHANCE > 0.4) * 1, "p0": 1 - CHANCE, "p1": CHANCE, "label": TRUTH})
TIDYMODELS = pd.DataFrame({".pred_ham": 1 - CHANCE, ".pred_spam": CHANCE, "type": MAIL[TRUTH]})
PYCARET = pd.DataFrame(
    {
        "Purchase": MAIL[TRUTH],
        "prediction_label": MAIL[(CHANCE >= 0.5) * 1],
        "prediction_score": np.maximum(CHANCE, 1 - CHANCE).round(4),
    }
)
SPARK = pd.DataFrame(
    {"label": TRUTH * 1.0, "probability": list(np.c_[1 - CHANCE, CHANCE]), "prediction": (CHANCE >= 0.5) * 1.0}
)
CHURN = pd.DataFrame(
    {
        "senior": RNG.integers(2, size=ROWS),
        "gender": RNG.choice(["f", "m"], ROWS),
        "plan": RNG.choice(["a", "b", "c"], ROWS),
        "churned": TRUTH,
        "probability": CHANCE,
    }
)
GERMAN = pd.DataFrame({"Nr": np.arange(1, ROWS + 1), "Istwert": AMOUNT, "Prognose": FORECAST})
DAYS = pd.Timestamp("2025-01-01") + pd.to_timedelta(RNG.integers(60 * 86_400, size=ROWS), "s")
WEAK_WHEN_OLD = pd.DataFrame(
    {
        "y_true": TRUTH == 1,
        "y_score": np.where(AGE >= 60, 1 - CHANCE, CHANCE),
        "age": AGE,
        "day": DAYS.strftime("%m/%d/%Y"),
        "ts": DAYS.astype("datetime64[s]").astype(int),
    }
)


def csv(table, **options):
    return pd.DataFrame(table).to_csv(**{"index": False, **options}).encode()


def workbook(**sheets):
    with pd.ExcelWriter(content := io.BytesIO()) as writer:
        for name, table in sheets.items():
            pd.DataFrame(table).to_excel(writer, sheet_name=name, index=False)
    return content.getvalue()
