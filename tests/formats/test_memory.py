import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from scoreline.core.catalogue import TASKS
from scoreline.readers.document import read
from scoreline.readers.upload import Upload
from scoreline.schemas.requests import evaluate_request

COLUMNS = {"y_true": [0, 1, 1], "y_score": [0.25, 0.5, 0.75], "region": ["north", "south", "north"]}


def request(**fields):
    return read(Upload(fields=fields), evaluate_request(TASKS["classification"]))


def check(body):
    assert body.y_true.values.tolist() == COLUMNS["y_true"]
    assert body.y_score.values.tolist() == COLUMNS["y_score"]
    region = body.group_by["region"]
    assert [region.texts[code] for code in region.values] == COLUMNS["region"]


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_data_frame_is_a_table(frame):
    check(request(data=frame(COLUMNS), group_by="region"))


@pytest.mark.parametrize("array", [list, tuple, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_any_array_is_a_column(array):
    groups = {"region": (region := array(COLUMNS["region"]))}
    check(request(y_true=array(COLUMNS["y_true"]), y_score=array(COLUMNS["y_score"]), group_by=groups))
    assert groups["region"] is region


def test_a_path_is_a_table(tmp_path):
    pd.DataFrame(COLUMNS).to_csv(tmp_path / "rows.csv")
    check(request(data=tmp_path / "rows.csv", group_by="region"))


def test_an_array_is_shared_and_never_written():
    scores = np.array(COLUMNS["y_score"])
    values = request(y_true=COLUMNS["y_true"], y_score=scores).y_score.values
    assert np.shares_memory(values, scores)
    assert scores.flags.writeable
    assert not values.flags.writeable


def test_a_column_of_mixed_objects_that_is_not_read_does_no_harm():
    check(request(data=pd.DataFrame(COLUMNS | {"note": [1, "a", object()]}), group_by="region"))
