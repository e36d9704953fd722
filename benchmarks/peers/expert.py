"""The service that someone who cares for speed would write: FastAPI, orjson and scors."""

import numpy as np
import orjson
import scors
from fastapi import FastAPI, Request, Response

app = FastAPI()


@app.get("/healthz")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@app.post("/roc_auc")
async def roc_auc(request: Request) -> Response:
    body = orjson.loads(await request.body())
    value = scors.roc_auc(np.array(body["y_true"], np.uint8), np.array(body["y_score"], np.float64))
    return Response(orjson.dumps({"value": value}), media_type="application/json")


@app.post("/receive")
async def receive(request: Request) -> int:
    return sum([len(chunk) async for chunk in request.stream()])
