"""What holds for every metric. A new one is covered as soon as it is declared."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import scoreline
from scoreline.core.catalogue import METRICS, TASKS, find_scorer
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.errors import Invalid
from scoreline.readers.document import read
from scoreline.schemas.requests import metric_request
from tests.asking import ask, assert_matches, refusal, upload
from tests.catalogue.shapes import ROWS, named_shapes, read_by, shapes_of, taken

PAYLOADS = ("value", "values", "matrix", "curve", "table", "averages")
each_metric = pytest.mark.parametrize(
    "metric", [metric for metric in METRICS if metric.shapes != ()], ids=lambda metric: metric.name
)


def answers(metric):
    """For each shape that the metric takes: its columns, and a function that sends columns with its options."""

    def send(columns, **more):
        reply = ask(metric.name, **columns, **metric.example_options, **more)
        return {name: reply[name] for name in PAYLOADS if name in reply}

    return [(columns, send, send(columns)) for seed in range(2) for columns in shapes_of(metric, seed)]


@pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric.name)
def test_it_takes_exactly_the_shapes_that_it_declares(metric):
    offered = named_shapes(metric.task, 0)
    assert set(metric.shapes or ()) <= offered.keys()
    for name, columns in offered.items():
        body = read_by(metric, columns) | metric.example_options
        if metric.takes(name):
            assert ask(metric.name, **body).keys() & PAYLOADS
        else:
            assert refusal(ask, metric.name, **body).status == 422


def is_per_row(reply):
    return len(reply.get("values", ())) == ROWS or "residual" in reply.get("curve", ())


@each_metric
def test_row_order_does_not_matter(metric):
    order = np.random.default_rng(0).permutation(ROWS)
    for columns, send, reply in answers(metric):
        if "values" in reply and is_per_row(reply):
            reply["values"] = np.array(reply["values"])[order]
        elif is_per_row(reply):
            points = np.arange(len(reply["curve"]["residual"])).reshape(-1, ROWS)[:, order].ravel()
            reply["curve"] = {name: np.array(column)[points] for name, column in reply["curve"].items()}
        assert_matches(send(taken(columns, order)), reply)


@each_metric
def test_a_count_equals_repeated_rows(metric):
    count = np.random.default_rng(1).integers(0, 4, ROWS)
    for columns, send, reply in answers(metric):
        counted, repeated = send(columns, count=count), send(taken(columns, np.arange(ROWS).repeat(count)))
        if not is_per_row(reply):
            assert_matches(counted, repeated)
        elif "values" in reply:
            assert_matches(np.repeat(counted["values"], count[count > 0]).tolist(), repeated["values"])


@each_metric
def test_weights_are_repeats_of_any_scale_or_are_refused(metric):
    weight = np.random.default_rng(2).integers(0, 4, ROWS)
    for columns, send, reply in answers(metric):
        if not metric.takes_weights(metric.defaults):
            assert refusal(lambda _: send(columns, sample_weight=weight), metric.name).field == "sample_weight"  # noqa: B023
            continue
        weighted, rows = send(columns, sample_weight=weight), np.arange(ROWS).repeat(weight)
        if is_per_row(reply):
            continue
        assert_matches(weighted, send(taken(columns, rows), sample_weight=np.ones(len(rows))))
        if "value" in reply:
            assert_matches(weighted["value"], send(taken(columns, rows))["value"])
            for scale in (0.1, 1 / weight.sum()):
                assert_matches(
                    send(columns, sample_weight=weight * scale)["value"], weighted["value"], f"scale {scale}"
                )


def figures(part):
    """Every number in a reply, in order."""
    if isinstance(part, dict | list):
        return [each for item in (part.values() if isinstance(part, dict) else part) for each in figures(item)]
    return [] if isinstance(part, str) else [np.nan if part is None else float(part)]


SWEPT_TOTALS = {
    "best_threshold": [{"cost_fp": 1, "cost_fn": 2}, {"maximize": "accuracy", "metric_params": {"normalize": False}}],
    "metric_at_thresholds": [{"metric": "accuracy", "metric_params": {"normalize": False}}],
    "calibration_curve": [{"strategy": "smooth"}],
    "confusion_matrix": [{"normalize": "true"}],
}


@each_metric
def test_extreme_weights_change_only_the_figures_that_doubled_ones_do(metric):
    """The engine scales such weights, so a metric that gives sums of weight must declare its `totals`."""
    weight = np.random.default_rng(2).integers(1, 4, ROWS)
    switches = [{name: not default} for name, default in metric.defaults.items() if isinstance(default, bool)]
    for options in [{}, *switches, *SWEPT_TOTALS.get(metric.name, ())]:
        for columns in shapes_of(metric, 0):
            body = {**columns, **metric.example_options, **options, "interval": True}
            try:
                plain = np.array(figures(ask(metric.name, **body, sample_weight=weight)))
            except Invalid:
                continue
            is_total = ~np.isclose(figures(ask(metric.name, **body, sample_weight=2 * weight)), plain, equal_nan=True)
            for scale in (2.0**-660, 2.0**660):
                found = figures(ask(metric.name, **body, sample_weight=weight * scale))
                np.testing.assert_allclose(found / np.where(is_total, scale, 1), plain, rtol=1e-6, atol=1e-12)


def test_weights_whose_sum_would_overflow_are_scored():
    assert ask("accuracy", y_true=[0, 1], y_pred=[0, 0], sample_weight=[1.5e308, 0.5e308])["value"] == 0.75


@each_metric
def test_values_keep_to_the_declared_bounds(metric):
    low, high = metric.bounds
    for columns, send, reply in answers(metric):
        perfect = {**columns, "y_pred": columns["y_true"]} if {"y_true", "y_pred"} <= columns.keys() else columns
        for each in (reply, send(perfect)):
            for value in filter(None, [each.get("value"), *each.get("values", ())]):
                assert low is None or value >= low
                assert high is None or value <= high


@pytest.mark.parametrize("metric", TASKS["classification"].metrics, ids=lambda metric: metric.name)
def test_renamed_classes_change_nothing(metric):
    names = np.array(["zebra", "mole", "ant"])
    for columns, send, reply in answers(metric):
        if columns["y_true"].ndim == 2:
            continue
        labels = names[: columns["y_true"].max() + 1]
        renamed = {name: column if name == "y_score" else names[column] for name, column in columns.items()}
        for table in (reply.get("table", {}), reply.get("curve", {})):
            if "label" in table:
                table["label"] = names[table["label"]]
        assert_matches(send(renamed, labels=labels, pos_label="mole" if len(labels) == 2 else None), reply)


@each_metric
def test_replicates_at_once_equal_one_at_a_time(metric):
    weights = np.random.default_rng(3).integers(0, 3, (4, ROWS)).astype(float)
    for columns, _, reply in answers(metric):
        body = read(upload(columns | metric.example_options), metric_request(metric))
        kind = TASKS[metric.task].rows
        inputs = kind.prepare(body.inputs())
        rows = kind.build(inputs, kind.resolve(inputs))
        scorer = find_scorer(metric.name).given(body.options()).settled(rows.context).bare()
        if "value" in reply and scorer.batched:
            with np.errstate(all="ignore"):
                alone = [scorer.value(Observations(rows, count=each).sample) for each in weights]
                np.testing.assert_allclose(scorer.value(RowSample(rows, weights)), alone, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("scale", [2.0**-660, 2.0**660])
def test_a_source_scales_extreme_weights_too(tmp_path, scale):
    columns = named_shapes("classification", 0)["binary"]
    weight = np.arange(1.0, ROWS + 1)
    for half, rows in enumerate((slice(ROWS // 2), slice(ROWS // 2, None))):
        table = pa.table(taken(columns | {"sample_weight": weight * scale}, rows))
        pq.write_table(table, tmp_path / f"{half}.parquet")
    found = scoreline.evaluate(
        "classification", source=tmp_path, metrics=["confusion_matrix", "mcc", "roc_auc"]
    ).metrics
    truth, predicted, scores = columns.values()
    matrix = metrics.confusion_matrix(truth, predicted, sample_weight=weight)
    assert found["confusion_matrix"].matrix == (matrix * scale).tolist()
    assert found["mcc"].value == pytest.approx(metrics.matthews_corrcoef(truth, predicted, sample_weight=weight))
    assert found["roc_auc"].value == pytest.approx(metrics.roc_auc_score(truth, scores, sample_weight=weight))
