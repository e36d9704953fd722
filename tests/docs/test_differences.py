"""Each worked case in docs/reference/differences.md gives what the page says, here and in scikit-learn."""

import json
import re

import pytest
from sklearn import metrics

from tests.servers import ROOT

PAGE = (ROOT / "docs" / "reference" / "differences.md").read_text(encoding="utf-8")
CASES = re.findall(r'^\| `(\w+)` \| `(".*?)` \| (\S+) \| (\S+) \|', PAGE, re.MULTILINE)
COLUMNS = ("features", "y_true", "y_pred", "y_score")


def as_shown(text):
    return {"null": None, "refused": "refused"}[text] if text.isalpha() else pytest.approx(float(text), rel=3e-3, abs=0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "arguments", "theirs", "ours"), CASES, ids=[case[0] for case in CASES])
def test_worked_case(client, name, arguments, theirs, ours):
    body = json.loads(f"{{{arguments}}}")
    reply = client.post(f"/v1/metrics/{name}", json=body)
    assert ("refused" if reply.status_code == 422 else reply.json()["value"]) == as_shown(ours)

    columns = [body.pop(column) for column in COLUMNS if column in body]
    try:
        value = getattr(metrics, name)(*columns, **body)
    except ValueError:
        value = "refused"
    assert value == as_shown(theirs)
