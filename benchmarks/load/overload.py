"""Many clients send large bodies to a server with little memory, while another process asks for its health."""

import argparse
import http.client
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.load.traffic import conclude, repeated, roc_auc_call, send
from benchmarks.memory import peak_memory
from tests.servers import running_server

MEBIBYTE = 1 << 20


def health_milliseconds(port: int, seconds: float) -> list[float]:
    end, waits = time.monotonic() + seconds, []
    while (start := time.monotonic()) < end:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("GET", "/healthz")
        assert connection.getresponse().status == 200
        waits.append(1000 * (time.monotonic() - start))
        connection.close()
        time.sleep(0.02)
    return waits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--mebibytes", type=int, default=2048)
    parser.add_argument("--gzip", action="store_true")
    options = parser.parse_args()
    call = roc_auc_call(options.rows).compressed() if options.gzip else roc_auc_call(options.rows)
    with running_server(memory_bytes=options.mebibytes * MEBIBYTE) as server, ProcessPoolExecutor(1) as prober:
        probing = prober.submit(health_milliseconds, server.port, options.seconds)
        with peak_memory(server.process.pid) as memory:
            outcomes = send(server.port, [repeated(call, options.seconds) for _ in range(options.clients)])
        waits, peak = probing.result(), memory.value
    print(f"{options.clients} clients, {len(call.body):,} bytes each time, {options.seconds:g} s: {dict(outcomes)}")
    print(f"peak memory {peak:,.0f} MiB")
    print(f"/healthz, {len(waits)} times: median {np.median(waits):.1f} ms, worst {max(waits):.0f} ms")
    conclude(
        {
            "every reply is right or a 503": set(outcomes) - {"busy"} == {"right"},
            f"memory stays under {options.mebibytes:,} MiB": peak < options.mebibytes,
            "/healthz answers within 250 ms": max(waits) < 250,
        }
    )


if __name__ == "__main__":
    main()
