"""Files as people save them beside clean ones, a join beside pandas, and TREC files beside JSON."""

import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks import shapes
from benchmarks.bodies import FORMATS, as_csv, as_json, as_trec, multipart
from benchmarks.measuring import Figure, Row, agree, cost, megabytes, race, speed_up
from benchmarks.services import Body, Services, footprint
from benchmarks.targets import AUC, MILLION, SECONDS, scored

Figures = Iterator[Figure]
Saver = Callable[[int], Body]


def clean(rows: int) -> Body:
    return as_csv(scored(rows))


def with_empty_rows(rows: int) -> Body:
    """One in a thousand, as a spreadsheet saves them, and a last line that is blank."""
    lines = clean(rows).content.split(b"\n")
    lines[500::1000] = [line + b"\n," for line in lines[500::1000]]
    return Body(b"\n".join(lines) + b"\n", "text/csv")


def with_title(rows: int) -> Body:
    return replace(body := clean(rows), content=b"Scores for March,2026-03-31\n\n" + body.content)


def with_decimal_commas(rows: int) -> Body:
    return FORMATS["decimal-commas"](scored(rows))


def untidy(services: Services, save: Saver) -> Figures:
    bodies = save(MILLION), clean(MILLION)
    ours, base = race(*(services.ours.post(AUC, body) for body in bodies), seconds=SECONDS)
    agree(ours.reply["value"], base.reply["value"])
    yield cost(ours.seconds, base.seconds, "the time of a clean file", 1.5)
    more, less = (footprint(AUC, body, save(20_000)).added for body in bodies)
    yield cost(more, less, "the memory of a clean file", 1.5, megabytes)


def join(services: Services, as_text: bool) -> Figures:
    columns, generator = scored(MILLION), np.random.default_rng(0)
    ids, order = generator.permutation(MILLION) + MILLION, generator.permutation(MILLION)
    ids = np.char.add("case_", ids.astype(str)) if as_text else ids
    data = as_csv({"id": ids, "y_score": columns["y_score"]}).content
    truth = as_csv({"id": ids[order], "y_true": columns["y_true"][order]}).content

    def with_pandas() -> float:
        table = pd.read_csv(io.BytesIO(data)).merge(pd.read_csv(io.BytesIO(truth)), on="id")
        return roc_auc_score(table["y_true"], table["y_score"])

    body = multipart({"data": ("data.csv", data), "truth": ("truth.csv", truth)})
    ours, theirs = race(services.ours.post(f"{AUC}?on=id", body), with_pandas, seconds=SECONDS)
    agree(ours.reply["value"], theirs.result)
    yield speed_up(ours, theirs, "pandas with scikit-learn, in process", 3)


def trec(services: Services) -> Figures:
    fields, path = shapes.retrieved(MILLION), "/v1/evaluate/ranking?metrics=map,mrr,ndcg@10"
    files, objects = race(*(services.ours.post(path, write(fields)) for write in (as_trec, as_json)), seconds=SECONDS)
    for name, result in files.reply["metrics"].items():
        agree(result["value"], objects.reply["metrics"][name]["value"])
    yield cost(files.seconds, objects.seconds, "the time of JSON", 2)


ROWS = [
    Row("targets/reading/empty-rows", "ROC AUC, 1M rows of CSV with empty rows", partial(untidy, save=with_empty_rows)),
    Row("targets/reading/title", "ROC AUC, 1M rows of CSV under a title", partial(untidy, save=with_title)),
    Row(
        "targets/reading/commas",
        "ROC AUC, 1M rows of CSV with decimal commas",
        partial(untidy, save=with_decimal_commas),
    ),
    Row("targets/reading/join", "ROC AUC, two CSV files of 1M rows joined on numbers", partial(join, as_text=False)),
    Row("targets/reading/join-text", "ROC AUC, two CSV files of 1M rows joined on text", partial(join, as_text=True)),
    Row("targets/reading/trec", "MAP, MRR and NDCG@10, 1M lines of TREC files", trec),
]
