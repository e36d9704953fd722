"""What `estimate` adds, as if every row were unlabelled, and so counted once as each class."""

from collections.abc import Sequence

from scoreline.core.cost import Cost
from scoreline.core.engine.observations import Observations
from scoreline.core.estimates.parts import CALL, DRAW, Part, shared
from scoreline.core.inference.estimation.analysis import Estimates
from scoreline.core.inference.estimation.estimator import COARSE_STEPS, FINE_STEPS, draws_for


def estimates_cost(analysis: Estimates, parts: Sequence[Part], observations: Observations) -> Cost:
    seconds, labelling, memory = [], 0.0, 0.0
    for part in parts:
        classes, rows, draws = max(part.size.classes, 2), part.size.rows, draws_for(analysis.level)
        drawn_share = min(2 * COARSE_STEPS / rows, 1)
        expanded = classes * (min(2 * FINE_STEPS / rows, 1) if classes == 2 else 1)
        drawing = part.replicates(draws * classes * drawn_share) + draws * CALL * (not part.scorer.batched)
        seconds.append(expanded * part.seconds + part.number * (CALL + part.is_one_number * drawing))
        labelling = max(labelling, part.number * (10 * CALL + 4 * DRAW * classes * rows * (draws * drawn_share + 1)))
        each = expanded * (part.effort.memory + 16 * part.size.values) + 80 * part.number * part.size.values
        memory = max(memory, each + part.block_memory(draws * classes))
    return Cost(shared(seconds) + labelling, memory)
