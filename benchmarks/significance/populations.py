"""Pairs of models, as the fields of a request. With no `lead` they are truly equal; with one, a is the better."""

import numpy as np
from scipy.special import expit

from benchmarks.coverage.populations import claim_sizes, serial_noise


def pair(field, a, b, **shared):
    return {**shared, "models": [{field: a}, {field: b}]}


def scored(rng, rows, lead, prevalence=0.5, own=0.7):
    truth = (rng.random(rows) < prevalence).astype(int)
    common = 1.5 * (truth - 0.5) + rng.normal(0, 0.7, rows)
    a, b = (expit(common + edge * (truth - 0.5) + rng.normal(0, own, rows)) for edge in (lead, 0))
    return pair("y_score", a, b, y_true=truth)


def rescaled(rng, rows, lead):
    """The weights rule out DeLong's test."""
    fields = scored(rng, rows, lead)
    a, b = (model["y_score"] for model in fields["models"])
    return pair("y_score", a, 100 * b**4 - 7, y_true=fields["y_true"], sample_weight=rng.uniform(0.5, 2, rows))


def crossing(rng, rows, lead):
    """Two ROC curves that cross: one model's positives spread widely, the other's negatives."""
    truth = rng.integers(0, 2, rows)
    a, b = (2 * truth + rng.normal(size=rows) * np.where(truth == side, 2, 0.7) for side in (0, 1))
    return pair("y_score", a + lead * truth, b, y_true=truth, sample_weight=rng.uniform(0.5, 2, rows))


def mirrored(rng, rows, lead):
    """One model errs on positives as often as the other does on negatives."""
    truth = rng.integers(0, 2, rows)
    a, b = (truth ^ (rng.random(rows) < np.where(truth == side, 0.35 + side * lead, 0.05)) for side in (0, 1))
    return pair("y_pred", a, b, y_true=truth)


def cautious(rng, rows, lead):
    """One model predicts a tenth as many positives as the other, with the same precision."""
    truth = rng.integers(0, 2, rows)
    a, b = (rng.random(rows) < rate * np.where(truth, 0.8, 0.2 + edge) for rate, edge in ((0.08, 0), (0.8, lead)))
    return pair("y_pred", a.astype(int), b.astype(int), y_true=truth)


def nested(rng, rows, lead):
    """A tenth of the rows are positive. b finds only positives that a finds too, so the two often agree on all."""
    truth, ease = (np.arange(rows) % 10 == 0).astype(int), rng.random(rows)
    return pair("y_pred", truth * (ease < 0.9), truth * (ease < 0.9 - lead), y_true=truth)


def rare_events(rng, rows, lead):
    """Chances of 1.3 and 0.7 times the true 1.5% have the same Brier score."""
    truth = (rng.random(rows) < 0.015).astype(int)
    return pair("y_score", 0.015 * (1.3 + lead * truth), np.full(rows, 0.015 * 0.7), y_true=truth, labels=[0, 1])


def heavy_weights(rng, rows, lead):
    """2% of the rows weigh 49 each, which is half of all. a errs only on those, and b only on the others."""
    truth, heavy = rng.integers(0, 2, rows), np.arange(rows) % 50 == 0
    a, b = (truth ^ (among & (rng.random(rows) < rate)) for among, rate in ((heavy, 0.05), (~heavy, 0.05 + lead)))
    return pair("y_pred", a, b, y_true=truth, sample_weight=np.where(heavy, 49.0, 1))


def linked(rng, rows, lead):
    """Each model suits some units better than others."""
    unit, truth = np.arange(rows) // 10, rng.integers(0, 2, rows)
    a, b = (expit(rng.normal(1.5 + e, 1.2, rows)[unit] * (truth - 0.5) + rng.normal(size=rows)) for e in (lead, 0))
    return pair("y_score", a, b, y_true=truth, unit=unit)


def sliced(population, slices=50):
    return lambda rng, rows, lead: {**population(rng, rows, lead), "group_by": {"slice": np.arange(rows) % slices}}


def normal(rng, rows):
    return rng.normal(size=rows)


def laplace(rng, rows):
    return rng.laplace(0, 0.5**0.5, rows)


def gamma(rng, rows):
    return (rng.gamma(2, size=rows) - 2) / 2**0.5


def student(rng, rows):
    return rng.standard_t(2.5, rows)


def amounts(rng, rows, lead, a=normal, b=None, shared=0.0, unit=1.0, offset=0.0):
    truth = rng.normal(0, 2, rows)
    common = truth + shared * a(rng, rows)
    first, second = common + a(rng, rows), common + (1 + lead) * (b or a)(rng, rows)
    return pair("y_pred", first, second * unit + offset, y_true=truth)


