"""python -m benchmarks.real_tables [--held-out] [--write]. Intervals and tests on samples of real tables.

It fails if a rule on the bound passes too often, if too many intervals are open or absurd, or if light tails cost
too much width.
"""

import argparse

import numpy as np
from scipy import stats

from benchmarks import populations
from benchmarks.coverage.simulation import ends
from benchmarks.trials import ask, exit_unless_known, generator_for, replies, table, write_section

PAGE = "coverage.md"
MOST_FALSE_PASSES = {600: 0.15, 5000: 0.07}
"""By the number of rows."""

MOST_USELESS = 0.05
ABSURD_WIDTH = 20
"""Times the range that holds 95% of the samples' values."""

MOST_LIGHT_WIDTH = 1.1
KNOWN_FAILURES = {"f1 (bad_loans, 600)", "f1 (bad_loans, 5,000)"}
"""The trees predict almost no positive there, so the values do not vary and any width is too great."""

METRICS = {"regression": ["mae", "rmse", "r2"], "classification": ["f1", "roc_auc", "average_precision", "log_loss"]}
LOSSES = {"mae", "rmse", "log_loss"}
HEADINGS = ["Table", "Metric", "Rows", "Covers", "False pass", "Useless", "Width", "Pair covers", "Pair width", "Power"]


def measured(name, rows, trials):
    """For each metric, the figures of the trees' interval and of their difference from the linear model."""
    task = populations.POPULATIONS[name].task
    data = populations.load(name)
    field, other = ("y_pred", "other_pred") if task == "regression" else ("y_score", "other_score")
    truth, first, second = data[["y_true", field, other]].to_numpy().T
    truth = truth.astype(data["y_true"].dtype)
    generator = generator_for(name, rows)

    def request(places):
        return {"y_true": truth[places], "models": [{field: first[places]}, {field: second[places]}]}

    def draw():
        return request(generator.integers(len(data), size=rows))

    whole = ask("compare", task, {**request(slice(None)), "metrics": METRICS[task]})
    samples = list(replies("compare", task, draw, rows, trials, metrics=METRICS[task], interval=True))
    for place, metric in enumerate(METRICS[task]):
        results = [sample["models"][0]["metrics"][metric] for sample in samples]
        value = whole["models"][0]["metrics"][metric]["value"]
        own = np.array([(each["value"], *ends(each["interval"])) for each in results], float).T
        differences = [sample["differences"][place] for sample in samples]
        difference = whole["differences"][place]["difference"]
        pair = np.array([(each["difference"], *ends(each)) for each in differences], float).T
        figures = _figures(*own, value)
        figures["false pass"] = np.mean(own[2] < value if metric in LOSSES else own[1] > value)
        figures["power"] = np.mean(pair[1] > 0 if difference > 0 else pair[2] < 0)
        yield metric, figures, _figures(*pair, difference)


def _figures(values, low, high, truth):
    width = (high - low) / np.ptp(np.nanquantile(values, [0.025, 0.975]))
    is_useful = width < ABSURD_WIDTH
    covers = np.mean(is_useful & (low <= truth) & (truth <= high))
    return {"covers": covers, "useless": np.mean(~is_useful), "width": np.nanmedian(width)}


def light_tails(trials, rows=300):
    """For normal errors, the median width of each interval over that of Student's."""
    errors = generator_for("light tails").normal(size=(trials, rows))
    each = iter(errors)
    samples = list(
        replies(
            "evaluate",
            "regression",
            lambda: {"y_true": next(each), "y_pred": np.zeros(rows)},
            rows,
            trials,
            metrics=["mae", "mse"],
            interval=True,
        )
    )
    for metric, losses in {"mae": np.abs(errors), "mse": errors**2}.items():
        low, high = np.transpose([ends(sample["metrics"][metric]["interval"]) for sample in samples])
        yield metric, np.median((high - low) / (2 * stats.t.ppf(0.975, rows - 1) * stats.sem(losses, axis=1)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--held-out", action="store_true", help="use the half that no method was developed on")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", default="", help="use only the tables with this in their name or task")
    choice.add_argument("--write", action="store_true", help=f"put the table in docs/evidence/{PAGE}")
    arguments = parser.parse_args()

    half = populations.HELD_OUT if arguments.held_out else populations.WORKING
    lines = []
    failures = []
    for name in (name for name, each in half.items() if arguments.only in f"{name} {each.task}"):
        for rows, most_false_passes in MOST_FALSE_PASSES.items():
            for metric, own, pair in measured(name, rows, arguments.trials):
                shares = [f"{100 * own[figure]:.1f}" for figure in ("covers", "false pass", "useless")]
                of_pair = [f"{100 * pair['covers']:.1f}", f"{pair['width']:.2f}", f"{100 * own['power']:.0f}"]
                lines.append(
                    [name.replace("_", " "), f"`{metric}`", f"{rows:,}", *shares, f"{own['width']:.2f}", *of_pair]
                )
                print(*lines[-1], sep=" | ", flush=True)
                if own["false pass"] > most_false_passes or own["useless"] > MOST_USELESS:
                    failures.append(f"{metric} ({name}, {rows:,})")
    for metric, width in light_tails(arguments.trials):
        print(f"On normal errors, the interval of {metric} is {width:.3f} times as wide as Student's.")
        if width > MOST_LIGHT_WIDTH:
            failures.append(f"{metric} (light tails)")
    if arguments.write:
        text = f"Rates are percentages of {arguments.trials:,} samples.\n\n{table(HEADINGS, lines, left=2)}"
        write_section(PAGE, f"Real tables: the {'held-out' if arguments.held_out else 'working'} half", text)
    exit_unless_known("Past a target", failures, KNOWN_FAILURES)


if __name__ == "__main__":
    main()
