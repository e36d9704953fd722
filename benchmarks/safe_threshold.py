"""python -m benchmarks.safe_threshold. It fails if `safe_threshold` breaks its floor more than 6% of the time.

A threshold is chosen on a sample of a real table, and then applied to the whole table. The floor is the whole table's
own figure at the threshold that finds `FOUND` of its positives, so that it can be met and is easily missed.
"""

import argparse
import sys

import numpy as np

from benchmarks import populations
from benchmarks.trials import ask, generator_for, table

MOST_BROKEN = 0.06
FOUND = {"precision": 0.5, "recall": 0.8}
ROWS = 500, 5000
DAYS = 30
TABLES = [name for name, each in populations.POPULATIONS.items() if each.task == "classification"]


def rates(data, threshold):
    chosen = data["y_score"].to_numpy() >= threshold
    truth = data["y_true"].to_numpy()
    return {"precision": truth[chosen].mean(), "recall": chosen[truth == 1].mean()}


def samples(data, rows, generator):
    """Columns to send: of so many independent rows, or with none, of whole days."""
    days = None if rows else list(data.groupby("date").indices.values())
    while True:
        if rows:
            sample = data.iloc[generator.integers(len(data), size=rows)]
        else:
            sample = data.iloc[np.concatenate([days[each] for each in generator.choice(len(days), DAYS, False)])]
        yield sample[["y_true", "y_score"] + ["date"] * (not rows)]


def trial_rows(name, floored, rows, trials):
    data = populations.load(name)
    floor = rates(data, data["y_score"][data["y_true"] == 1].quantile(1 - FOUND[floored]))[floored]
    (other,) = FOUND.keys() - {floored}
    fields = {"maximize": other, "at_least": {floored: floor}}
    drawn = samples(data, rows, generator_for(name, floored, rows))
    tables = [ask("metric", "best_threshold", {"data": next(drawn), **fields})["table"] for _ in range(trials)]
    plain, safe = (
        [rates(data, cut) for each in tables for cut in each[column] if cut is not None]
        for column in ("threshold", "safe_threshold")
    )
    broken = [sum(each[floored] < floor for each in found) / trials for found in (plain, safe)]
    gained = [f"{np.mean([each[other] for each in found]):.2f}" if found else "-" for found in (plain, safe)]
    shares = (f"{each:.1%}" for each in (*broken, len(safe) / trials))
    return broken[1], [name, f"{floored} {floor:.2f}", f"{rows:,}" if rows else f"{DAYS} days", *shares, *gained]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    trials = parser.parse_args().trials
    cases = [(name, floored, rows) for name in TABLES for floored in FOUND for rows in ROWS]
    cases += [("late_flights", floored, 0) for floored in FOUND]
    found = [trial_rows(*case, trials) for case in cases]
    headings = ["Table", "Floor", "Rows", "Best breaks it", "Safe breaks it", "Safe exists", "Best gains", "Safe gains"]
    print(table(headings, [row for _, row in found], left=2))
    if missed := [" ".join(row[:3]) for broken, row in found if broken > MOST_BROKEN]:
        sys.exit(f"Broken more than {MOST_BROKEN:.0%} of the time: {', '.join(missed)}")


if __name__ == "__main__":
    main()
