import json
import os
import re
import subprocess

import pytest

from tests.servers import ROOT

GUIDE = (ROOT / "docs" / "guide.md").read_text(encoding="utf-8")
CALLS = re.findall(r"^```sh\n(.*?)^```\n\n((?:\| (?:Rows|Metric) .*?\n)\n)?", GUIDE, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(("call", "table"), CALLS, ids=range(len(CALLS)))
def test_each_request_of_the_guide_gives_the_figures_below_it(server, program, call, table):
    program("curl")
    command = call.replace("http://127.0.0.1:8000", server.url).replace("curl ", "curl --fail-with-body ")
    printed = subprocess.check_output(["sh", "-c", command], cwd=ROOT, env=os.environ | {"no_proxy": "127.0.0.1"})
    numbers = []
    json.loads(printed or "{}", parse_float=lambda text: numbers.append(float(text)))
    for figure in re.findall(r"-?\d\.\d+", table):
        assert figure in {f"{number:.{len(figure.partition('.')[2])}f}" for number in numbers}
