"""Calls a server through the generated package `client`: by hand, and then with every operation's example."""

import importlib
import io
import json
import sys
from pathlib import Path

from client import Client, models
from client.api.classification import f1, roc_auc
from client.api.evaluate import evaluate_classification
from client.api.plots import plot_roc_curve
from client.types import File

client = Client(sys.argv[1], raise_on_unexpected_status=True, httpx_args={"trust_env": False})
columns = {"y_true": [0, 0, 1, 1], "y_score": [0.1, 0.4, 0.35, 0.8]}
records = [{"truth": truth, "p": score} for truth, score in zip(*columns.values(), strict=True)]
table = File(io.BytesIO(b"truth,p\n0,0.1\n0,0.4\n1,0.35\n1,0.8\n"), "scores.csv")
many = models.EvaluateClassificationRequest(
    **columns,
    metrics=["accuracy", models.ClassificationChoice("fbeta", beta=2, key="f2")],
    interval=models.IntervalOptions(level=0.9),
    group_by={"site": ["a", "b", "a", "b"]},
)
reply = evaluate_classification.sync(client=client, body=many)
found = {
    "areas": [
        roc_auc.sync(client=client, body=models.RocAucRequest(**columns)).value,
        roc_auc.sync(client=client, body=models.RocAucRequest(rows=records), y_true="truth", y_score="p").value,
        roc_auc.sync(client=client, body=models.Parts(data=table), y_true="truth", y_score="p").value,
    ],
    "f1": f1.sync(client=client, body=models.F1Request(y_true=[0, 0], y_pred=[0, 0], zero_division=1)).value,
    "f2": reply.metrics["f2"].value,
    "level": reply.metrics["accuracy"].interval.level,
    "sites": [group.key["site"] for group in reply.groups],
    "code": roc_auc.sync(client=client, body=models.RocAucRequest(y_true=[0, 1], y_score=[0.5])).code,
    "picture": plot_roc_curve.sync(client=client, body=models.RocCurvePlotRequest(**columns)).payload.read(4).decode(),
    "failed": [],
}

for methods in json.loads(Path(sys.argv[2]).read_bytes())["paths"].values():
    operation = methods.get("post")
    if operation and "$ref" in (body := operation["requestBody"]["content"]["application/json"])["schema"]:
        module = importlib.import_module(f"client.api.{operation['tags'][0]}.{operation['operationId']}")
        request = getattr(models, body["schema"]["$ref"].rpartition("/")[2]).from_dict(body["example"])
        answer = module.sync_detailed(client=client, body=request)
        is_whole = isinstance(answer.parsed, File) or answer.parsed.to_dict() == json.loads(answer.content)
        if answer.status_code != 200 or not is_whole or request.to_dict() != body["example"]:
            found["failed"].append(operation["operationId"])

print(json.dumps(found))
