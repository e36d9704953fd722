"""Every metric that scikit-learn has, in every shape and under each option, through `scoreline.metric` on arrays."""

from collections.abc import Iterator
from functools import partial

import scoreline
from benchmarks.measuring import Row, agree_on_reply, race, speed_up
from benchmarks.peers import reference
from benchmarks.services import Services
from benchmarks.sweep import LARGE, QUADRATIC, SECONDS, SMALL, Case, Figures, every_case, has_peer


def against_scikit_learn(_: Services, case: Case, rows: int) -> Figures:
    name = case.metric.name
    if not case.is_taken() or not has_peer(case, rows):
        return
    fields = case.fields(QUADRATIC.get(name, rows) if rows == LARGE else rows)
    calls = partial(scoreline.metric, name, **fields), partial(reference.score, name, fields)
    ours, theirs = race(*calls, seconds=SECONDS[rows])
    if not case.differs:
        agree_on_reply(ours.result.model_dump(exclude_unset=True), theirs.result)
    yield speed_up(ours, theirs, "scikit-learn in process", 1 if rows == SMALL else 3)


def rows_in_process() -> Iterator[Row]:
    for size, rows in (("small", SMALL), ("large", LARGE)):
        for case in every_case():
            if reference.function_of(case.metric.name) and case.shape != "indented":
                measure = partial(against_scikit_learn, case=case, rows=rows)
                yield Row(f"sweep/python-{size}/{case.path}", f"{case.work(rows)}, in process", measure)
