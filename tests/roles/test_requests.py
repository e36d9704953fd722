"""What a request gains from the columns that it does not name: dependence, and the models of a long table."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import scoreline
from scoreline.core.errors import Invalid
from tests.roles.layouts import binary

ROWS = 1800
DAYS = np.datetime64("2026-01-01") + np.arange(ROWS) // 60


def alike_within(clusters, seed=0, spread=0.2):
    """Two models, whose chance of an error varies from cluster to cluster."""
    random = np.random.default_rng(seed)
    codes = np.unique(clusters, return_inverse=True)[1]
    truth = random.integers(2, size=len(codes))
    chances = 0.25 + random.uniform(-spread, spread, (2, codes.max() + 1))
    first, second = truth ^ (random.random((2, len(codes))) < chances[:, codes])
    return pd.DataFrame({"y_true": truth, "y_pred": first, "old": second, "side": np.where(codes % 2, "a", "b")})


def codes(reply):
    return [each.code for each in reply.warnings]


def accuracy(table, **fields):
    return scoreline.metric("accuracy", table, interval=True, **fields)


PEOPLE = np.random.default_rng(1).permutation(ROWS) // 12
LINKS = [
    ("date", DAYS, "time"),
    ("when", np.datetime_as_string(DAYS), "time"),
    ("at", 1_760_000_000 + 600 * np.arange(ROWS), "time"),
    ("patient_id", PEOPLE, "unit"),
    ("store", np.char.add("s", (PEOPLE % 15).astype(str)), "unit"),
    ("zper", 125_000 + PEOPLE, "unit"),
]


@pytest.mark.parametrize(("name", "values", "field"), LINKS)
def test_a_column_whose_rows_err_alike_serves_as_if_it_were_named(name, values, field):
    table = alike_within(DAYS if field == "time" else values, spread=0.25).assign(**{name: values})
    found, plain = accuracy(table), accuracy(table, independent=True)
    assert found.interval == accuracy(table, **{field: name}).interval
    assert found.interval.low < plain.interval.low
    assert name in next(each.message for each in found.warnings if each.code == "dependent_rows")
    assert codes(plain) == []


@pytest.mark.parametrize(("name", "values", "field"), LINKS)
def test_independent_rows_keep_their_interval(name, values, field):
    table = alike_within(DAYS, spread=0).assign(**{name: values})
    assert accuracy(table) == accuracy(table, independent=True)


@pytest.mark.parametrize("name", ["region", "region_id", "age"])
def test_an_ordinary_category_is_no_unit(name):
    assert codes(accuracy(alike_within(PEOPLE % 20).assign(**{name: PEOPLE % 20}))) == []


def test_an_amount_that_the_errors_grow_with_is_no_unit():
    truth = np.random.default_rng(0).normal(size=ROWS)
    table = {"distance": 3 * PEOPLE, "y_true": truth, "y_pred": truth + PEOPLE / 30}
    assert codes(scoreline.metric("mae", table, interval=True)) == []


def test_a_category_with_a_row_for_each_date_is_a_series():
    cities = np.tile(list("abcdefghijkl"), 150)
    table = alike_within(cities).assign(city=cities, date=np.datetime64("2026-01-01") + np.arange(ROWS) // 12)
    assert accuracy(table).interval == accuracy(table, unit="city").interval


def test_rows_with_no_id_stand_alone():
    table = alike_within(PEOPLE, spread=0.25).assign(patient_id=np.where(PEOPLE % 10, PEOPLE, np.nan))
    told = table.assign(patient_id=table.patient_id.fillna(pd.Series(1000 + np.arange(ROWS))))
    assert accuracy(table).interval == accuracy(told, unit="patient_id").interval


MODELS = [{"name": "new", "y_pred": "y_pred"}, {"name": "old", "y_pred": "old"}]


@pytest.mark.parametrize(
    ("verb", "fields"),
    [
        (scoreline.evaluate, {"metrics": ["accuracy"], "group_by": "side", "versus": "rest"}),
        (scoreline.evaluate, {"metrics": ["accuracy"], "permutation_test": {"permutations": 50}}),
        (
            scoreline.evaluate,
            {"metrics": ["accuracy"], "interval": True, "group_by": "date", "buckets": {"date": "1w"}},
        ),
        (scoreline.compare, {"metrics": ["accuracy"], "models": MODELS}),
        (scoreline.check, {"rules": [{"metric": "accuracy", "min": 0.72}]}),
        (scoreline.search, {"over": ["side"]}),
        (scoreline.report, {"metrics": ["accuracy"], "over": ["side"]}),
    ],
)
def test_every_verb_allows_for_it(verb, fields):
    table = alike_within(DAYS).assign(date=DAYS)
    found, told = (verb("classification", table, **fields, **more) for more in ({}, {"time": "date"}))
    assert "dependent_rows" in codes(found)
    assert found.model_dump(exclude={"warnings"}) == told.model_dump(exclude={"warnings"})


def test_each_day_keeps_its_own_interval():
    table = alike_within(DAYS).assign(date=DAYS)
    fields = {"metrics": ["accuracy"], "interval": True, "group_by": "date", "buckets": {"date": "1d"}}
    found = scoreline.evaluate("classification", table, **fields)
    assert found.metrics["accuracy"].interval == accuracy(table, time="date").interval
    assert found.groups[0].metrics["accuracy"].interval == accuracy(table[:60]).interval


def test_values_alone_look_for_nothing():
    assert codes(scoreline.metric("accuracy", alike_within(DAYS).assign(date=DAYS))) == []


def test_bare_arrays_of_days_are_warned_of():
    """Neighbours correlate by only 0.02, and yet the variance is several times too small."""
    table = alike_within(np.arange(9000) // 300, spread=0.1)
    reply = scoreline.metric("accuracy", y_true=table.y_true, y_pred=table.y_pred, interval=True)
    assert codes(reply) == ["serial_errors"]


CHANCE, TRUTH = binary(np.random.default_rng(0), 200)
ONE = pd.DataFrame({"id": np.arange(200), "model": "a", "y_true": TRUTH, "y_score": CHANCE})
LONG = pd.concat([ONE, ONE.assign(model="b", y_score=CHANCE.round())], ignore_index=True)
RULE = {"metric": "roc_auc", "min": 0.6}


@pytest.mark.parametrize(
    ("verb", "subject", "fields"),
    [
        (scoreline.metric, "roc_auc", {}),
        (scoreline.evaluate, "classification", {"unit": "id"}),
        (scoreline.plot, "roc_curve", {}),
        (scoreline.search, "classification", {}),
        (scoreline.check, "classification", {"rules": [RULE | {"group_by": "model"}, RULE]}),
        (scoreline.evaluate, "statistics", {"x": "y_score"}),
    ],
)
def test_the_models_of_a_long_table_are_never_pooled_unasked(verb, subject, fields):
    with pytest.raises(Invalid, match="group_by=model") as raised:
        verb(subject, LONG.sample(frac=1, random_state=0), **fields)
    assert raised.value.code == "long_table"


def test_several_samples_of_each_case_do_not_hide_the_models():
    with pytest.raises(Invalid, match="pool=true"):
        scoreline.metric("mean", pd.concat([LONG] * 3).rename(columns={"id": "prompt_id"}), x="y_score")


def test_each_way_out_of_a_long_table():
    assert scoreline.metric("roc_auc", LONG, pool=True).value == pytest.approx(roc_auc_score(LONG.y_true, LONG.y_score))
    assert scoreline.metric("roc_auc", LONG, where={"model": "a"}).value == pytest.approx(roc_auc_score(TRUTH, CHANCE))
    assert scoreline.check("classification", LONG, rules=[RULE | {"where": {"model": "a"}}]).passed
    proposal = scoreline.columns(LONG).proposal
    assert len(scoreline.evaluate("classification", LONG, **proposal.request).groups) == 2


def test_one_bad_store_is_a_finding_and_no_dependence():
    random = np.random.default_rng(0)
    truth, store = random.integers(2, size=ROWS), random.integers(20, size=ROWS)
    table = {
        "store_id": store,
        "y_true": truth,
        "y_pred": truth ^ (random.random(ROWS) < np.where(store == 7, 0.5, 0.1)),
    }
    assert [each.where for each in scoreline.search("classification", table).slices] == [{"store_id": 7}]


def as_source(table, folder):
    for number, rows in enumerate(np.array_split(np.arange(len(table)), 4)):
        table.iloc[rows].to_parquet(folder / f"{number}.parquet", index=False)
    return str(folder)


@pytest.mark.parametrize("spread", [0, 0.2])
def test_a_source_gives_what_its_rows_give(tmp_path, spread):
    table = alike_within(DAYS, spread=spread).assign(date=DAYS)
    found = scoreline.metric("accuracy", source=as_source(table, tmp_path), interval=True)
    assert codes(found) == ["dependent_rows"] * bool(spread)
    assert found.interval.low == pytest.approx(accuracy(table).interval.low)
    compared = scoreline.compare("classification", source=str(tmp_path), models=MODELS, metrics=["accuracy"])
    assert codes(compared) == codes(found)


def test_a_long_table_in_a_source_is_not_pooled(tmp_path):
    with pytest.raises(Invalid, match="pool=true"):
        scoreline.metric("roc_auc", source=as_source(LONG, tmp_path))
    value = scoreline.metric("roc_auc", source=str(tmp_path), where={"model": "a"}).value
    assert value == pytest.approx(roc_auc_score(TRUTH, CHANCE))


def test_rankers_that_retrieve_different_items_are_not_pooled():
    random = np.random.default_rng(0)
    table = {"query_id": np.arange(400) // 5 % 40, "system": np.repeat(["old", "new"], 200), "doc": np.arange(400)}
    with pytest.raises(Invalid, match="group_by=system"):
        scoreline.metric("ndcg", table | {"y_true": random.integers(3, size=400), "y_score": random.random(400)})


def visits(seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {"row": np.arange(ROWS) + seed * ROWS, "patient_id": PEOPLE, "age": random.normal(50, 15, 150)[PEOPLE]}
    )


def test_drift_passes_over_ids_and_allows_for_units():
    found = scoreline.metric("drift_report", visits(0), reference=visits(1))
    told = scoreline.metric("drift_report", visits(0), reference=visits(1), x=["patient_id", "age"], unit="patient_id")
    assert codes(found) == ["skipped", "dependent_rows"]
    assert found.columns == told.columns


def test_a_unit_with_no_telling_name_is_found_in_a_table_that_stacks_its_models():
    people = np.arange(6000) // 12
    first = alike_within(people).assign(case=np.arange(6000), molecule=[f"C{each}" for each in people], model="new")
    long = pd.concat([first, first.assign(model="old", y_pred=first.old)]).drop(columns="old")
    reply = scoreline.compare("classification", long, model_by="model", pair_by="case", metrics=["accuracy"])
    assert codes(reply) == ["dependent_rows"]


def test_a_number_with_a_few_common_values_is_no_unit():
    delays = np.where(np.arange(ROWS) % 3, np.arange(ROWS) % 8, np.arange(ROWS) // 9)
    table = alike_within(delays).assign(lateness=delays).sample(frac=1, random_state=0)
    assert "dependent_rows" not in codes(accuracy(table))
