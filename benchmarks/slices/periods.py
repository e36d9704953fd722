"""A search with `time`, on days that err alike or do not: once with no outage, and once with one of 21 days."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, logit

from benchmarks.slices.populations import is_within
from benchmarks.trials import ask, generator_for

HEADING = "How often `search` finds an outage"
LEGEND = (
    "A model errs on 10% of 100 rows a day, and on 25% during 21 days. Each day's log odds of an error may also vary, "
    "with the standard deviation and the correlation with the day before that the title gives. The day, a daily "
    "temperature and two columns of the rows are searched, with `time`. The target for false alarms is 5% at most."
)
COLUMNS = ["Days vary by", "Days", "False alarms", "Outage found first"]
ROWS_A_DAY = 100
OUTAGE_DAYS = 21
MOST_ALARMS = 0.05


@dataclass(frozen=True)
class Scenario:
    deviation: float
    correlation: float
    days: int

    @property
    def title(self) -> str:
        return f"{self.deviation}, correlation {self.correlation}"

    def simulate(self, trials: int) -> tuple[list[str], bool]:
        chance = generator_for(self.title, self.days)
        alarms = np.mean([self._trial(chance, 0.1)[0] for _ in range(trials)])
        found = np.mean([self._trial(chance, 0.25)[1] for _ in range(trials)])
        return [str(self.days), f"{alarms:.1%}", f"{found:.0%}"], is_within(alarms, trials, MOST_ALARMS)

    def _series(self, chance: np.random.Generator, correlation: float) -> np.ndarray:
        steps = chance.normal(0, np.sqrt(1 - correlation**2), 2 * self.days)
        return lfilter([1], [1, -correlation], steps)[self.days :]

    def _trial(self, chance: np.random.Generator, rate: float) -> tuple[bool, bool]:
        day = np.arange(self.days).repeat(ROWS_A_DAY)
        start = chance.integers(self.days - OUTAGE_DAYS)
        is_out = (day >= start) & (day < start + OUTAGE_DAYS)
        odds = logit(np.where(is_out, rate, 0.1)) + self.deviation * self._series(chance, self.correlation)[day]
        truth = chance.random(len(day)) < 0.5
        over = {
            "day": day,
            "temperature": self._series(chance, 0.8)[day],
            "device": chance.choice(["phone", "tablet", "desktop"], len(day)),
            "age": chance.integers(21, 71, len(day)),
        }
        rows = {"y_true": truth, "y_pred": truth ^ (chance.random(len(day)) < expit(odds)), "time": day, "over": over}
        found = ask("search", "classification", rows)["slices"]
        if not found or not isinstance(days := found[0]["where"].get("day"), dict):
            return bool(found), False
        is_named = (day >= days.get("gte", 0)) & (day < days.get("lt", self.days))
        return True, (is_named & is_out).sum() >= 0.5 * max(is_named.sum(), is_out.sum())


SCENARIOS = [
    Scenario(0, 0, 90),
    Scenario(0, 0, 365),
    Scenario(0.3, 0, 120),
    Scenario(0.3, 0.7, 120),
    Scenario(0.5, 0.9, 120),
]
