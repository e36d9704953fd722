"""Which units trade their two predictions in each permutation, and what the permuted differences show."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints
from scoreline.core.caching import cached_property
from scoreline.core.errors import Notice
from scoreline.core.inference.comparison.classical import Test, too_few
from scoreline.core.inference.permutation import ROUNDING
from scoreline.core.inference.resampling import blocks
from scoreline.core.segments import owners_of

METHOD = "permutation"


@dataclass(frozen=True)
class Settings:
    level: float
    permutations: int
    seed: int


@dataclass(frozen=True, eq=False)
class Swaps:
    copies: Floats
    """How many identical units each stands for. Each of them is swapped by itself."""

    matters: Bools
    """False where the models agree, so that a swap changes nothing."""

    settings: Settings

    @cached_property
    def _listed(self) -> Ints | None:
        """The units whose swaps are enumerated, once for each copy; None when there are too many."""
        for chosen in (self.copies, self.copies * self.matters):
            # Swapping all units only changes the sign, so one of them stays.
            if chosen.sum() - 1 <= math.log2(self.settings.permutations):
                return owners_of(chosen.astype(np.intp))
        return None

    def draw(self, width: int) -> Iterator[Floats]:
        """Blocks of how many copies of each unit are swapped."""
        generator, total = np.random.default_rng(self.settings.seed), self.settings.permutations
        drawn, listed, start = self.copies.astype(np.int64), self._listed, 0
        if listed is not None:
            drawn[listed] = 0
            patterns = 1 << max(len(listed) - 1, 0)
            # The other units leave the p-value alone, but the interval needs their draws.
            total = total // patterns * patterns if drawn.any() else patterns
        single, several = drawn == 1, np.flatnonzero(drawn > 1)
        for size in blocks(total, width):
            coins = generator.integers(256, size=(size, len(drawn) // 8 + 1), dtype=np.uint8)
            swapped = (np.unpackbits(coins, axis=1, count=len(drawn)) & single).astype(np.float64)
            swapped[:, several] = generator.binomial(drawn[several], 0.5, (size, len(several)))
            for bit, unit in enumerate(() if listed is None else listed[1:]):
                swapped[:, unit] += np.arange(start, start + size) >> bit & 1
            start += size
            yield swapped

    def test(self, difference: float, permuted: Floats, moved: Floats, size: float) -> Test:
        """`moved` is the share of the weight that each permutation swapped, and `size` that of the two values.

        Were the true difference d, removing it would leave `permuted - d (1 - 2 moved)` against `difference - d`.
        Each permutation is then as extreme as the data for the d between two ends, and the interval holds every d
        that enough of them accept. For a mean of per-row terms, that inverts the test exactly.
        """
        defined = np.isfinite(permuted)
        permuted, moved, itself = permuted[defined], moved[defined], int(self._listed is None)
        total, slack = len(permuted) + itself, ROUNDING * size
        if not len(permuted):
            return Test(METHOD, warnings=(Notice("undefined", "No permutation leaves both values defined."),))
        p_value = (int(np.count_nonzero(np.abs(permuted) >= abs(difference) - slack)) + itself) / total

        gaps = np.stack([difference - permuted, difference + permuted])
        ends = np.where(np.abs(gaps) <= slack, 0, gaps) / (2 * np.stack([moved, 1 - moved]))
        is_whole = np.minimum(moved, 1 - moved) < ROUNDING
        lows = np.sort(np.where(is_whole, -np.inf, ends.min(axis=0)))
        highs = np.sort(np.where(is_whole, np.inf, ends.max(axis=0)))
        rank = min(math.floor((1 - self.settings.level) * total + 1e-9) - itself, len(lows) - 1)
        low, high = (float(lows[rank]), float(highs[-1 - rank])) if rank >= 0 else (-math.inf, math.inf)
        scarce = "permutations" if itself else f"independent units ({self.copies.sum():.0f})"
        return Test(METHOD, p_value, low, high, too_few(scarce) if math.isinf(low) or math.isinf(high) else ())
