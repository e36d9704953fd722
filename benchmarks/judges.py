"""python -m benchmarks.judges [--write]. Simulates the corrected mean and the ratings, and fails on a missed target."""

import argparse
from functools import cache, partial

import numpy as np
from scipy.special import expit

from benchmarks.populations import HELD_OUT, load
from benchmarks.trials import POPULATION_ROWS, ask, exit_unless_known, generator_for, replies, table, write_section
from scoreline.core.errors import Invalid

ROWS = 5000
FLOOR = 0.92
MOST_WIDTH = 0.8
MOST_FLATTERED = 0.05
REAL_TABLES = [*(name for name, each in HELD_OUT.items() if each.task == "classification"), "food_shares"]
KNOWN_FAILURES = set()


def passes(generator, rows, rate, lenient, harsh):
    """The judge passes a share of the failures, and fails a share of the passes."""
    truth = generator.random(rows) < rate
    return 1.0 * (truth ^ (generator.random(rows) < np.where(truth, harsh, lenient))), 1.0 * truth


def grades(generator, rows, centre, noise):
    quality = generator.normal(centre, 1, rows)
    return (quality + generator.normal(0.4, noise, rows)).round().clip(1, 5), quality.round().clip(1, 5)


def by_prompt(generator, rows):
    """Five samples a prompt, which the judge misreads together."""
    judged, truth = (each.repeat(5) for each in passes(generator, rows // 5, 0.7, 0.15, 0.02))
    own_judged, own_truth = passes(generator, rows, 0.7, 0.15, 0.02)
    is_own = generator.random(rows) < 0.4
    return np.where(is_own, own_judged, judged), np.where(is_own, own_truth, truth)


def sample(generator, scores, labels, design=None):
    """`design` is unit, or how many times as often the rows that the judge failed are chosen."""
    judged, truth = scores(generator, ROWS)
    fields = {"x": judged}
    is_chosen = generator.permutation(ROWS) < labels
    if design == "unit":
        fields["unit"] = np.arange(ROWS) // 5
        is_chosen = fields["unit"] < labels // 5
    elif design:
        odds = np.where(judged == 0, design, 1)
        fields["gold_probability"] = np.minimum(labels * odds / odds.sum(), 1)
        is_chosen = generator.random(ROWS) < fields["gold_probability"]
    return {**fields, "gold": np.where(is_chosen, truth, np.nan)}


def trusted_alone(fields):
    kept = ~np.isnan(fields["gold"])
    alone = {"x": fields["gold"][kept]} | ({"unit": fields["unit"][kept]} if "unit" in fields else {})
    return alone | ({"sample_weight": 1 / fields["gold_probability"][kept]} if "gold_probability" in fields else {})


def ends_of(intervals):
    return np.array([(each["low"], each["high"]) if each else (None, None) for each in intervals], float).T


@cache
def _table(name):
    return load(name).filter(["y_true", "y_pred", "y_score"])


def real(generator, rows, name):
    """A model's predictions stand for the judge."""
    drawn = _table(name).sample(rows, replace=True, random_state=generator)
    return drawn.get("y_score", drawn["y_pred"]).to_numpy(float), drawn["y_true"].to_numpy(float)


JUDGES = {"good": (0.1, 0.01), "fair": (0.3, 0.05), "useless": (0.8, 0.2)}
MEANS = [
    *(
        (f"{judge} judge, pass rate {rate}", partial(passes, rate=rate, lenient=lenient, harsh=harsh), None)
        for judge, (lenient, harsh) in JUDGES.items()
        for rate in (0.5, 0.8, 0.9, 0.97)
    ),
    ("grades from 1 to 5", partial(grades, centre=3.3, noise=0.4), None),
    ("grades, mostly 5", partial(grades, centre=5, noise=0.4), None),
    ("whole prompts chosen", by_prompt, "unit"),
    ("failures chosen more often", partial(passes, rate=0.8, lenient=0.1, harsh=0.01), 4),
    ("failures chosen 20 times as often", partial(passes, rate=0.85, lenient=0.25, harsh=0.01), 20),
    *((f"the real table {name}", partial(real, name=name), None) for name in REAL_TABLES),
]


def corrected_means(trials, failures):
    rows = []
    for title, scores, design in MEANS:
        generator = generator_for(title)
        truth = scores(generator, 10 * POPULATION_ROWS)[1].mean()
        rows.append([title])
        for labels in (50, 200, 1000):
            corrected, alone = [], []
            for _ in range(trials):
                fields = sample(generator, scores, labels, design)
                corrected.append(_interval(fields))
                alone.append(_interval(trusted_alone(fields)))
            low, high = ends_of(corrected)
            held = np.mean((low <= truth) & (truth <= high))
            width = np.nanmean(high - low) / np.nanmean(np.diff(ends_of(alone), axis=0))
            rows[-1].append(f"{100 * held:.1f} ({width:.2f})")
            failures += [f"coverage of {title} with {labels}"] * int(held < FLOOR)
            failures += [f"width of {title} with {labels}"] * int("good" in title and width > MOST_WIDTH)
        print(*rows[-1], sep=" | ", flush=True)
    return table(["Scores", "50 trusted", "200 trusted", "1,000 trusted"], rows)


def _interval(fields):
    """A refusal counts as a miss."""
    try:
        return ask("metric", "mean", {**fields, "interval": True})["interval"]
    except Invalid:
        return None


def flattered_wins(trials, failures):
    """The judge passes most failures of the model that is truly third of four."""
    generator = generator_for("flattered")
    first = {"corrected": 0, "uncorrected": 0}
    for _ in range(trials):
        models = [
            sample(generator, partial(passes, rate=rate, lenient=lenient, harsh=0.03), 200)
            for rate, lenient in ((0.72, 0.1), (0.68, 0.1), (0.64, 0.6), (0.6, 0.1))
        ]
        means = [ask("metric", "mean", fields) for fields in models]
        first["corrected"] += np.argmax([each["value"] for each in means]) == 2
        first["uncorrected"] += np.argmax([each["uncorrected"] for each in means]) == 2
    failures += ["the flattered model"] * int(first["corrected"] > MOST_FLATTERED * trials)
    return (
        "Of four models that pass 72%, 68%, 64% and 60% of the time, the judge flatters the third. It comes first in "
        f"{first['uncorrected'] / trials:.1%} of the samples by the judge, and in {first['corrected'] / trials:.1%} "
        "with 200 trusted scores."
    )


def verdicts(trials, failures):
    """Two models on the same prompts, of which the judge flatters the second."""
    generator = generator_for("verdicts")

    def share(rate, labels):
        found = 0
        for _ in range(trials):
            models = [
                sample(generator, partial(passes, rate=each, lenient=lenient, harsh=0.03), labels)
                for each, lenient in ((0.8, 0.1), (rate, 0.6))
            ]
            found += ask("compare", "statistics", {"models": models})["differences"][0]["verdict"] != "inconclusive"
        return found / trials

    few, many, power = share(0.8, 50), share(0.8, 200), share(0.7, 200)
    failures += ["false verdicts"] * (max(few, many) > 1 - FLOOR)
    return (
        f"Between two equal models, one of them flattered, `compare` gives a verdict in {few:.1%} of the samples with "
        f"50 trusted scores each, and {many:.1%} with 200. With 200 it finds a gap of 10 points in {power:.0%}."
    )


def battles(generator, rows, models, spread, voters=0):
    """A fifth are ties or toss-ups. Voters have tastes of their own, and some vote far more than others."""
    first = generator.integers(0, models, rows)
    second = (first + generator.integers(1, models, rows)) % models
    lead = spread * (first - second) / models
    fields = {"model_a": first, "model_b": second}
    if voters:
        activity = generator.lognormal(0, 0.7, voters)
        unit = fields["unit"] = generator.choice(voters, rows, p=activity / activity.sum())
        tastes = generator.normal(0, 0.7, (voters, models))
        lead += tastes[unit, first] - tastes[unit, second]
    winner = np.where(generator.random(rows) < expit(lead), "model_a", "model_b")
    return {**fields, "winner": np.where(generator.random(rows) < 0.2, "tie", winner)}


ARENAS = [
    ("4 models, 60 battles", 60, 4, 1.5, 0),
    ("8 models, 400 battles", 400, 8, 2, 0),
    ("30 models, 3,000 battles", 3000, 30, 4, 0),
    ("8 models, 2,000 battles, 40 voters", 2000, 8, 2, 40),
]


def ratings(trials, failures):
    rows = []
    for title, size, models, spread, voters in ARENAS:
        generator = generator_for(title)
        many = 5 * POPULATION_ROWS
        truths = ask("evaluate", "preference", battles(generator, many, models, spread, voters and many // 10))
        draw = partial(battles, generator, size, models, spread, voters)
        found = [each["metrics"] for each in replies("evaluate", "preference", draw, size, trials, interval=True)]
        rows.append([title])
        for name in ("bradley_terry", "win_rate"):
            truth = np.array(truths["metrics"][name]["values"])
            low, high = np.stack([ends_of(each[name]["interval_values"]) for each in found], axis=1)
            held = np.mean((low <= truth) & (truth <= high))
            errors = np.array([each[name]["values"] for each in found], float) - truth
            rows[-1].append(f"{100 * held:.1f} ({np.nanmean(high - low) / (3.92 * np.nanstd(errors)):.2f})")
            failures += [f"coverage of {name} with {title}"] * int(held < FLOOR)
        best, worst = np.stack([ends_of(each["bradley_terry"]["rank_values"]) for each in found], axis=1)
        ranks = np.arange(models, 0, -1)
        rows[-1].append(f"{100 * np.mean((best <= ranks) & (ranks <= worst)):.1f} ({np.nanmean(worst - best) + 1:.1f})")
        print(*rows[-1], sep=" | ", flush=True)
    return table(["Battles", "`bradley_terry`", "`win_rate`", "Ranks"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--write", action="store_true", help="put the tables in docs/evidence/coverage.md")
    arguments = parser.parse_args()
    trials, failures = arguments.trials, []
    sections = {
        "A corrected judge": (
            f"Each figure is a percentage of {trials:,} samples of {ROWS:,} rows, from `python -m benchmarks.judges`. "
            "In brackets is the width over that of the trusted scores alone. A good judge passes 10% of the failures "
            "and fails 1% of the passes, and a fair one 30% and 5%. The targets are 92%, and for a good judge a "
            "width of 0.8.\n\n"
            f"{corrected_means(trials, failures)}\n\n{flattered_wins(trials, failures)}\n\n"
            f"{verdicts(trials, failures)}"
        ),
        "Ratings from battles": (
            f"Each figure is a percentage of all the models in {trials:,} samples. In brackets is the width over that "
            "of a normal interval with the true standard error, or the number of ranks in a range.\n\n"
            f"{ratings(trials, failures)}"
        ),
    }
    for heading, text in sections.items():
        print(text)
        if arguments.write:
            write_section("coverage.md", heading, text)
    exit_unless_known("Missed", failures, KNOWN_FAILURES)


if __name__ == "__main__":
    main()
