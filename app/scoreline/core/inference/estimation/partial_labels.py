"""Finds groups whose labels contradict the shared calibration, and tells early labels from a real change.

Where one class is labelled sooner, as fraud and churn are, a group's first labels hold too many of it. So do they
where the group really differs. The unlabelled rows tell the two apart: if class c is labelled at the rate r(c), a row
is labelled with the chance Σ r(c) p(c | score), which follows the score. After a real change it does not.

Early labels are set aside, and a group that really differs is calibrated on its own labels. Where the data cannot
tell, the range holds under both readings. Labels that are early and also lie at other scores than their class should
show both causes at once.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints, factorise, kinds, tally
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import FEWEST_UNITS, Observations, cluster_weights, time_blocks
from scoreline.core.engine.task import TruthModel
from scoreline.core.errors import Invalid
from scoreline.core.inference.estimation.completion import Calibration, Completion, members

SUSPECT = 0.1
"""The p-value at which a reading widens a range.

With n labels and m unlabelled rows, a calibration on those labels alone widens it by about m / 2n, and setting them
aside by about n / 2m. Each level is scaled by the inverse, within limits, so that chance costs about 5% of width.
"""

OWN_LEVELS = 0.02, 0.3
LIKELY = 0.01
"""The p-value at which a reading also gives the estimate's value."""

BLOCK_PARTS = 3, 6, 12
TIME_CELLS = 12
ENOUGH_LABELS = 500


@dataclass(frozen=True)
class Contradiction:
    """For each of some sets of rows: how far its labels lie from what its scores lead one to expect."""

    p_value: Floats
    may_be_early: Bools
    fits_real: Bools
    beyond_early: Floats
    """The p-value of the labels under early labelling alone. It is 1 unless they `may_be_early`."""

    expected: Floats
    """The weight of each class (first axis) that the scores lead one to expect in all the rows."""

    def may_be_real(self, labelled: Floats, unlabelled: Floats) -> Bools:
        return self.fits_real & (self.p_value < np.clip(SUSPECT * labelled / unlabelled, *OWN_LEVELS))

    @classmethod
    def of(cls, completion: Completion, codes: Ints, size: int, fitted_share: Floats) -> Self:
        """Score tests of the count of each class, and of the log loss, which is Spiegelhalter's (1986) idea.

        `fitted_share` is, for each row, its share of the weight that the calibration was fitted on, or would be.
        It is negative for a row that was among those.
        """
        from scipy.special import chdtrc

        observations = completion.observations
        weights = completion.weights
        is_labelled = ~completion.unlabelled
        clusters = cluster_weights(
            observations.weight, weights, observations.unit, completion.calibrations[0].correlation
        )
        squares = weights if clusters is None else weights * clusters

        def totals(values: Floats | Bools, by: Floats) -> Floats:
            return np.stack([tally(codes, size, each * by) for each in np.atleast_2d(values)])

        chances = completion.chances(observations.rows, slice(None))
        happened = completion.model.happened(observations.rows)
        logs = np.log(np.maximum(chances, 1e-12))
        information = chances * (1 - chances)

        def centred(by: Floats) -> Floats:
            return logs - np.nan_to_num(totals(logs * by, weights) / totals(by, weights)).take(codes, axis=1)

        # Centred, the log loss tests the slope of the calibration apart from its level.
        slopes = centred(information)
        slopes -= (chances * slopes).sum(axis=0)
        surpluses = totals(np.vstack([happened - chances, (happened * slopes).sum(axis=0)]), weights * is_labelled)
        variances = totals(np.vstack([information, (chances * slopes**2).sum(axis=0)]), squares * is_labelled)
        # The calibration's own error adds to the variance in new rows, and takes from it in those that it has seen.
        inflation = np.maximum(1 + tally(codes, size, fitted_share * is_labelled), 0.25)
        variances *= inflation
        # Bernstein's term keeps a few rows of a rare class from passing for evidence.
        heaviness = totals(is_labelled, squares) / totals(is_labelled, weights)
        p_values = np.nan_to_num(chdtrc(1, surpluses**2 / (variances + heaviness * np.abs(surpluses) / 3)), nan=1)
        of_counts = p_values[:-1].min(axis=0) * (len(chances) if len(chances) > 2 else 1)
        p_value = 2 * np.minimum(of_counts, p_values[-1])
        expected = totals(chances, weights)
        if is_labelled.all():
            return cls(p_value, np.zeros(size, np.bool_), np.ones(size, np.bool_), np.ones(size), expected)

        # The slope of being labelled on the chance of it, were the labels early. It is 1 if they are, and else 0.
        rates = np.minimum(totals(happened, weights * is_labelled) / expected, 1)
        seen = np.nan_to_num(rates).take(codes, axis=1) * chances
        propensity = seen.sum(axis=0)
        total = tally(codes, size, weights)
        propensity -= (totals(propensity, weights)[0] / total)[codes]
        spread = totals(propensity**2, weights)[0]
        share = totals(is_labelled, weights)[0] / total
        slope = totals(propensity * is_labelled, weights)[0] / spread
        margin = 3 * np.sqrt(share * (1 - share) * totals(propensity**2, squares)[0]) / spread
        fits_real = ~(np.abs(slope) > margin)
        fits_early = ~(np.abs(slope - 1) > margin + 0.25)
        # A class can be early only by as many rows as the unlabelled ones would have had of it.
        errors = np.sqrt(variances[:-1])
        room = totals(chances, weights * ~is_labelled)
        has_room = ((surpluses[:-1] > errors) & (room > np.maximum(errors, surpluses[:-1] - 3 * errors))).any(axis=0)
        level = np.clip(SUSPECT * (1 - share) / share, LIKELY, SUSPECT)
        may_be_early = (of_counts < level) & has_room & (fits_early | ~fits_real)

        # Whatever its rate of labelling, the labelled rows of a class have the mean log loss of that class.
        within = centred(chances)
        surplus = totals((happened * within).sum(axis=0), weights * is_labelled)[0]
        variance = totals((seen * within**2).sum(axis=0) - (seen * within).sum(axis=0) ** 2, squares)[0] * inflation
        beyond_early = np.where(may_be_early, chdtrc(1, surplus**2 / variance), 1)
        return cls(p_value, may_be_early, fits_real | ~fits_early | ~may_be_early, beyond_early, expected)


