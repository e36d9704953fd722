"""The shipped nginx configuration, with only its addresses and folders changed."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.servers import ROOT, Server, free_port, is_listening, wait_until

CONFIGURATION = ROOT / "deploy" / "nginx.conf"


@contextmanager
def running_proxy(nginx, first, second):
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as name,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        folder, text = Path(name), CONFIGURATION.read_text()
        # Started by root, nginx's workers run as another user.
        folder.chmod(0o755)
        changes = {
            "/tmp/": f"{folder}/",
            "listen 8080": f"listen 127.0.0.1:{port}",
            "replica-1:8000": f"127.0.0.1:{first.port}",
            "replica-2:8000": f"127.0.0.1:{second.port}",
        }
        for shipped, local in changes.items():
            assert shipped in text
            text = text.replace(shipped, local)
        (folder / "nginx.conf").write_text(text)
        with (folder / "log").open("ab") as log:
            command = [nginx, "-e", "stderr", "-c", folder / "nginx.conf", "-g", "daemon off;"]
            process = subprocess.Popen(command, stdout=log, stderr=log)
        proxy = Server(process, port, client, folder / "log")
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port))
            assert process.poll() is None, proxy.log()
            yield proxy
        finally:
            process.terminate()
            process.wait()
