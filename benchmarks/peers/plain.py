"""The service that anyone would write: FastAPI, pydantic lists and scikit-learn."""

import io
import json
from typing import Annotated, Any

import numpy as np
import pandas as pd
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.peers import reference

CURVE_POINTS = 500

app = FastAPI()

# Each wrong type fails at its first value, so that the union costs no more than the one list that a real service has.
Integers, Numbers, Texts = (Annotated[list[cell], Field(fail_fast=True)] for cell in (int, float, str))
Values = Annotated[
    Integers | Numbers | Texts | Annotated[list[Integers], Field(fail_fast=True)] | list[Numbers] | None,
    Field(union_mode="left_to_right"),
]


class Scores(BaseModel):
    y_true: list[int]
    y_score: list[float]


class Sliced(Scores):
    group_by: dict[str, list[int]]


class Record(BaseModel):
    y_true: int
    y_score: float


class Columns(BaseModel):
    model_config = ConfigDict(extra="allow")

    y_true: Values = None
    y_pred: Values = None
    y_score: Values = None
    features: Values = None
    x: list[float] | None = None
    y: list[float] | None = None
    sample_weight: list[float] | None = None

    def arrays(self) -> dict[str, Any]:
        return reference.with_arrays({name: value for name, value in self if value is not None})


class Retrieval(BaseModel):
    qrels: dict[str, dict[str, int]]
    run: dict[str, dict[str, float]]


def for_json(result: Any) -> Any:
    """Curves are thinned, as Scoreline's are, so that neither side is timed on a longer reply."""
    if isinstance(result, tuple):
        return [for_json(part[:: len(part) // CURVE_POINTS + 1] if np.ndim(part) else part) for part in result]
    if result is None or (isinstance(result, float) and np.isnan(result)):
        return None
    return result if isinstance(result, dict) else np.nan_to_num(result).tolist()


@app.get("/healthz")
def health() -> dict[str, str]:
    return {"status": "ok"}


@app.post("/roc_auc")
def roc_auc(body: Scores) -> dict[str, float]:
    return {"value": roc_auc_score(np.array(body.y_true), np.array(body.y_score))}


@app.post("/roc_auc/records")
def roc_auc_of_records(records: list[Record]) -> dict[str, float]:
    truth, scores = np.array([each.y_true for each in records]), np.array([each.y_score for each in records])
    return {"value": roc_auc_score(truth, scores)}


@app.post("/roc_auc/lines")
async def roc_auc_of_lines(request: Request) -> dict[str, float]:
    return roc_auc_of_records([Record(**json.loads(line)) for line in (await request.body()).splitlines()])


@app.post("/metrics/{name}")
def one(name: str, body: Columns) -> JSONResponse:
    return JSONResponse(for_json(reference.score(name, body.arrays())))


@app.post("/workbook/{name}")
async def one_of_workbook(name: str, request: Request) -> JSONResponse:
    table = pd.read_excel(io.BytesIO(await request.body()), engine="calamine")
    return JSONResponse(for_json(reference.score(name, {**table, **request.query_params})))


@app.post("/evaluate")
def many(body: Columns) -> JSONResponse:
    arrays = body.arrays()
    return JSONResponse({name: for_json(reference.score(name, arrays)) for name in arrays["metrics"]})


@app.post("/slices")
def slices(body: Sliced) -> list[dict[str, float]]:
    table = pd.DataFrame({"truth": np.array(body.y_true), "score": np.array(body.y_score), **body.group_by})
    return [
        {"roc_auc": roc_auc_score(part.truth, part.score), "f1": f1_score(part.truth, part.score >= 0.5)}
        for _, part in table.groupby(list(body.group_by))
    ]


@app.post("/retrieval")
def retrieval(body: Retrieval) -> dict[str, float]:
    return reference.trec_scores(body.qrels, body.run)