@dataclass(frozen=True)
class Readings:
    completions: list[Completion]
    """The likeliest first."""

    unlabelled: Bools
    is_early: Bools
    """The labelled rows that are clearly no random part of their group."""

    def take(self, rows: Ints) -> Self:
        return type(self)([each.take(rows) for each in self.completions], self.unlabelled[rows], self.is_early[rows])


def read_labels(
    kind: type[TruthModel],
    everyone: Observations,
    unlabelled: Bools,
    groups: Groups | None,
    chosen: Bools | None,
    draws: int,
    seed: int,
) -> Readings:
    """`chosen` are the rows that the request wants to calibrate on. By default the labels decide."""
    cells = _Cells.of(everyone, unlabelled, groups, chosen)
    is_complete = ~unlabelled
    if chosen is not None:
        is_complete &= chosen
    elif cells:
        is_complete &= cells.most_complete()[cells.codes]
    everyone = _in_blocks(everyone, is_complete)

    def under(calibrating: Bools) -> tuple[Readings, Bools]:
        rows = np.flatnonzero(calibrating)
        generator = np.random.default_rng([seed, 0])
        plain = Completion([Calibration.fit(kind, everyone.take(rows), generator, draws)], everyone, unlabelled)
        no_rows = np.zeros_like(unlabelled)
        return (
            cells.read(plain, rows, is_complete, generator)
            if cells
            else (Readings([plain], unlabelled, no_rows), no_rows)
        )

    first, is_doubted = under(is_complete)
    if chosen is not None or not cells:
        return first
    # A second fit leaves out doubted labels, and takes in those of incomplete groups.
    is_trusted = ~unlabelled & ~is_doubted
    is_changed = np.count_nonzero(is_trusted != is_complete) > np.count_nonzero(is_complete) / 10
    with suppress(Invalid):
        if is_changed and np.count_nonzero(is_trusted) >= cells.enough:
            return under(is_trusted)[0]
    return first


