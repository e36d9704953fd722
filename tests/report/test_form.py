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
    def __init__(self, *files, typed=None, part="", **choices):
        keys = {name: key_of(value) for name, value in choices.items()} | (typed or {})
        parts = [Part(name, "file", "", content) for name, content in zip(("data", "truth"), files, strict=False)]
        request = json.dumps({"names": ["a", "b"][: len(files)], "choices": keys, "part": part}).encode()
        answer = prepare(VERB, "", Upload(parts=[*parts, Part("request", "", "", request)])).run()
        self.report, self.problem = answer.report, answer.problem
        self.rows, self.fields = answer.rows, answer.fields
        self.values = {each.name: each.value for each in answer.controls}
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
    assert "changed from the reference: “gender”" in Shown(before, now, files=use(1, "reference")).text


def use(data, part, task=None):
    return {"data": data, part: 1 - data, "task": task}


def test_drift_tests_every_column_and_names_its_reference():
    now = tables.CHURN.join(pd.DataFrame({f"f{number}": CHANCE for number in range(110)}))
    text = Shown(csv(now.assign(gender="f")), csv(now), files=use(1, "reference", "drift")).text
    assert "b against a as the reference" in text
    assert "changed from the reference: “gender”. " in text
    assert set(now) <= set(text.split())


@pytest.mark.parametrize("index", [False, True])
def test_keys_of_other_names_are_matched_and_the_report_says_so(index):
    ids = np.arange(ROWS) * 7
    scores, labels = {"id": ids[::-1], "score": CHANCE[::-1]}, {"customer_id": ids, "label": TRUTH}
    shown = Shown(csv(scores, index=index), csv(labels, index=index))
    assert shown.figure("roc_auc") == AUC
    assert "matched by id and customer_id" in shown.text


