"""Write the example file: made-up churn predictions of a new and an old model. The new one is weak in one region."""

import csv
from pathlib import Path

import numpy as np

ROWS = 1000
TARGET = Path(__file__).parent.parent / "app" / "scoreline" / "server" / "web" / "example.csv"
NOISE_BY_REGION = {"north": 0.5, "south": 0.6, "east": 0.5, "west": 2.0}
OLD_NOISE, RISK_MEAN, RISK_SPREAD = 1.8, -1.2, 2.2


def score(risk, noise, rng):
    """The model sees the risk through noise, and shrinks its estimate accordingly."""
    trust = RISK_SPREAD**2 / (RISK_SPREAD**2 + noise**2)
    estimate = RISK_MEAN + trust * (risk + noise * rng.standard_normal(ROWS) - RISK_MEAN)
    return np.clip(1 / (1 + np.exp(-estimate)), 0.0001, 0.9999).round(4)


def main():
    rng = np.random.default_rng(7)
    region = rng.choice(list(NOISE_BY_REGION), ROWS, p=[0.3, 0.27, 0.23, 0.2])
    risk = rng.normal(RISK_MEAN, RISK_SPREAD, ROWS)
    seconds = np.sort(rng.integers(0, 14 * 86_400, ROWS))
    columns = {
        "timestamp": np.datetime_as_string(np.datetime64("2026-03-02T00:00:00") + seconds, timezone="UTC"),
        "region": region,
        "y_true": (rng.random(ROWS) < 1 / (1 + np.exp(-risk))).astype(int),
        "y_score": score(risk, np.array([NOISE_BY_REGION[name] for name in region]), rng),
        "old_score": score(risk, OLD_NOISE, rng),
    }
    with TARGET.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])


if __name__ == "__main__":
    main()