def _in_blocks(everyone: Observations, labelled: Bools) -> Observations:
    """With neighbours in time as units: the longest blocks of which the labelled rows can tell how alike they are."""
    if everyone.time is None or everyone.unit is not None:
        return everyone
    for parts in BLOCK_PARTS:
        blocks = time_blocks(everyone.time, parts=parts)
        if np.count_nonzero(np.bincount(blocks[labelled]) > 1) >= FEWEST_UNITS:
            return replace(everyone, unit=blocks)
    return everyone


@dataclass(frozen=True)
class _Cells:
    """The sets of rows whose labels are judged together: the groups, or their parts in time."""

    codes: Ints
    labelled: Floats
    unlabelled: Floats
    """These two count the rows of each cell."""

    families: Ints
    """For each cell, its group apart from the period: the country of a day and country."""

    @classmethod
    def of(cls, everyone: Observations, unlabelled: Bools, groups: Groups | None, chosen: Bools | None) -> Self | None:
        """None where no labels can be set against others."""
        codes = groups.codes if groups else np.zeros(len(unlabelled), np.intp)
        counts = tally(2 * codes + unlabelled, 2 * len(groups or [0]), everyone.count).reshape(-1, 2)
        keys = [key.places for key in groups.columns.values()] if groups else []
        # The period is the column that says most about which rows still lack a label.
        explained = [_explained(places, counts) for places in keys]
        parts = None if chosen is None else chosen.astype(np.intp)
        if max(explained, default=0) > 0.05:
            del keys[int(np.argmax(explained))]
        elif everyone.time is not None:
            parts = everyone.time * TIME_CELLS // (int(everyone.time.max()) + 1) * 2 + (0 if parts is None else parts)
        families = kinds(*keys)[1] if keys else np.zeros(len(counts), np.intp)
        if parts is not None:
            cells, codes = factorise(codes * 2 * TIME_CELLS + parts)
            families = families[cells // (2 * TIME_CELLS)]
            counts = tally(2 * codes + unlabelled, 2 * len(cells), everyone.count).reshape(-1, 2)
        is_testable = (len(counts) > 1 or chosen is not None) and (counts.all(axis=1).any() or families.any())
        return cls(codes, counts[:, 0], counts[:, 1], families) if is_testable else None

    @property
    def enough(self) -> float:
        """The fewest labels on which to calibrate."""
        return float(min(self.labelled.sum() / 4, ENOUGH_LABELS))

    def most_complete(self) -> Bools:
        """The cells whose share of labels is the highest, but for chance, and then the next until they hold enough."""
        sizes = np.maximum(self.labelled + self.unlabelled, 1)
        shares = self.labelled / sizes
        margins = 2 * np.sqrt(shares * (1 - shares) / sizes)
        order = np.argsort(-shares)
        last = order[self.labelled[order].cumsum().searchsorted(self.enough)]
        return np.asarray(shares + margins >= 0.99 * min((shares - margins).max(), shares[last]))

    def read(
        self, plain: Completion, calibrating: Ints, is_complete: Bools, generator: np.random.Generator
    ) -> tuple[Readings, Bools]:
        """The readings, and the rows whose labels should not calibrate other groups.

        `is_complete` marks the labels that can be taken as they are: those of the most complete cells.
        """
        everyone = plain.observations
        calibrations = list(plain.calibrations)
        fitted_share = plain.weights / plain.weights[calibrating].sum()
        fitted_share[calibrating] *= -1

        def test(completion: Completion, codes: Ints, size: int, wanted: Bools) -> Contradiction:
            rows = np.flatnonzero(wanted)
            return Contradiction.of(completion.take(rows), codes[rows], size, fitted_share[rows])

        def recalibrate(codes: Ints, wanted: Bools, is_teaching: Bools, totals: Floats | None = None) -> Ints:
            """Adds a calibration for each wanted set of rows, and gives its number; 0 for the others."""
            numbers = np.zeros(len(wanted), np.intp)
            for code, rows in members(codes, wanted):
                own = None if totals is None else totals[:, code]
                with suppress(Invalid):
                    calibrations.append(
                        calibrations[0].refitted(everyone, rows[is_teaching[rows]], calibrating, generator, own)
                    )
                    numbers[code] = len(calibrations) - 1
            return numbers

        # A family's complete periods speak for those that have no label yet.
        is_partial = (self.labelled > 0) & (self.unlabelled > 0)
        count = int(self.families.max()) + 1
        owners = np.zeros(len(self.families), np.intp)
        is_apart = np.zeros(len(owners), np.bool_)
        is_waiting = (np.bincount(self.families) > 1) & (tally(self.families, count, self.unlabelled) > 0)
        is_teaching = (tally(self.codes[is_complete], len(owners), None) > 0) & is_waiting[self.families]
        if count > 1 and is_teaching.any():
            families = self.families[self.codes]
            found = test(plain, families, count, is_teaching[self.codes])
            sizes = (tally(self.families, count, each) for each in (self.labelled * is_teaching, self.unlabelled))
            differs = found.may_be_real(*sizes) & ~found.may_be_early
            is_apart = (differs & (found.p_value < LIKELY))[self.families]
            owners = recalibrate(families, differs, is_complete)[self.families]

        def completed(owners: Ints, is_set_aside: Bools) -> Completion:
            unlabelled = plain.unlabelled | is_set_aside[self.codes]
            return Completion(calibrations, everyone, unlabelled, owners[self.codes] if owners.any() else None)

        by_family = completed(owners, np.zeros(len(owners), np.bool_))
        if not is_partial.any():
            return Readings([by_family], plain.unlabelled, np.zeros_like(is_complete)), is_apart[self.codes]
        found = test(by_family, self.codes, len(owners), is_partial[self.codes])
        # Labels come by the same way in every group, so a mild bias may show only in all of them together.
        together = found
        if np.count_nonzero(is_partial) > 1:
            together = test(by_family, np.zeros_like(self.codes), 1, is_partial[self.codes])
        may_be_early = found.may_be_early | (is_partial & together.may_be_early & (together.p_value < SUSPECT))
        may_be_real = found.may_be_real(self.labelled, self.unlabelled)
        own = recalibrate(self.codes, may_be_real, ~plain.unlabelled)
        own = np.where(own > 0, own, owners)
        is_likely = found.p_value < LIKELY
        is_early = is_likely & found.may_be_early
        both = recalibrate(self.codes, found.beyond_early < SUSPECT / 2, ~plain.unlabelled, found.expected)
        likeliest = np.where(is_likely & ~is_early, own, owners)
        likeliest = np.where(is_early & (found.beyond_early < LIKELY), both, likeliest)
        completions = [
            completed(likeliest, is_early),
            completed(np.where(may_be_early, owners, likeliest), may_be_early),
            completed(own, is_early & ~may_be_real),
            completed(np.where(both > 0, both, likeliest), is_early | (both > 0)),
        ]
        is_clear = is_early & (found.p_value * np.count_nonzero(is_partial) < 0.05)
        is_doubted = is_apart | is_likely | may_be_early | (is_partial & (together.p_value < SUSPECT))
        return Readings(completions, plain.unlabelled, is_clear[self.codes] & ~plain.unlabelled), is_doubted[self.codes]


def _explained(places: Ints, counts: Floats) -> float:
    """R² of whether a row is unlabelled, on one grouping column."""
    sizes = tally(places, 0, counts.sum(axis=1))
    shares = tally(places, 0, counts[:, 1]) / np.maximum(sizes, 1)
    mean = counts[:, 1].sum() / sizes.sum()
    return float(sizes @ (shares - mean) ** 2 / (sizes.sum() * mean * (1 - mean) or 1))
