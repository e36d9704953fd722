"""An environment for the peers that need an older pandas."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

PEERS = ["evidently==0.7.23", "lifelines", "nannyml==0.13.1", "pandas<3", "pyarrow", "statsmodels"]
FOLDER = Path(os.environ.get("BENCHMARK_PEERS", Path.home() / ".cache" / "scoreline-peers"))


@cache
def interpreter() -> Path:
    python, installed = FOLDER / "bin" / "python", FOLDER / "installed"
    if not installed.exists() or installed.read_text().split() != PEERS:
        print(f"Installing Evidently, lifelines and NannyML in {FOLDER}, once.", flush=True)
        subprocess.run([sys.executable, "-m", "venv", FOLDER], check=True)
        if subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS]).returncode:
            raise RuntimeError("The peers did not install. NannyML needs Python 3.12 or older.")
        installed.write_text(" ".join(PEERS))
    return python
