"""Arithmetic that keeps its digits at any scale or offset. Values are flat, or have a column for each output."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeGuard, TypeVar

import numpy as np

from scoreline.core.arrays import (
    AnyWeights,
    Bools,
    Floats,
    for_each_row,
    groups_in,
    in_groups,
    near_reciprocal,
    reduce_rows,
    row_weights,
    total_weight,
)

Replicated = TypeVar("Replicated")

ONE = np.ones(())
SMALLEST = 2.0**-1022
LARGEST_LOG = 700
BLOCK_CELLS = 1 << 14


def is_in_range(amounts: Floats) -> Bools:
    """Where amounts are so far from both ends of float64 that they can be squared, and no underflow went into them."""
    return (amounts > 1e-100) & (amounts < 1e100)


def scale_of(values: Floats, weights: AnyWeights = None) -> Floats:
    """A power of two near the largest magnitude in each column, and group. Dividing by it is exact."""
    if not len(values):
        return np.full(values.shape[1:], SMALLEST)
    largest = np.maximum(reduce_rows(np.maximum, values, weights), -reduce_rows(np.minimum, values, weights))
    return np.asarray(np.ldexp(0.5, np.frexp(np.maximum(largest, SMALLEST))[1]))


def weight_of(values: Floats, weights: AnyWeights) -> Floats:
    """The total weight, shaped to divide sums over the rows."""
    weight = total_weight(len(values), weights)
    return weight[..., None] if values.ndim == 2 else weight


def total(values: Floats, weights: AnyWeights, times: Floats | None = None) -> Floats:
    """The weighted sum over rows of `values`, or of their products with `times`."""
    if weights is not None:
        return np.asarray(weights @ (values if times is None else values * times))
    return np.asarray(values.sum(axis=0) if times is None else np.vecdot(values.T, times.T))


def normalised(weights: AnyWeights, *columns: Floats) -> tuple[Any, ...]:
    """One set of weights scaled to a sum near 1 in each group, then the columns, all without the rows of weight 0."""
    if weights is None or (each := row_weights(weights)) is None:
        return weights, *columns
    each = each * for_each_row(near_reciprocal(weights.sum()), weights)
    groups = groups_in(weights)
    if each.all():
        return in_groups(each, groups), *columns
    kept = np.flatnonzero(each > 0)
    return in_groups(each[kept], groups and groups.among(kept)), *(column[kept] for column in columns)


def compensated_total(values: Floats, weights: AnyWeights) -> Floats:
    """The sum of terms below 2 in size, with about twice the digits: Rump, Ogita and Oishi's (2008) splitting."""
    terms = values if (each := row_weights(weights)) is None else (values.T * each).T
    # Adding and removing a large number rounds every term to a grid on which their sum is exact.
    large = 2.0 ** (len(values).bit_length() + 2)
    coarse = (terms + large) - large
    return np.asarray(reduce_rows(np.add, coarse, weights) + reduce_rows(np.add, terms - coarse, weights))


def stabilised(
    quick: Replicated, is_accurate: Bools, weights: AnyWeights, stable: Callable[[AnyWeights], Replicated]
) -> Replicated:
    """A summary by the quick formula, with each replicate in which that lost digits made again by the stable one."""
    if is_accurate.all():
        return quick
    if not are_replicates(weights):
        return stable(weights)
    failed = np.flatnonzero(~is_accurate.reshape(len(weights), -1).all(axis=1))

    def patched(whole: Any, redone: list[Any]) -> Any:
        if not isinstance(whole, np.ndarray | np.generic):
            names = [each.name for each in fields(whole)]
            return type(whole)(
                *(patched(getattr(whole, name), [getattr(each, name) for each in redone]) for name in names)
            )
        array = np.array(np.broadcast_to(whole, is_accurate.shape))
        for replicate, part in zip(failed, redone, strict=True):
            array[replicate] = part
        return array

    summary: Replicated = patched(quick, [stable(weights[replicate]) for replicate in failed])
    return summary


def are_replicates(weights: AnyWeights) -> TypeGuard[Floats]:
    return isinstance(weights, np.ndarray) and weights.ndim == 2


def shares(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    return first / (first + second), second / (first + second)


def log_ratio(top: Floats, bottom: Floats, gap: Floats) -> Floats:
    """ln(top / bottom), with all its digits even near 0, given `gap` = top - bottom."""
    # Over the lesser of the two, the gap is never near -1, where log1p would lose digits.
    sizes = np.log1p(np.abs(gap) / np.minimum(top, bottom))
    logs = np.copysign(sizes, gap)
    in_range = sizes < LARGEST_LOG
    return logs if in_range.all() else np.where(in_range, logs, np.log(top) - np.log(bottom))


def box_cox(logs: Floats, power: float) -> Floats:
    """(ratio ** power - 1) / power, from the logarithms of the ratios."""
    return np.expm1(power * logs) / power if power else logs


def blockwise(formula: Callable[..., Floats], *columns: Floats) -> Floats:
    """A formula of each row alone, a block of rows at a time, so that its temporaries stay in the processor's cache.

    A column with fewer axes than the first is the same in every row. Each column of the result is contiguous.
    """
    first = columns[0]
    if first.size <= BLOCK_CELLS:
        return np.asfortranarray(formula(*columns))
    results = np.empty_like(first, order="F")
    step = max(BLOCK_CELLS // first[0].size, 1)
    for start in range(0, len(results), step):
        rows = slice(start, start + step)
        results[rows] = formula(*(column[rows] if column.ndim == first.ndim else column for column in columns))
    return results


def quotient(top: Floats, bottom: Floats) -> Floats:
    return np.where(bottom == 0, np.nan, top / bottom)
