"""A real PostgreSQL on a free loopback port, for tests and benchmarks."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from glob import glob
from pathlib import Path

from tests.servers import free_port, wait_until

FOLDERS = sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)
"""Debian keeps the server's programs off the path."""

PASSWORD = "pass-of-the-test"


@dataclass
class Postgres:
    programs: Path
    port: int

    def address(self, user="postgres"):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def run(self, sql, env=None):
        """What psql prints, a line for each row."""
        command = [self.programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", self.address()]
        done = subprocess.run(command, input=sql, capture_output=True, text=True, env=os.environ | (env or {}))
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()


@contextmanager
def running_postgres(initdb, *settings):
    programs = Path(initdb).resolve().parent
    # It refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        quiet = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        options = ["-U", "postgres", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-locale"]
        subprocess.run([programs / "initdb", "--no-sync", *options, "data"], check=True, **quiet)
        port = free_port()
        settings = (f"port={port}", "listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", *settings)
        process = subprocess.Popen([programs / "postgres", "-D", "data", *(f"--{each}" for each in settings)], **quiet)
        try:
            ask = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_until(lambda: subprocess.run(ask).returncode == 0)
            yield Postgres(programs, port)
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()
