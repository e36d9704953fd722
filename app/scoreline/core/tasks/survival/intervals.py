"""However many rows there are, it is the events that limit how well an order can be judged."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from scoreline.core.arrays import Bools, Floats
from scoreline.core.engine.declaration import Options
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.inference.intervals.effective_size import Evidence
from scoreline.core.inference.intervals.method import FEW_IN_A_CLASS
from scoreline.core.inference.intervals.methods import Score
from scoreline.core.tasks.survival.rows import events_before


def _events(sample: Sample[Any], options: Options) -> Floats:
    horizon = math.nextafter(options["times"][-1], math.inf) if "times" in options else options["horizon"]
    return sample.summary(Mean, term=Term(events_before, (("horizon", horizon),))).total


@dataclass(frozen=True)
class ScoreOfEvents(Score):
    def scarcities(self, scorer: Scorer, evidence: Evidence) -> Iterator[tuple[Floats, Bools, str]]:
        events = self.size(scorer, evidence).rows.round()
        yield events, events < FEW_IN_A_CLASS, "events"
        yield from super().scarcities(scorer, evidence)


BY_EVENTS = ScoreOfEvents(trials=_events)