def skewed_target(rng, rows, lead):
    """The target is log-normal with variance 1, so a lead of 1 is a difference in R² of 0.48."""
    truth = (rng.lognormal(size=rows) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))
    a, b = (truth + rng.normal(0, 0.4 * (1 + edge), rows) for edge in (0, lead))
    return pair("y_pred", a, b, y_true=truth)


def claims(rng, rows, lead, sigma, spread=0.0):
    """Prices of 1.3 and 0.7 times the true mean have the same squared error. `spread` makes that mean vary."""
    (sizes, mean), risk = claim_sizes(rng, rows, sigma), rng.lognormal(0, spread, rows)
    truth, price = sizes * risk, mean * risk
    return pair("y_pred", 1.3 * price + lead * (truth - 1.3 * price), 0.7 * price, y_true=truth)


CLAIM_SIZES = {
    "Pareto": lambda rng, rows: 1.2 * rng.pareto(2.2, rows),
    "gamma": lambda rng, rows: rng.gamma(0.3, 1 / 0.3, rows),
    "sigma 1.5": lambda rng, rows: rng.lognormal(-(1.5**2) / 2, 1.5, rows),
    "sigma 2.5": lambda rng, rows: rng.lognormal(-(2.5**2) / 2, 2.5, rows),
}
"""Each has the mean 1."""


def policies(rng, rows, lead, sizes, frequency):
    """Risk sets the chance of a claim. Both prices have noise of their own, and miss the best one by the same share.

    a prices too high and b too low. A lead takes that share of a's miss away.
    """
    chance = np.minimum(frequency * rng.lognormal(-0.18, 0.6, rows), 1)
    truth = (rng.random(rows) < chance) * CLAIM_SIZES[sizes](rng, rows)
    a, b = chance * np.exp(-0.04) * rng.lognormal(-0.02, 0.2, (2, rows))
    return pair("y_pred", (1 + 0.5 * (1 - lead)) * a, 0.5 * b, y_true=truth)


def days(rng, rows, lead, correlation):
    errors = amounts(rng, rows, lead, lambda rng, rows: serial_noise(rng, rows, correlation))
    return {**errors, "time": np.arange(rows)}


def cross_validated(rng, rows, lead, folds=5, repeats=3, features=10):
    """Least squares on either half of some equally useful features, in repeated cross-validation."""
    halves = rng.normal(size=(2, rows, features))
    truth = 0.1 * ((1 + lead) * halves[0] + halves[1]).sum(axis=1) + rng.normal(size=rows)
    predicted = np.empty((2, repeats, rows))
    for repeat in range(repeats):
        for held_out in np.array_split(rng.permutation(rows), folds):
            x, y = np.delete(halves, held_out, axis=1), np.delete(truth, held_out)
            fitted = np.linalg.solve(x.mT @ x, (y @ x)[..., None])
            predicted[:, repeat, held_out] = (halves[:, held_out] @ fitted)[..., 0]
    unit = np.tile(np.arange(rows), repeats)
    return pair("y_pred", *predicted.reshape(2, -1), y_true=truth[unit], unit=unit, folds=folds)


def lists(rng, rows, lead):
    grades = rng.choice(3, (rows, 10), p=[0.7, 0.2, 0.1]).astype(float)
    a, b = (grades * (0.7 + edge) + rng.normal(size=grades.shape) for edge in (lead, 0))
    return pair("y_score", a, 50 * b + 3, y_true=grades)


def clusterings(rng, rows, lead):
    """The second clustering calls the same groups by other ids."""
    truth = rng.integers(0, 4, rows)
    a, b = (np.where(rng.random(rows) < 0.3 + edge, rng.integers(0, 4, rows), truth) for edge in (0, lead))
    return pair("y_pred", a, (b + 1) % 4, y_true=truth)


def ratings(rng, rows, lead):
    """From 1 to 5, for four answers to each prompt. Each model has prompts that suit it."""
    unit = np.arange(rows) // 4
    a, b = (rng.normal(3.5 + edge, 0.7, rows)[unit] + rng.normal(0, 0.7, rows) for edge in (lead, 0))
    return pair("x", a.round().clip(1, 5), b.round().clip(1, 5), unit=unit)


def follow_up(generator, rows, lead, scale=8):
    """Two noisy readings of one hazard. At the default scale, about half of the rows are censored."""
    risk = generator.normal(size=rows)
    ends, leaves = generator.exponential(scale * np.exp(-risk)), np.minimum(generator.exponential(15, rows), 8)
    readings = (risk + noise * generator.normal(size=rows) for noise in (1, 1 + lead))
    models = [{"y_score": each, "y_pred": np.exp(-np.outer(np.exp(each / 2), [2, 4, 6]) / scale)} for each in readings]
    return {"duration": np.minimum(ends, leaves), "event": ends <= leaves, "times": [2, 4, 6], "models": models}
