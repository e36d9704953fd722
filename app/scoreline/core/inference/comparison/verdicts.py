"""From the tests of one metric to adjusted p-values, verdicts, and the places that each model may hold."""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal, TypeAlias, get_args

import numpy as np

from scoreline.core.engine.notices import notices
from scoreline.core.engine.results import Result
from scoreline.core.errors import quote
from scoreline.core.inference.multiplicity import holm

Verdict: TypeAlias = Literal["a_better", "b_better", "inconclusive", "undefined"]
VERDICTS = np.array(get_args(Verdict), object)


def judge(differences: Sequence[Result], own: Sequence[Result], names: Sequence[str], level: float) -> None:
    """Completes each pair's difference and gives each model its `rank`. All pairs and groups are one family."""
    scorer = own[0].scorer
    adjusted = holm(np.array([each.analyses["p_value"] for each in differences]))
    is_defined = [np.isfinite(np.nan if each.outcome.value is None else each.outcome.value) for each in own]
    beaten_by, beats = np.zeros((2, len(own), *own[0].shape), np.intp)
    for (a, b), result, p_adjusted in zip(combinations(range(len(own)), 2), differences, adjusted, strict=True):
        is_tested = np.isfinite(p_adjusted)
        is_decided = (p_adjusted <= 1 - level + 1e-15) & (scorer.better is not None)
        is_ahead = (np.asarray(result.outcome.value) > 0) == (scorer.better == "higher")
        cases = [is_decided & is_ahead, is_decided, is_tested & (scorer.better is not None)]
        said = result.analyses
        result.analyses = {
            **{name: said[name] for name in ("low", "high", "p_value")},
            "p_adjusted": p_adjusted,
            "method": said["method"],
            "verdict": VERDICTS[np.select(cases, range(3), 3)],
        }
        for winner, loser, won in ((a, b, is_decided & is_ahead), (b, a, is_decided & ~is_ahead)):
            beats[winner] += won
            beaten_by[loser] += won
        name = scorer.metric.name
        if own[0].outcome.value is None:
            result.warnings += notices(np.True_, "undefined", f"{name} gives no single value to compare.")
            continue
        for model in (a, b):
            result.warnings += notices(
                ~is_defined[model], "undefined", f"{name} is undefined for {quote(names[model])}."
            )
        overflows = is_defined[a] & is_defined[b] & ~np.isfinite(np.asarray(result.outcome.value))
        result.warnings += notices(overflows, "undefined", f"{name} is undefined for so large a difference.")
        if scorer.better is None:
            result.warnings += notices(is_tested, "no_direction", f"Neither a higher nor a lower {name} is better.")
    for result, defined, above, below in zip(own, is_defined, beaten_by, beats, strict=True):
        places = {"low": 1 + above, "high": len(own) - below}
        is_ranked = defined & result.is_ranked
        result.analyses["rank"] = {end: np.where(is_ranked, each, np.array(None)) for end, each in places.items()}
