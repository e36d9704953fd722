"""A long mix of good and bad requests, with the server's memory read after each tenth."""

import argparse
import json
import random
from collections import Counter

from benchmarks.load.traffic import Call, conclude, predictions, roc_auc_call, send
from benchmarks.memory import tree_mebibytes, tree_of
from tests.servers import running_server

CLIENTS = 4


def mix() -> list[tuple[Call, float]]:
    """Each call with its share of the traffic."""
    small, columns = roc_auc_call(100), predictions(100)
    table = "y_true,y_score\n" + "".join(f"{truth},{score}\n" for truth, score in zip(*columns.values(), strict=True))

    def call(path: str, status: int = 200, **fields: object) -> Call:
        return Call(f"/v1/{path}", json.dumps(fields).encode(), status=status)

    models = [{"name": "a", "y_score": columns["y_score"]}, {"name": "b", "y_score": columns["y_score"][::-1]}]
    return [
        (small, 40),
        (roc_auc_call(1000, interval=True, curve=True), 5),
        (roc_auc_call(10_000), 3),
        (roc_auc_call(10_000).compressed(), 1),
        (roc_auc_call(300_000), 0.2),
        (Call(small.path, table.encode(), {"content-type": "text/csv"}, value=small.value), 10),
        (call("evaluate/classification", **columns), 10),
        (call("evaluate/classification", **columns, group_by={"fold": [0, 1, 2, 3] * 25}), 2),
        (call("evaluate/regression", y_true=columns["y_true"], y_pred=columns["y_score"]), 10),
        (call("evaluate/ranking", **columns, query_id=[0, 1, 2, 3] * 25), 3),
        (call("compare/classification", y_true=columns["y_true"], models=models, metrics=["roc_auc"]), 1),
        (call("plots/roc_curve", **columns), 0.2),
        (call("metrics/roc_auc", 422, y_true=[0, 1], y_score=[0.5]), 5),
        (call("metrics/rock_auc", 404, **columns), 5),
        (Call(small.path, small.body[:-9], status=400), 5),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    each = parser.parse_args().requests // (10 * CLIENTS)
    calls, shares = zip(*mix(), strict=True)
    chance, memory = random.Random(0), []
    with running_server() as server:
        outcomes: Counter[str] = send(server.port, [calls] * CLIENTS)
        for _ in range(10):
            outcomes += send(server.port, [chance.choices(calls, shares, k=each) for _ in range(CLIENTS)])
            memory.append(round(tree_mebibytes(tree_of(server.process.pid))))
    print(f"{outcomes.total():,} requests: {dict(outcomes)}")
    print("MiB after each tenth:", *memory)
    conclude(
        {
            "every reply is the expected one": set(outcomes) == {"right"},
            "the last three tenths are within 5% of the third to the fifth": max(memory[7:]) < 1.05 * max(memory[2:5]),
        }
    )


if __name__ == "__main__":
    main()
