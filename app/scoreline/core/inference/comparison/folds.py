"""Corrects a test of learners for the training rows that the folds of a cross-validation share.

Nadeau and Bengio (2003) add 1 / (folds - 1) of a fold's variance to the usual 1 / folds. Any test can be corrected so,
by making it at a stricter level and reading its p-value back at the level that was asked for.
"""

import math
from statistics import NormalDist

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.inference.intervals.endpoints import critical


def stricter_level(level: float, folds: int) -> float:
    return min(1 - 2 * NormalDist().cdf(-_widening(folds) * critical(level)), math.nextafter(1, 0))


def corrected(p_values: Floats, folds: int) -> Floats:
    from scipy.special import ndtr, ndtri

    return np.asarray(2 * ndtr(ndtri(p_values / 2) / _widening(folds)))


def _widening(folds: int) -> float:
    return math.sqrt(1 + folds / (folds - 1))
