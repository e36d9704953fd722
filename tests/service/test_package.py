import re
import subprocess
import sys
import tomllib
import zipfile

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.servers import ROOT


def test_the_wheel_holds_the_whole_package_and_serves_outside_the_checkout(tmp_path, serve):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    files = (path for path in (ROOT / "app").rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    with zipfile.ZipFile(wheel) as archive:
        assert {path.relative_to(ROOT / "app").as_posix() for path in files} <= set(archive.namelist())
    target = tmp_path / "installed"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-compile"]
    subprocess.run([*install, "--target", target, wheel], check=True)

    server = serve(command=(target / "bin" / "scoreline", "serve"), cwd=tmp_path, env={"PYTHONPATH": str(target)})
    body = {"y_true": [0, 0, 1, 1], "y_score": [0.1, 0.4, 0.35, 0.8]}
    assert server.client.post("/v1/metrics/roc_auc", json=body).json()["value"] == 0.75
    assert [server.client.get(path).status_code for path in ("/", "/docs", "/openapi.json")] == [200] * 3


def test_the_pins_are_not_stale():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    text = (ROOT / "constraints.txt").read_text()
    assert "://" not in text
    pins = re.findall(r"^([\w.-]+)==(\S+)", text, re.MULTILINE)
    for requirements in (project["dependencies"], *project["optional-dependencies"].values()):
        for wanted in map(Requirement, requirements):
            versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
            assert versions, f"{wanted} is not pinned: run make pins"
            assert all(version in wanted.specifier for version in versions), f"{wanted}: run make pins"
