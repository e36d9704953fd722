"""Sources of rows. Each takes a generator and a number of rows, and gives the columns of a request."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, logit, softmax


def linked(generator, rows, unit_rows):
    """Standard normal noise, with half of its variance shared within units of unequal size, and the units."""
    noise = generator.normal(size=rows)
    if not unit_rows:
        return noise, {}
    units = rows // unit_rows
    sizes = np.resize([unit_rows // 2, unit_rows, unit_rows + unit_rows // 2], units)
    unit = np.repeat(np.arange(units), sizes)
    return (noise + generator.normal(size=units)[unit]) / np.sqrt(2), {"unit": unit}


def weighted(population, cut):
    """Weights that vary at random, and are doubled where the truth is above `cut`."""

    def draw(generator, rows):
        columns = population(generator, rows)
        lean = 1 + (columns["y_true"] > cut)
        return {**columns, "sample_weight": generator.gamma(3, size=rows) * lean}

    return draw


def binary(generator, rows, prevalence=0.5, separation=1.5, unit_rows=0):
    """Calibrated probabilities from normal scores. A separation of 1.5 gives an AUC of 0.86, and 2.33 gives 0.95."""
    truth = (generator.random(rows) < prevalence).astype(int)
    noise, units = linked(generator, rows, unit_rows)
    evidence = (2 * truth - 1) * (separation / 2 + noise) * separation
    odds = logit(prevalence)
    return {
        "y_true": truth,
        "y_pred": (evidence + odds / 2 > 0).astype(int),
        "y_score": expit(evidence + odds),
        **units,
    }


def multiclass(generator, rows, shares=(0.4, 0.3, 0.2, 0.1)):
    truth = generator.choice(len(shares), rows, p=shares)
    margins = generator.normal(size=(rows, len(shares))) + 1.7 * (truth[:, None] == np.arange(len(shares)))
    return {"y_true": truth, "y_score": softmax(1.7 * margins, axis=1), "labels": list(range(len(shares)))}


def multilabel(generator, rows):
    truth = generator.normal(size=(rows, 1)) + generator.normal(size=(rows, 4)) > [-0.4, 0.2, 0.6, 1.2]
    noise = (generator.normal(size=(rows, 1)) + generator.normal(size=(rows, 4))) / np.sqrt(2)
    return {"y_true": truth.astype(int), "y_score": expit(1.5 * (noise + 1.5 * (truth - 0.5)))}


def amounts(generator, rows, unit_rows=0, outputs=()):
    """Positive targets with normal errors, and an R² near 0.8."""
    level = generator.uniform(10, 24, (rows, *outputs))
    noise, units = linked(generator, rows, unit_rows)
    if outputs:
        noise = (noise[:, None] + generator.normal(size=level.shape)) / np.sqrt(2)
    return {"y_true": np.maximum(level + 2 * noise, 0.5), "y_pred": level + 0.3, **units}


def heavy_amounts(generator, rows):
    """Log-normal targets with errors in proportion."""
    level = generator.lognormal(2, 0.7, rows)
    return {"y_true": level * generator.lognormal(0, 0.5, rows), "y_pred": level}


def queries(generator, rows, relevant=0.2):
    """Graded lists of 20 items, for queries that differ in difficulty."""
    grades = (generator.random((rows, 20)) < relevant) * generator.integers(1, 4, (rows, 20))
    skill = generator.uniform(0, 1, (rows, 1))
    return {"y_true": grades.astype(float), "y_score": skill * grades + generator.normal(size=grades.shape)}


def clusters(generator, rows, agreement=0.7, shares=(0.4, 0.3, 0.2, 0.1)):
    truth = generator.choice(len(shares), rows, p=shares)
    return {"y_true": truth, "y_pred": np.where(generator.random(rows) < agreement, truth, generator.choice(5, rows))}


def measurements(generator, rows):
    """Positive and mildly skewed."""
    return {"x": generator.gamma(16, size=rows)}


def heavy_measurements(generator, rows):
    return {"x": generator.lognormal(size=rows)}


def claim_sizes(generator, rows, sigma):
    """5% of the rows have a claim, of log-normal size. Also gives the true mean."""
    return (generator.random(rows) < 0.05) * generator.lognormal(0, sigma, rows), 0.05 * np.exp(sigma**2 / 2)


def claims(generator, rows, sigma):
    truth, mean = claim_sizes(generator, rows, sigma)
    return {"y_true": truth, "y_pred": np.full(rows, mean)}


def sales(generator, rows):
    """Counts that vary more than Poisson's, for articles whose demand is log-normal."""
    demand = generator.lognormal(0, 1.2, rows)
    return {"y_true": generator.negative_binomial(0.5, 0.5 / (0.5 + demand)).astype(float), "y_pred": demand}


def serial_noise(generator, rows, correlation):
    """A stationary AR(1) series of variance 1."""
    shocks = generator.normal(size=rows)
    shocks[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks)


def days(generator, rows, correlation):
    errors = with_errors(generator, rows, lambda generator, rows: 2 * serial_noise(generator, rows, correlation))
    return {**errors, "time": np.arange(rows)}


def with_errors(generator, rows, errors):
    level = generator.uniform(10, 24, rows)
    return {"y_true": level + errors(generator, rows), "y_pred": level}
