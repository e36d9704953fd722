"""A report beside Evidently's, each from a pandas frame in memory to HTML."""

from collections.abc import Iterator

import pandas as pd

import scoreline
from benchmarks import shapes
from benchmarks.measuring import Figure, Row, agree, race, speed_up
from benchmarks.monitoring.targets import MILLION, SECONDS, peer
from benchmarks.services import Services


def against_evidently(_: Services) -> Iterator[Figure]:
    columns = shapes.binary(MILLION)
    rows = pd.DataFrame({name: columns[name] for name in ("y_true", "y_score")})
    (ours,) = race(lambda: scoreline.report("classification", rows, format="html"), seconds=SECONDS)
    theirs = peer("evidently-report", rows, rows.head(0))
    agree(scoreline.report("classification", rows).metrics["roc_auc"].value, theirs.result)
    yield speed_up(ours, theirs, "Evidently", 5)


ROWS = [Row("targets/report", "A classification report on 1M rows, as HTML", against_evidently)]
