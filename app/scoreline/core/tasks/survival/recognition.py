"""Finds a duration, whether it ended in the event, and risks."""

from scoreline.core.engine.profiles import Profile, significance
from scoreline.core.engine.recognition import EVIDENT, NAMED, RELATED, Candidates, Guess

DURATION = {"duration", "time", "futime", "survtime", "tenure", "days", "months", "years", "tte"}
EVENT = {"event", "status", "dead", "death", "died", "observed"}
RISK = {"risk", "hazard", "lp"}


def recognise(table: Candidates) -> Guess | None:
    amounts = [column for column in table.shortlist if column.is_amount]
    durations = [each for each in amounts if each.says(DURATION) and not each.is_output and each.ends[0] >= 0]
    events = [each for each in table.shortlist if each.says(EVENT) and not each.is_output and each.ends == (0, 1)]
    events = [each for each in events if each.n_distinct == 2]
    outputs = [each for each in amounts if each not in durations and (each.is_output or each.says(RISK))]
    # A classifier's table may hold a duration too, but its score does not order the events in time.
    risks = [risk for risk in outputs if any(_hastens(risk, one, other) for one in durations for other in events)]
    if not risks:
        return None
    guess = Guess(EVIDENT + NAMED, outputs={each.name for each in outputs})
    guess.choose("duration", durations)
    guess.choose("event", events)
    guess.add_models([{"name": risk.name, "y_score": risk.name} for risk in risks])
    return guess


def _hastens(risk: Profile, duration: Profile, event: Profile) -> bool:
    if (risk.name, duration.name, event.name) == ("y_score", "duration", "event"):
        return True
    seen = event.sample == 1
    return significance(risk.sample[seen], duration.sample[seen]) < -RELATED
