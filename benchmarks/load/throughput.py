"""Requests a second under wrk for a 100-row ROC AUC: Scoreline with every guard on, beside the plain service."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.load.traffic import JSON, Call, conclude, roc_auc_call, send
from tests.servers import running_server

PLAIN = (sys.executable, "-m", "uvicorn", "benchmarks.peers.plain:app", "--no-access-log")
PLAIN_PATH = "/roc_auc"
ORIGIN = "https://dashboard.example"
HEADERS = JSON | {"authorization": "Bearer key", "origin": ORIGIN, "accept-encoding": "gzip"}


def requests_a_second(port: int, call: Call, connections: int, seconds: int) -> float:
    assert send(port, [[call] * 50]) == {"right": 50}
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "post.lua")
        script.write_text(f'wrk.method = "POST"\nwrk.body = [==[{call.body.decode()}]==]\n')
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", f"-s{script}"]
        command += [f"-H{name}: {value}" for name, value in call.headers.items()]
        report = subprocess.check_output([*command, f"http://127.0.0.1:{port}{call.path}"], text=True)
    assert not re.search("Non-2xx|Socket errors", report), report
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", report)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10, help="for each of the four runs")
    seconds = parser.parse_args().seconds
    if not shutil.which("wrk"):
        sys.exit("This needs wrk.")
    call, ratios = roc_auc_call(100), {}
    with running_server(api_keys="key", cors_origins=ORIGIN) as scoreline, running_server(command=PLAIN) as plain:
        for connections in (1, 32):
            ours, theirs = (
                requests_a_second(server.port, Call(path, call.body, HEADERS, value=call.value), connections, seconds)
                for server, path in ((scoreline, call.path), (plain, PLAIN_PATH))
            )
            ratios[connections] = ours / theirs
            print(
                f"{connections:2} at a time: {ours:,.0f} requests a second, plain {theirs:,.0f}, {ours / theirs:.1f}x"
            )
    conclude({"one request at a time is at least 4x as fast as plain": ratios[1] >= 4})


if __name__ == "__main__":
    main()
