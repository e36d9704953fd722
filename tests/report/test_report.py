import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import scoreline
from scoreline.cli import main
from scoreline.core.catalogue import TASKS
from scoreline.core.engine.task import Outline
from scoreline.writers.report.wording import Digits
from tests.report import tables
from tests.report.tables import AMOUNT, CHANCE, FORECAST, ROWS, TRUTH
from tests.servers import ROOT

MARKUP = '</style><script>a()</script><img src="//x/y">'
RIVALS = [{"name": "new", "y_score": "y_score"}, {"name": "old", "y_score": "old_score"}]
EXAMPLE = ROOT / "examples" / "predictions.csv"


def said(reply, topic):
    return [(each.tone, each.text) for each in reply.summary if each.topic == topic]


@pytest.mark.parametrize("task", TASKS)
def test_every_task_has_a_report_with_the_values_of_evaluate(task):
    example = TASKS[task].fields.example
    report = json.loads(scoreline.report(task, **example, format="json").content)
    assert report["summary"]
    for key, result in scoreline.evaluate(task, **example).metrics.items():
        assert report["metrics"][key].get("value") == result.value
    assert scoreline.report(task, **example).task == task


def test_the_command_prints_the_summary(capsys):
    assert main(["report", "classification", str(EXAMPLE)]) == 0
    table = pd.read_csv(EXAMPLE)
    area = metrics.roc_auc_score(table.y_true, table.y_score)
    assert capsys.readouterr().out.startswith(f"The model does better than guessing. ROC AUC is {area:.3f}")


def test_a_task_that_declares_nothing_gets_a_report(monkeypatch):
    monkeypatch.setitem(vars(TASKS["regression"]), "outline", Outline())
    page = scoreline.report("regression", y_true=AMOUNT, y_pred=FORECAST, format="html").text
    assert f"Mean absolute error is {metrics.mean_absolute_error(AMOUNT, FORECAST):.3f} (likely" in page


def test_each_class_has_its_rates_and_rows():
    table = tables.H2O_CLASSES
    reply = scoreline.report("classification", table, y_true="animal", y_pred="predict")
    *rates, rows = metrics.precision_recall_fscore_support(table.animal, table.predict)
    for name, expected in zip(("precision", "recall", "f1"), rates, strict=True):
        assert reply.metrics[f"{name}_by_class"].values == pytest.approx(expected)
    assert reply.metrics["classes"].columns["support"] == rows.tolist()


@pytest.mark.parametrize(
    ("rows", "scores", "tone", "words"),
    [
        (ROWS, CHANCE, "good", "does better than guessing"),
        (ROWS, 1 - CHANCE, "bad", "does worse than guessing"),
        (ROWS, np.random.default_rng(1).random(ROWS), "unsure", "do not show"),
        (6, CHANCE, "unsure", "do not show"),
    ],
)
def test_the_opening_is_no_surer_than_the_interval(rows, scores, tone, words):
    reply = scoreline.report("classification", y_true=TRUTH[:rows], y_score=scores[:rows])
    assert reply.summary[0].tone == tone
    assert words in reply.summary[0].text


def test_the_comparison_is_that_of_compare():
    reply = scoreline.report("classification", EXAMPLE, models=RIVALS)
    (alone,) = scoreline.compare("classification", EXAMPLE, models=RIVALS, metrics=["roc_auc"]).differences
    assert reply.comparison.differences[0] == alone
    assert said(reply, "comparison")[0][1].startswith("“new” beats “old” on ROC AUC.")
    backwards = scoreline.report("classification", EXAMPLE, models=RIVALS[::-1])
    assert said(backwards, "comparison") == [
        ("bad", said(reply, "comparison")[0][1] + " The rest of this report is about “old”.")
    ]
    twin = pd.Series(CHANCE).groupby(TRUTH).transform(lambda scores: scores.to_numpy()[::-1])
    twins = scoreline.report("classification", y_true=TRUTH, models=[{"y_score": CHANCE}, {"y_score": twin}])
    assert said(twins, "comparison")[0][0] == "unsure"


