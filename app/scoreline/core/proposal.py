"""Proposes the task and the columns with which to score a table. Each task recognises its own."""

from collections.abc import Sequence

import numpy as np

from scoreline.core.catalogue import TASKS
from scoreline.core.engine.profiles import Profile
from scoreline.core.engine.recognition import NAMED, Candidates, Guess

SHORTLIST = 40
CORRELATED_COLUMNS = 2000
CORRELATED_ROWS = 500


def propose(profiles: Sequence[Profile], chosen: str | None = None) -> tuple[str, Guess]:
    """With a `chosen` task, only its columns."""
    readable = [column for column in profiles if column.n_present]
    guesses = {}
    with np.errstate(all="ignore"):
        candidates = Candidates(readable, _shortlist([column for column in readable if not column.is_identifier]))
        for task in [TASKS[chosen]] if chosen else TASKS.values():
            if task.recognise and (guess := task.recognise(candidates)):
                guesses[task.name] = guess
    if chosen:
        return chosen, guesses.get(chosen, Guess(0))
    name = max(guesses, key=lambda name: guesses[name].fit)
    best = guesses[name]
    rivals = {name: guess for name, guess in guesses.items() if guess.fit > best.fit - NAMED}
    if len(rivals) > 1:
        best.unsure = {"task": [name, *(other for other in rivals if other != name)], **best.unsure}
        for field, value in list(best.request.items()):
            others = [guess.request[field] for guess in rivals.values() if guess.request.get(field, value) != value]
            if others:
                best.unsure[field], best.models = [best.request.pop(field), *others], []
    return name, best


def _shortlist(columns: Sequence[Profile]) -> list[Profile]:
    """In a wide table: the columns with telling names, and those that go most closely with a model's output."""
    if len(columns) <= SHORTLIST:
        return list(columns)
    outputs = sorted((column for column in columns if column.is_output), key=lambda column: not column.is_discrete)
    truths = sorted((column for column in columns if column.truth_clue), key=lambda column: -column.truth_clue)
    # Tools put their results at either end of a table.
    chosen = {*outputs[: SHORTLIST // 2], *truths[: SHORTLIST // 8], *columns[:3], *columns[-3:]}
    half = CORRELATED_COLUMNS // 2
    flat = [each for each in dict.fromkeys([*columns[:half], *columns[-half:]]) if each.sample.ndim == 1]
    if flat:
        values = np.array([column.sample[:: len(column.sample) // CORRELATED_ROWS | 1] for column in flat])
        values = np.nan_to_num(values - np.nansum(values, axis=1, keepdims=True) / (values == values).sum(1)[:, None])
        values = np.nan_to_num(values / np.linalg.norm(values, axis=1, keepdims=True)).astype(np.float32)
        against = np.flatnonzero([column.is_output or column.truth_clue or not outputs for column in flat])
        closeness = np.abs(values @ values[against].T)
        closeness[against, np.arange(len(against))] = 0
        ranked = (flat[place] for place in np.argsort(-closeness.max(axis=1, initial=0), kind="stable"))
        chosen.update([column for column in ranked if not column.is_output][: SHORTLIST // 2])
    return [column for column in columns if column in chosen]
