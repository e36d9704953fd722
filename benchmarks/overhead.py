"""What the server spends on a small request, beside a plain service and a bare route that checks nothing."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks import shapes
from benchmarks.bodies import as_json
from benchmarks.measuring import Figure, Row, Timing, agree, cost, speed_up
from benchmarks.services import Service, Services

TURNS = 15
REQUESTS_A_TURN = 400


def cpu_seconds(service: Service) -> float:
    """Of all the server's threads, from the scheduler's own count of nanoseconds."""
    threads = Path(f"/proc/{service.server.process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def auc_cpu(services: Services) -> Iterator[Figure]:
    body = as_json({name: column for name, column in shapes.binary(100).items() if name != "y_pred"})
    rivals = {services.ours: "/v1/metrics/roc_auc", services.expert: "/roc_auc", services.plain: "/roc_auc"}
    calls, turns = {each: each.post(path, body) for each, path in rivals.items()}, {each: [] for each in rivals}
    for _ in range(TURNS):
        for service, call in calls.items():
            start = cpu_seconds(service)
            for _ in range(REQUESTS_A_TURN):
                call()
            turns[service].append((cpu_seconds(service) - start) / REQUESTS_A_TURN)
    ours, bare, plain = (Timing(statistics.median(turns[each]), calls[each]()) for each in rivals)
    agree(ours.reply["value"], bare.reply["value"])
    agree(ours.reply["value"], plain.reply["value"])
    yield speed_up(ours, plain, "plain", 5.5)
    yield cost(ours.seconds, bare.seconds, "the CPU time of a bare route on orjson and scors", 1.4)


ROWS = [Row("targets/auc-100-cpu", "ROC AUC, 100 rows, the server's CPU", auc_cpu)]
