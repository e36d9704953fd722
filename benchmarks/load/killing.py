"""Workers are killed at random under load. Each death may cost one request, and nothing else."""

import random
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.load.traffic import conclude, repeated, roc_auc_call, send
from benchmarks.memory import tree_of
from tests.servers import running_server

SECONDS = 20


def kill_workers(front: int, killed: set[int]) -> None:
    chance, end = random.Random(0), time.monotonic() + SECONDS
    while time.monotonic() < end:
        time.sleep(chance.uniform(0.05, 0.4))
        with suppress(psutil.Error, OSError, IndexError):
            scores = {each: Path(f"/proc/{each.pid}/oom_score_adj").read_text() for each in tree_of(front)[1:]}
            worker = chance.choice([each for each, score in scores.items() if int(score) == 1000])
            worker.kill()
            killed.add(worker.pid)


def main() -> None:
    calls = [roc_auc_call(rows) for rows in (100, 5000, 5000, 300_000, 300_000, 1_000_000)]
    killed: set[int] = set()
    with running_server() as server:
        (killer := threading.Thread(target=kill_workers, args=(server.process.pid, killed))).start()
        outcomes = send(server.port, [repeated(call, SECONDS) for call in calls])
        killer.join()
        afterwards = send(server.port, [calls])
    print(f"{len(killed)} workers killed: {dict(outcomes)}")
    conclude(
        {
            "every reply is right or a 500": set(outcomes) == {"right", "status 500"},
            "no more requests failed than workers were killed": outcomes["status 500"] <= len(killed),
            "the server is whole afterwards": set(afterwards) == {"right"},
        }
    )


if __name__ == "__main__":
    main()
