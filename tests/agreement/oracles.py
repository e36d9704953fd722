"""An independent answer for each measure of agreement."""

import itertools

import krippendorff
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from statsmodels.stats import inter_rater
from statsmodels.stats.anova import anova_lm


def alpha(ratings, scale="nominal"):
    return krippendorff.alpha(np.array(ratings, float).T, level_of_measurement=scale)


def fleiss(ratings):
    return inter_rater.fleiss_kappa(inter_rater.aggregate_raters(ratings)[0])


def given(ratings):
    return [row[~np.isnan(row)] for row in np.array(ratings, float)]


def percent(ratings):
    pairs = (list(itertools.combinations(row, 2)) for row in given(ratings) if len(row) > 1)
    return np.mean([np.mean([a == b for a, b in each]) for each in pairs])


def ac1(ratings):
    """Gwet's definition, an item at a time."""
    rows = [row for row in given(ratings) if len(row)]
    shares = [np.mean([np.mean(row == level) for row in rows]) for level in np.unique(np.concatenate(rows))]
    chance = sum(share * (1 - share) for share in shares) / (len(shares) - 1)
    return (percent(ratings) - chance) / (1 - chance)


def intraclass(ratings, form="ICC2"):
    """Shrout and Fleiss's six formulas, on the mean squares that statsmodels finds."""
    n, k = np.shape(ratings)
    long = pd.DataFrame(ratings).rename_axis(index="item", columns="rater").stack().rename("rating").reset_index()
    items, raters, error = anova_lm(smf.ols("rating ~ C(item) + C(rater)", long).fit())["mean_sq"]
    within = anova_lm(smf.ols("rating ~ C(item)", long).fit())["mean_sq"].iloc[-1]
    return {
        "ICC1": (items - within) / (items + (k - 1) * within),
        "ICC2": (items - error) / (items + (k - 1) * error + k * (raters - error) / n),
        "ICC3": (items - error) / (items + (k - 1) * error),
        "ICC1k": (items - within) / items,
        "ICC2k": (items - error) / (items + (raters - error) / n),
        "ICC3k": (items - error) / items,
    }[form]


ORACLES = {
    "krippendorff_alpha": alpha,
    "fleiss_kappa": fleiss,
    "percent_agreement": percent,
    "gwet_ac1": ac1,
    "intraclass_correlation": intraclass,
}