def test_the_best_of_three_is_named_and_tested_against_the_second():
    noise = np.random.default_rng(0).normal(size=(3, ROWS))
    errors = {"naive": 9 * noise[0], "second": 1.01 * np.roll(noise[1], 1), "best": noise[1]}
    models = {name: {"y_pred": AMOUNT + error} for name, error in errors.items()}
    opening = scoreline.report("regression", y_true=AMOUNT, models=models).summary[0]
    gap = np.abs(errors["best"]).mean() - np.abs(errors["second"]).mean()
    assert opening.tone == "unsure"
    assert opening.text.startswith(
        "“best” leads on Mean absolute error, but it is not settled which of “best” and “sec"
    )
    assert f"is \N{MINUS SIGN}{-gap:.3f}" in opening.text
    assert opening.text.endswith("It beats “naive”. The rest of this report is about “naive”.")
    page = scoreline.report("regression", y_true=AMOUNT, models=models, format="html").text
    assert re.findall(r'<th scope="row">(\w+)<', page)[:3] == ["best", "second", "naive"]


def test_the_weakest_of_many_classes_is_named_and_comes_first():
    truth = np.arange(3000) % 150
    predicted = np.where((truth == 141) & (np.arange(3000) > 500), np.arange(3000) // 150, truth)
    least = metrics.f1_score(truth, predicted, average=None).min()
    page = scoreline.report("classification", y_true=truth, y_pred=predicted, format="html").text
    assert f"weakest class in these rows is “141”, with an F1 of {least:.3f}" in page
    assert re.search(r'<th scope="row">(\w+)<', page)[1] == "141"


def test_judged_by_leads_and_judges_slices_models_and_the_search():
    reply = scoreline.report("classification", EXAMPLE, models=RIVALS, group_by="region", judged_by="log_loss")
    assert reply.search.metric == "log_loss"
    assert all("Log loss" in said(reply, topic)[0][1] for topic in ("comparison", "slices"))
    with pytest.raises(scoreline.Invalid, match="judged_by takes one of"):
        scoreline.report("classification", EXAMPLE, judged_by="r2")


def test_it_holds_rows_only_when_asked_and_they_keep_their_places():
    table = pd.DataFrame({"y_true": AMOUNT, "y_pred": FORECAST, "age": tables.AGE})
    table.loc[:5, "y_pred"] = np.nan
    fields = {"where": {"age": {"gte": 40}}, "missing": "drop"}
    assert scoreline.report("regression", table, **fields).worst is None
    rows = scoreline.report("regression", table, worst=3, **fields).worst.rows
    expected = (table.y_true - table.y_pred).abs()[table.age >= 40].nlargest(3).index
    assert [(each.index, each.cells["age"]) for each in rows] == list(table.age[expected].items())


def test_one_bad_store_is_a_weak_spot_and_no_unit():
    random = np.random.default_rng(0)
    store = np.arange(6000) % 30
    table = pd.DataFrame({"y_true": random.normal(50, 9, 6000), "store_id": [f"s{each}" for each in store]})
    reply = scoreline.report("regression", table.assign(y_pred=table.y_true + random.normal(0, 1 + 2 * (store == 7))))
    assert reply.search.slices[0].description == "store_id = s7"
    assert not reply.warnings


def test_a_long_table_of_models_is_searched_on_the_rows_of_the_first():
    first = tables.WEAK_WHEN_OLD.assign(case=range(ROWS), model="a")
    long = pd.concat([first, first.assign(model="b", y_score=CHANCE)]).sample(frac=1, random_state=0)
    long = long.sort_values("model", kind="stable")[["y_true", "y_score", "age", "case", "model"]]
    reply = scoreline.report("classification", long, model_by="model", pair_by="case")
    assert reply.search.slices[0].where["age"]["gte"] == pytest.approx(60, abs=2)


def test_only_a_slice_that_is_shown_to_be_worse_is_called_weak():
    table = tables.WEAK_WHEN_OLD
    weak = scoreline.report("classification", table, group_by="age", buckets={"age": [40, 60]})
    old = table[table.age >= 60]
    assert weak.groups[2].metrics["roc_auc"].value == pytest.approx(metrics.roc_auc_score(old.y_true, old.y_score))
    assert said(weak, "slices")[0][1].startswith("By “age”, “60 or more” is the weakest slice.")
    assert "weaker where age ≥" in said(weak, "search")[0][1]
    alike = scoreline.report("classification", tables.CHURN, y_true="churned", y_score="probability", group_by="plan")
    assert [tone for topic in ("slices", "search") for tone, _ in said(alike, topic)] == ["neutral", "neutral"]


def test_drift_covers_scores_and_the_grouping_column_but_not_ids():
    now = tables.CHURN.assign(id=range(ROWS))
    before = now.assign(id=now.id + ROWS, plan="a", probability=CHANCE / 2).drop(columns="churned")
    fields = {"y_true": "churned", "y_score": "probability", "group_by": "plan"}
    reply = scoreline.report("classification", now, reference=before, **fields)
    found = reply.drift.metrics["drift_report"].columns
    drifted = dict(zip(found["column"], found["drifted"], strict=True))
    assert drifted == {"senior": False, "gender": False, "plan": True, "probability": True}
    assert "“plan” and “probability”" in said(reply, "drift")[0][1]


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def test_the_file_loads_nothing_and_keeps_text_inert(client):
    names = np.array([MARKUP, "b"])
    table = {"y_true": names[TRUTH], "y_pred": names[(CHANCE > 0.5) * 1], "y_score": CHANCE, MARKUP: names[TRUTH[::-1]]}
    request = {"title": MARKUP, "group_by": [MARKUP], "pos_label": "b", "format": "html"}
    files = {"data": ("a.csv", tables.csv(table))}
    reply = client.post("/v1/report/classification", files=files, data={"request": json.dumps(request)})
    assert reply.headers["content-type"] == "text/html; charset=utf-8"
    assert "sandbox" in reply.headers["content-security-policy"]
    elements = Elements(reply.text).found
    assert not {tag for tag, _ in elements} & {"script", "link", "a", "iframe"}
    sources = [attributes["src"] for _, attributes in elements if "src" in attributes]
    assert len(sources) == 4
    assert all(source.startswith("data:image/svg+xml;base64,") for source in sources)
    assert "&lt;script&gt;a()" in reply.text


def test_a_warning_shows_once_and_a_percentage_as_one():
    page = scoreline.report("regression", y_true=AMOUNT[:6], y_pred=FORECAST[:6], format="html").text
    assert page.count("rests on only 6") == 1
    shown = re.search(r'mean_absolute_percentage_error.*?"value">([\d.]+)%', page)[1]
    assert float(shown) == pytest.approx(100 * metrics.mean_absolute_percentage_error(AMOUNT[:6], FORECAST[:6]), 0.01)


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([1012.68, 1013.2, 1013.75], ["1,012.68", "1,013.20", "1,013.75"]),
        ([0.8493, 0.823, 0.872], ["0.849", "0.823", "0.872"]),
        ([0.99996, 0.5], ["0.99996", "0.500"]),
        ([-2e-17, 0.9], ["0.000", "0.900"]),
        ([-3.21e-7, 1e-3], ["\N{MINUS SIGN}3.21e\N{MINUS SIGN}07", "0.00100"]),
        ([1234567.8, 5, None], ["1,234,568", "5.000", "undefined"]),
    ],
)
def test_numbers_have_the_digits_that_tell_them_apart(values, texts):
    assert list(map(Digits.among(values), values)) == texts


def test_models_with_no_number_to_rank_them_by_are_not_compared():
    reply = scoreline.report("classification", EXAMPLE, models=RIVALS, metrics=["confusion_matrix"])
    assert reply.comparison is None
    assert any("Left out the comparison" in each.message for each in reply.warnings)


def test_models_with_scores_are_led_by_the_highest_wherever_it_stands():
    models = {"low": {"x": CHANCE}, "high": {"x": CHANCE + 0.2 * TRUTH}}
    ((_, text),) = said(scoreline.report("statistics", models=models), "comparison")
    assert text.startswith("“high” beats “low”")


def test_one_rare_class_does_not_make_a_plain_lead_doubtful():
    truth = np.append(np.arange(3000) % 30, [30] * 3)
    reply = scoreline.report("classification", y_true=truth, y_pred=np.where(np.arange(3003) % 7, truth, 0))
    assert said(reply, "overall")[0][1].startswith("The model does better than guessing.")
