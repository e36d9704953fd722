"""The tables of an evaluation of language models are proposed as they are, and their reports need nothing more."""

import numpy as np
import pandas as pd
import pytest

import scoreline
from tests.agreement.test_agreement import as_long, rated
from tests.preference.test_preference import battles
from tests.statistics.test_judges import SEVERAL, judged

ARENA = pd.DataFrame(battles(0)).assign(question_id=np.arange(600) // 3, judge=np.arange(600) % 40)
SIDES = {"model_a": "left_model", "model_b": "right_model", "winner": "vote"}
RATERS = ["rater_1", "rater_2", "rater_3", "rater_4"]
WIDE = pd.DataFrame(rated(0, gaps=0.1), columns=RATERS).assign(item=range(60))
TABLES = {
    "battles": (ARENA, "preference", {name: name for name in SIDES}),
    "sides": (ARENA.rename(columns=SIDES), "preference", SIDES),
    "wide": (WIDE, "agreement", {"ratings": RATERS}),
    "wide words": (WIDE[RATERS].map("grade {}".format, na_action="ignore"), "agreement", {"ratings": RATERS}),
    "long": (as_long(rated(0)), "agreement", {"ratings": "rating", "rater_by": "rater", "pair_by": "item"}),
    "judge": (
        pd.DataFrame(judged(0)).set_axis(["judge_score", "human_label"], axis=1),
        "statistics",
        {"x": "judge_score", "gold": "human_label"},
    ),
    "several": (SEVERAL, "statistics", {"x": list(SEVERAL)}),
}


@pytest.mark.parametrize("name", TABLES)
def test_it_is_proposed_and_reported(name):
    table, task, request = TABLES[name]
    proposal = scoreline.columns(table).proposal
    assert (proposal.task, proposal.unsure) == (task, [])
    assert request.items() <= proposal.request.items()
    report = scoreline.report(task, table, **proposal.request)
    assert report.summary
    assert "skipped" not in [each.code for each in report.warnings]
