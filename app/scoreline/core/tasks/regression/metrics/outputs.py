"""Combines the values that a formula gives for each output."""

from typing import Annotated, Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats, mean_of_weighed
from scoreline.core.engine.declaration import Formula
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.engine.summaries.moments import Moments
from scoreline.core.errors import Invalid
from scoreline.core.tasks.regression.rows import Outputs, truth

COLUMNS = ("y_true", "y_pred")

Multioutput: TypeAlias = Annotated[
    Literal["uniform_average", "raw_values"] | list[float],
    "How outputs combine: `uniform_average` takes their plain mean, a list gives each a weight, "
    "and `raw_values` lists them in `values`.",
]
MultioutputOrVariance: TypeAlias = Annotated[
    Literal["uniform_average", "raw_values", "variance_weighted"] | list[float],
    "How outputs combine: `uniform_average` takes their plain mean, a list gives each a weight, "
    "`variance_weighted` weighs each by the variance of its target, and `raw_values` lists them in `values`.",
]


def over_outputs(formula: Formula, sample: Sample[Outputs], *, multioutput: Multioutput = "uniform_average") -> Outcome:
    values = _each_output(formula, sample)
    if multioutput == "raw_values":
        return Outcome(values=values)
    if isinstance(multioutput, list):
        return Outcome(mean_of_weighed(values, _checked(multioutput, sample.context.outputs)))
    return Outcome(
        values[..., 0] if sample.context.outputs == 1 else mean_of_weighed(values, np.ones(sample.context.outputs))
    )


def over_outputs_or_variance(
    formula: Formula, sample: Sample[Outputs], *, multioutput: MultioutputOrVariance = "uniform_average"
) -> Outcome:
    if multioutput != "variance_weighted":
        return over_outputs(formula, sample, multioutput=multioutput)
    if sample.context.outputs == 1:
        return over_outputs(formula, sample)
    deviations = sample.summary(Moments, term=Term(truth)).deviation(0)
    widest = deviations.max(axis=-1, keepdims=True)
    return Outcome(mean_of_weighed(_each_output(formula, sample), np.where(widest > 0, (deviations / widest) ** 2, 1)))


def _each_output(formula: Formula, sample: Sample[Outputs]) -> Floats:
    values = np.asarray(formula.over(sample))
    return values[..., None] if sample.context.outputs == 1 else values


def _checked(weights: list[float], outputs: int) -> Floats:
    if len(weights) != outputs:
        detail = f"multioutput has {len(weights)} weights but y_true has {outputs} values in a row."
        raise Invalid("length_mismatch", detail, "multioutput")
    if min(weights) < 0 or max(weights) == 0:
        raise Invalid("invalid_weights", "The weights in multioutput cannot be negative, or all 0.", "multioutput")
    return np.array(weights, dtype=np.float64) / max(weights)
