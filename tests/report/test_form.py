"""The server's half of the page, which decides all that the page shows."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from scoreline.readers import xlsx
from scoreline.readers.upload import Part, Upload
from scoreline.server.page.answer import VERB
from scoreline.server.page.form import key_of
from scoreline.service.steps import prepare
from tests.report import tables
from tests.report.tables import AMOUNT, CHANCE, FORECAST, ROWS, TRUTH, csv

AUC = f"{metrics.roc_auc_score(TRUTH, CHANCE):.3f}"
ACCURACY = f"{metrics.accuracy_score(TRUTH, CHANCE >= 0.5):.3f}"
ERROR = f"{metrics.mean_absolute_error(AMOUNT, FORECAST):.3f}"
API_WORDS = re.compile(r"\by_(true|pred|score)\b|pos_label|group_by|\b[Ss]end\b|\w=|/v1/")


@pytest.fixture(autouse=True)
def _no_pictures(monkeypatch):
    """They take most of the time, and tests/web looks at them."""
    monkeypatch.setattr("scoreline.writers.report.html._pictures", lambda specs: [])


class Shown:
    def __init__(self, *files, typed=None, **choices):
        keys = {name: key_of(value) for name, value in choices.items()} | (typed or {})
        parts = [Part(name, "file", "", content) for name, content in zip(("data", "truth"), files, strict=False)]
        request = json.dumps({"names": ["a", "b"][: len(files)], "choices": keys}).encode()
        answer = prepare(VERB, "", Upload(parts=[*parts, Part("request", "", "", request)])).run()
        self.report, self.problem = answer.report, answer.problem
        self.marked = {
            each.name: each.problem or each.hint for each in answer.controls if each.is_asked or each.problem
        }
        self.text = html.unescape(re.sub(r"<[^>]*>", " ", answer.report.partition("<article")[2]))
        assert not (self.report and self.marked)
        assert not API_WORDS.search(" ".join([self.problem, *self.marked.values()]))

    def figure(self, key):
        return re.search(rf'data-metric="{key}".*?class="value[^>]*>([^<]*)', self.report, re.DOTALL)[1]

    @property
    def matrix(self):
        cells = re.findall(r"<td[^>]*><span>([\d,]+)", re.search(r"grid matrix.*?</table>", self.report, re.DOTALL)[0])
        return [int(cell.replace(",", "")) for cell in cells]


@pytest.mark.parametrize(
    ("content", "key", "expected"),
    [
        pytest.param(
            csv(tables.H2O_CLASSES),
            "roc_auc",
            f"{metrics.roc_auc_score(tables.ANIMAL, tables.SHARES, multi_class='ovr'):.3f}",
            id="H2O, three classes",
        ),
        pytest.param(csv(tables.H2O_BINARY), "roc_auc", AUC, id="H2O"),
        pytest.param(csv(tables.TIDYMODELS), "roc_auc", AUC, id="tidymodels"),
        pytest.param(csv(tables.PYCARET), "accuracy", ACCURACY, id="PyCaret"),
        pytest.param(tables.SPARK.to_parquet(), "roc_auc", AUC, id="Spark"),
        pytest.param(csv(tables.CHURN, index=True), "roc_auc", AUC, id="pandas"),
        pytest.param(csv(tables.GERMAN, sep=";", decimal=","), "mean_absolute_error", ERROR, id="German Excel"),
    ],
)
def test_the_layouts_of_common_tools_need_no_answer(content, key, expected):
    assert Shown(content).figure(key) == expected


def test_what_the_table_leaves_open_is_asked():
    content = csv({"truth": np.array(["cat", "dog"])[TRUTH[:5]], "score": [-2, 3, 1, -1.5, 2]})
    assert list(Shown(content).marked) == ["pos_label"]
    assert "Threshold" in Shown(content, pos_label="dog").text


def test_one_column_on_both_sides_gets_a_message():
    assert "would score perfectly" in Shown(csv(tables.GERMAN), y_pred="Istwert").marked["y_pred"]


def test_the_score_follows_the_positive_class():
    shown = Shown(csv(tables.TIDYMODELS), pos_label="ham")
    assert shown.figure("roc_auc") == AUC
    assert shown.figure("recall") == f"{metrics.recall_score(1 - TRUTH, CHANCE < 0.5):.3f}"


def test_the_matrix_is_the_one_behind_the_headline():
    content = csv(tables.H2O_BINARY)
    assert Shown(content).matrix == metrics.confusion_matrix(TRUTH, CHANCE > 0.4).ravel().tolist()
    typed = Shown(content, typed={"threshold": "0.005"})
    assert typed.matrix == metrics.confusion_matrix(TRUTH, CHANCE >= 0.005).ravel().tolist()
    assert typed.figure("accuracy") == f"{metrics.accuracy_score(TRUTH, CHANCE >= 0.005):.3f}"


def test_numbers_and_times_are_cut_and_booleans_stay_words():
    content = csv(tables.WEAK_WHEN_OLD)
    by_age = Shown(content, group_by="age").text
    assert re.search(r"\d\d or more [^A-Z]* Weakest", by_age)
    assert "Truly false" in by_age
    assert "positive class true" in by_age
    in_march = tables.DAYS + pd.Timedelta(hours=9) >= "2025-03-01"
    by_month = Shown(content, group_by="ts", buckets="1mo", time_zone="Asia/Tokyo").text
    assert re.search(rf"Mar 2025\s+{in_march.sum()}\s", by_month)
    assert "time zone Asia/Tokyo" in by_month
    assert "Week of 06 Jan 2025" in Shown(content, group_by="day").text


def test_each_thing_that_reading_needs_has_a_control():
    amounts = {"actual": AMOUNT, "forecast": FORECAST}
    book = tables.workbook(Notes={"About": ["Author"], "Value": ["me"]}, Data=amounts, Blank={})
    assert list(Shown(book).marked) == list(Shown(book, sheet="Blank").marked) == ["sheet"]
    assert Shown(book, sheet="Data").figure("mean_absolute_error") == ERROR

    marks = csv({name: [f"{50 * each:,.0f}" for each in column] for name, column in amounts.items()})
    assert list(Shown(marks).marked) == ["decimal"]
    assert Shown(marks, decimal=".").figure("r2") == f"{metrics.r2_score(AMOUNT, FORECAST):.3f}"

    bare = csv({"a": TRUTH, "b": CHANCE}, header=False)
    assert list(Shown(bare).marked) == ["header"]
    assert Shown(bare, header=False).figure("roc_auc") == AUC

    dates = csv(
        {"y_true": TRUTH, "y_score": CHANCE, "day": [f"0{row % 9 + 1}/0{row % 2 + 1}/2025" for row in range(ROWS)]}
    )
    assert list(Shown(dates, group_by="day").marked) == ["date_order"]
    assert "Sep 2025" in Shown(dates, group_by="day", date_order="mdy").text


def test_two_files_are_joined_or_compared():
    scores, labels = csv({"id": range(ROWS)[::-1], "score": CHANCE[::-1]}), csv({"id": range(ROWS), "label": TRUTH})
    assert Shown(scores, labels).figure("roc_auc") == AUC
    now, before = csv(tables.CHURN), csv(tables.CHURN.assign(gender="f"))
    assert list(Shown(before, now).marked) == ["files"]
    assert "changed from the reference: “gender”" in Shown(before, now, files={"data": 1, "reference": 0}).text
    assert "“gender”" in Shown(before, now, files={"data": 1, "reference": 0}, task="drift").text


def test_a_submission_is_scored_against_its_solution():
    submission = csv({"id": range(ROWS)[::-1], "target": CHANCE[::-1]})
    solution = csv({"id": range(ROWS), "target": TRUTH})
    assert Shown(submission, solution, files={"data": 0, "truth": 1}).figure("roc_auc") == AUC


def test_a_repeated_key_is_told_in_the_words_of_the_page():
    scores, labels = csv({"id": range(ROWS), "score": CHANCE}), csv({"id": np.arange(ROWS) // 2, "label": TRUTH})
    expected = "The second file has several rows with the key 0. Keep one of them, or match rows by more columns."
    assert Shown(scores, labels).marked == {"on": expected}


def test_empty_cells_are_counted_and_placed():
    table = pd.DataFrame({"actual": AMOUNT, "forecast": FORECAST})
    table.iloc[[3, 9], 0] = table.iloc[20, 1] = np.nan
    expected = "3 cells are empty: 2 in “actual” (data rows 4 and 10) and 1 in “forecast” (data row 21)."
    assert Shown(csv(table)).marked == {"missing": expected}
    assert f"{ROWS - 3} rows · 3 left out" in Shown(csv(table), typed={"missing": ['"drop"']}).text


@pytest.mark.parametrize(
    ("text", "field"),
    [
        ("label,score\n1,0.2\n0,oops\n1,0.7\n", "y_score"),
        ("actual,forecast\n1.5,0.2\n2.5,oops\n3.5,0.7\n", "y_pred"),
        ("actual,forecast\n1.5,0.2\noops,0.5\n3.5,0.7\n", "y_true"),
    ],
)
def test_a_stray_word_among_numbers_is_pointed_out(text, field):
    assert "oops" in Shown(text.encode()).marked[field]


def test_a_proposed_slice_that_cannot_be_scored_gives_way():
    content = pd.DataFrame({"label": TRUTH, "score": CHANCE, "ratio": np.append(AMOUNT[1:], np.inf)}).to_parquet()
    assert Shown(content).figure("roc_auc") == AUC
    assert list(Shown(content, group_by="ratio").marked) == ["group_by"]


def test_a_damaged_file_gets_a_message():
    assert "Parquet" in Shown(b"PAR1\x15 cut short").problem


def test_a_long_table_compares_its_models():
    first = pd.DataFrame({"id": range(ROWS), "model": "new", "label": TRUTH, "score": CHANCE})
    long = pd.concat([first, first.assign(model="old", score=CHANCE[::-1])])
    for table in (long, long.drop(columns="id")):
        shown = Shown(csv(table))
        assert shown.figure("roc_auc") == AUC
        assert "“new” beats “old”" in shown.text
    assert list(Shown(csv(long[:-1])).marked) == ["missing"]
    assert "“new” beats “old”" in Shown(csv(long[:-1]), typed={"missing": ['"drop"']}).text


def test_a_workbook_is_unpacked_once(monkeypatch):
    opened, checked = [], xlsx.checked
    monkeypatch.setattr(xlsx, "checked", lambda *given: opened.append(1) or checked(*given))
    assert Shown(tables.workbook(Data=tables.GERMAN)).figure("mean_absolute_error") == ERROR
    assert len(opened) == 1
