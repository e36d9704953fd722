"""One of two replicas behind the shipped nginx configuration is stopped halfway through a load."""

import argparse
import shutil
import sys
import threading

from benchmarks.load.traffic import conclude, repeated, roc_auc_call, send
from tests.proxy import running_proxy
from tests.servers import running_server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    nginx = shutil.which("nginx") or shutil.which("/usr/sbin/nginx") or sys.exit("This needs nginx.")
    calls = [roc_auc_call(100)] * 6 + [roc_auc_call(200_000)] * 2
    with running_server() as first, running_server() as second, running_proxy(nginx, first, second) as proxy:
        threading.Timer(options.seconds / 2, first.process.terminate).start()
        outcomes = send(proxy.port, [repeated(call, options.seconds) for call in calls])
        has_stopped = first.process.poll() is not None
        served = [replica.log().count('"method":"POST"') for replica in (first, second)]
    print(f"{outcomes.total():,} requests from {len(calls)} clients in {options.seconds:g} s: {dict(outcomes)}")
    print(f"the stopped replica logged {served[0]:,} and the other {served[1]:,}")
    conclude(
        {
            "a replica served and then stopped": served[0] > 0 and has_stopped,
            "no request is lost": set(outcomes) == {"right"},
        }
    )


if __name__ == "__main__":
    main()