def test_files_with_no_key_in_common_get_a_question():
    files = (
        csv({"code": np.arange(ROWS)[::-1] // 1.0 + 0.5, "score": CHANCE[::-1]}),
        csv({"ref": np.arange(ROWS) + 0.5, "label": TRUTH}),
    )
    assert list(Shown(*files).marked) == ["on"]
    assert list(Shown(*files, on=["code"]).marked) == ["partner"]
    assert Shown(*files, on=["code"], partner="ref").figure("roc_auc") == AUC
    assert "matched by the order of their rows" in Shown(*files, on=[]).text


def test_each_workbook_has_its_own_sheet():
    notes = {"About": ["Author"], "Value": ["me"]}
    scores = tables.workbook(Scores={"id": range(ROWS), "score": CHANCE})
    labels = tables.workbook(Notes=notes, Labels={"id": range(ROWS), "label": TRUTH})
    assert list(Shown(scores, labels).marked) == ["second_sheet"]
    assert Shown(scores, labels, second_sheet="Labels").figure("roc_auc") == AUC
    assert Shown(labels, scores, sheet="Labels", files=use(1, "truth")).figure("roc_auc") == AUC


def test_a_model_keeps_its_own_classes_when_the_score_is_switched():
    other = np.clip(CHANCE + np.random.default_rng(0).normal(0, 0.1, ROWS), 0.01, 0.99)
    table = {
        "label": TRUTH,
        "a_score": CHANCE,
        "a_pred": (CHANCE > 0.3) * 1,
        "b_score": other,
        "b_pred": (other > 0.8) * 1,
    }
    for choice in ({"y_score": "b_score"}, {"y_pred": "b_pred"}):
        shown = Shown(csv(table), **choice)
        assert shown.figure("accuracy") == f"{metrics.accuracy_score(TRUTH, other > 0.8):.3f}"
        assert json.loads(shown.fields)["models"][1] == {"name": "a_score", "y_score": "a_score", "y_pred": "a_pred"}
    assert "a_pred" not in Shown(csv(table), y_score="b_score", y_pred=None).fields


def test_a_threshold_outside_the_scores_is_questioned():
    marked = Shown(csv(tables.CHURN), typed={"threshold": "30"}).marked
    assert marked == {"threshold": "The scores lie between 0 and 1. For 30%, type 0.3."}


def test_the_user_chooses_the_edges_and_the_metric_of_slices():
    content = csv(tables.WEAK_WHEN_OLD)
    text = Shown(content, group_by="age", judged_by="recall", typed={"buckets": "65, 30"}).text
    assert re.search(rf"30 to under 65\s+{((tables.AGE >= 30) & (tables.AGE < 65)).sum()}\s", text)
    assert "against all the others on Recall" in text
    assert list(Shown(content, group_by="age", typed={"buckets": "old"}).marked) == ["buckets"]
    assert "on ROC AUC" in Shown(content, judged_by="r2").text


def test_a_rank_is_asked_about():
    table = pd.DataFrame({"query": np.arange(ROWS) // 8, "relevance": TRUTH})
    table["rank"] = pd.Series(-CHANCE).groupby(table["query"]).rank().astype(int)
    assert list(Shown(csv(table)).marked) == ["y_score.rank"]
    expected = metrics.ndcg_score(TRUTH.reshape(-1, 8), CHANCE.reshape(-1, 8))
    assert Shown(csv(table), **{"y_score.rank": 1}).figure("ndcg") == f"{expected:.3f}"


def test_events_as_words_and_a_predicted_time_are_asked_about():
    content = csv({"time": AMOUNT, "status": np.array(["lost", "dead"])[TRUTH], "predicted_time": FORECAST})
    assert list(Shown(content, task="survival").marked) == ["pos_label", "y_score.predicted_time"]
    shown = Shown(content, task="survival", pos_label="dead", **{"y_score.predicted_time": 1})
    pairs = (AMOUNT[:, None] < AMOUNT) & (TRUTH[:, None] == 1)
    assert float(shown.figure("concordance_index")) == pytest.approx(
        (FORECAST[:, None] < FORECAST)[pairs].mean(), abs=0.002
    )
    assert "search" not in shown.text


@pytest.mark.parametrize(
    ("written", "scale"),
    [(lambda x: f"{x:.2f}%", 100), (lambda x: f"{x:.2f} €".replace(".", ","), 1), (lambda x: f"${100 * x:,.2f}", 0.01)],
)
def test_cells_with_a_unit_are_numbers(written, scale):
    content = csv({"actual": map(written, AMOUNT), "forecast": map(written, FORECAST)}, sep=";")
    expected = metrics.mean_absolute_error(AMOUNT, FORECAST) / scale
    assert float(Shown(content).figure("mean_absolute_error")) == pytest.approx(expected, 0.01)


@pytest.mark.parametrize(
    ("part", "rows"),
    [
        ("slice 1", tables.CHURN.plan == "b"),
        ("cell 1 0", (TRUTH == 1) & (CHANCE < 0.5)),
        ('where {"gender": "m", "senior": {"gte": 1}}', (tables.CHURN.gender == "m") & (tables.CHURN.senior == 1)),
    ],
)
def test_a_part_of_the_report_gives_its_worst_rows(part, rows):
    table = tables.CHURN.assign(probability=np.where(np.arange(ROWS) < 9, np.nan, CHANCE))
    shown = Shown(csv(table), group_by="plan", typed={"missing": ['"drop"']}, part=part)
    expected = (table.churned - table.probability).abs()[rows].dropna().nlargest(20).index + 1
    assert [int(row[0].text) for row in shown.rows.rows] == list(expected)


def test_the_report_holds_rows_only_if_that_is_ticked():
    assert "worst rows" not in Shown(csv(tables.CHURN)).text
    assert "worst rows" in Shown(csv(tables.CHURN), typed={"worst": ["20"]}).text


def test_advice_names_the_controls():
    drifting = {"actual": AMOUNT, "forecast": AMOUNT + 9 * np.sin(np.arange(ROWS) / 40)}
    assert "in “Order in time”; if they share a source, name it in “Repeated subject”." in Shown(csv(drifting)).text


def test_a_submission_is_scored_against_its_solution():
    submission = csv({"id": range(ROWS)[::-1], "target": CHANCE[::-1]})
    solution = csv({"id": range(ROWS), "target": TRUTH})
    assert Shown(submission, solution, files=use(0, "truth")).figure("roc_auc") == AUC
    assert Shown(solution, submission, files=use(1, "truth")).figure("roc_auc") == AUC


def test_a_repeated_key_is_told_in_the_words_of_the_page():
    scores, labels = csv({"id": range(ROWS), "score": CHANCE}), csv({"id": np.arange(ROWS) // 2, "label": TRUTH})
    expected = (
        "The file of true values has several rows with the key 0. Keep one of them, or match rows by more columns."
    )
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


def test_a_rank_of_all_the_rows_is_a_score_whose_threshold_counts_from_the_top():
    ranks = pd.Series(-CHANCE).rank(method="first").astype(int)
    content = csv({"y_true": TRUTH, "rank": ranks})
    assert list(Shown(content).marked) == ["y_score.rank"]
    shown = Shown(content, typed={"threshold": "100"}, **{"y_score.rank": 1})
    assert shown.matrix == metrics.confusion_matrix(TRUTH, ranks <= 100).ravel().tolist()
