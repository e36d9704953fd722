"""python -m benchmarks.rows_needed. It fails unless `rows_needed` rows settle a question 70 to 90% of the time.

A pilot sample from a real table stands for the population, so that the true figure is the observed one. Samples of
the size that it asks for are then drawn from it.
"""

import argparse
import sys

import numpy as np

from benchmarks import populations
from benchmarks.trials import ask, generator_for, table

SETTLED = 0.7, 0.9
PILOT_ROWS = 400
MOST_ROWS = 8000
"""Pilots that ask for more are passed over, to keep the simulation short."""

QUESTIONS = [
    ("check", "uninsured", "accuracy"),
    ("check", "churn", "roc_auc"),
    ("check", "food_shares", "mae"),
    ("check", "diamond_prices", "rmse"),
    ("compare", "bad_credit", "accuracy"),
    ("compare", "uninsured", "roc_auc"),
    ("compare", "bad_credit", "log_loss"),
    ("compare", "doctor_visits", "mae"),
]


def settled(verb, name, metric, pilots, trials):
    """The share of samples that settle the question, over the pilots that leave it open."""
    task = populations.POPULATIONS[name].task
    data = populations.load(name)
    field, other = ("y_pred", "other_pred") if task == "regression" else ("y_score", "other_score")
    columns = {each: data[each].to_numpy() for each in ("y_true", field, other)}
    generator = generator_for(verb, name, metric)
    bound = None

    def answers(rows, samples=1):
        fields = {"y_true": columns["y_true"][rows], "group_by": {"trial": np.arange(len(rows)) % samples}}
        if verb == "check":
            rules = [{"metric": metric, "max" if task == "regression" else "min": bound}]
            return ask(verb, task, {**fields, field: columns[field][rows], "rules": rules})["rules"][0]["groups"]
        models = [{field: columns[each][rows]} for each in (field, other)]
        groups = ask(verb, task, {**fields, "models": models, "metrics": [metric]})["groups"]
        return [group["differences"][0] for group in groups]

    outcomes = []
    while len(outcomes) < pilots * trials:
        pilot = generator.integers(len(data), size=PILOT_ROWS)
        if verb == "check":
            # Somewhere between the value and the end of its interval.
            bound = 0.5
            (first,) = answers(pilot)
            end = first["high" if task == "regression" else "low"]
            bound = first["value"] + generator.uniform(0.3, 1) * (end - first["value"])
        if (needed := answers(pilot)[0]["rows_needed"]) and needed <= MOST_ROWS:
            samples = answers(generator.choice(pilot, needed * trials), trials)
            outcomes += [each["outcome"] == "pass" if verb == "check" else each["p_value"] <= 0.05 for each in samples]
    return np.mean(outcomes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pilots", type=int, default=20)
    parser.add_argument("--trials", type=int, default=25, help="for each pilot")
    arguments = parser.parse_args()
    shares = {question: settled(*question, arguments.pilots, arguments.trials) for question in QUESTIONS}
    print(
        table(["Verb", "Table", "Metric", "Settled"], [[*key, f"{each:.0%}"] for key, each in shares.items()], left=3)
    )
    if missed := [" ".join(key) for key, each in shares.items() if not SETTLED[0] <= each <= SETTLED[1]]:
        sys.exit(f"Outside {SETTLED[0]:.0%} to {SETTLED[1]:.0%}: {', '.join(missed)}")


if __name__ == "__main__":
    main()
