"""What a notebook holds, as columns and as tables."""

import array
import sqlite3
from collections import OrderedDict, defaultdict
from contextlib import closing
from decimal import Decimal
from types import MappingProxyType

import dask.dataframe
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import scoreline

TRUTH = [0, 0, 1, 1]
SCORES = [0.1, 0.4, 0.35, 0.7]
SINGLES = np.array(SCORES, np.float32)
BOTH = [[0.9, 0.1], [0.6, 0.4], [0.65, 0.35], [0.3, 0.7]]
TABLE = {"y_true": TRUTH, "y_score": SCORES}
FRAME = pd.DataFrame(TABLE)
BRIER = pytest.approx((0.01 + 0.16 + 0.4225 + 0.09) / 4, abs=1e-14)


class Tensor:
    """Refuses what PyTorch's does: NumPy gets none that has gradients, is on a GPU or is bfloat16."""

    requires_grad = True

    def __init__(self, values, **state):
        self.values = np.asarray(values, np.float32)
        vars(self).update({"dtype": "torch.float32", "device": "cuda"} | state)

    def _with(self, **state):
        return Tensor(**vars(self) | state)

    def detach(self):
        return self._with(requires_grad=False)

    def cpu(self):
        return self._with(device="cpu")

    def float(self):
        return self._with(dtype="torch.float32")

    def to_dense(self):
        return self

    def numpy(self):
        if self.requires_grad or self.device != "cpu" or self.dtype == "torch.bfloat16":
            raise TypeError("Cannot convert this tensor")
        return self.values

    def __array__(self, dtype=None, copy=None):
        return self.numpy()


class Broken:
    def __array__(self, dtype=None, copy=None):
        raise RuntimeError("The device is lost")


class BrokenStream:
    def __arrow_c_stream__(self, requested_schema=None):
        raise RuntimeError("The query failed")


COLUMNS = {
    "tensor": Tensor(SCORES),
    "tensor of one column": Tensor(SINGLES[:, None]),
    "tensor of two": Tensor(BOTH),
    "tensors of one value": list(map(Tensor, SCORES)),
    "tensors of one row": list(map(Tensor, BOTH)),
    "typed list": array.array("f", SCORES),
    "long doubles": np.array(SCORES, np.longdouble),
    "sparse matrix": sparse.csr_matrix(np.array(BOTH, np.float32)),
    "sparse array": sparse.coo_array(BOTH),
}
TABLES = {
    "ordered": OrderedDict(TABLE),
    "default": defaultdict(list, TABLE),
    "read-only": MappingProxyType(TABLE),
    "record array": FRAME.to_records(index=False),
    "mappings": tuple(map(MappingProxyType, FRAME.to_dict("records"))),
    "records of tensors": [{"y_true": y, "y_score": Tensor(p)} for y, p in zip(TRUTH, SCORES, strict=True)],
    "lazy": pl.LazyFrame(TABLE),
    "dask": dask.dataframe.from_pandas(FRAME, npartitions=2),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_gives_one_answer_however_it_is_passed(name):
    column = COLUMNS[name]
    assert scoreline.metric("brier_score_loss", y_true=TRUTH, y_score=column).value == BRIER
    assert scoreline.metric("brier_score_loss", {"y_true": TRUTH, "y_score": column}).value == BRIER
    models = {"a": {"y_score": column}, "b": {"y_score": SCORES}}
    reply = scoreline.compare("classification", y_true=TRUTH, models=models, metrics="brier_score_loss")
    assert reply.models[0].metrics["brier_score_loss"].value == BRIER


def test_bfloat16_and_a_tensor_as_an_option():
    scores = Tensor([0.125, 0.5, 0.25, 0.75], dtype="torch.bfloat16")
    assert scoreline.metric("recall", y_true=TRUTH, y_score=scores).value == 0.5
    assert scoreline.metric("recall", y_true=TRUTH, y_score=SCORES, threshold=Tensor(0.35)).value == 1


@pytest.mark.parametrize("name", TABLES)
def test_a_table_serves_as_the_data_and_as_the_truth(name):
    assert scoreline.metric("brier_score_loss", TABLES[name]).value == BRIER
    assert scoreline.metric("brier_score_loss", {"p": SCORES}, y_score="p", truth=TABLES[name]).value == BRIER


def test_a_cursor():
    with closing(sqlite3.connect(":memory:")) as database:
        FRAME.to_sql("scores", database)
        assert scoreline.metric("brier_score_loss", database.execute("select * from scores")).value == BRIER
        with pytest.raises(scoreline.Invalid, match="no rows"):
            scoreline.metric("brier_score_loss", database.execute("select * from scores where 0"))


def holding_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    "bad",
    [
        Broken(),
        BrokenStream(),
        holding_itself(),
        [Decimal("sNaN")] * 4,
        np.ndarray,
        pl.LazyFrame(TABLE).select("z"),
        "\0",
    ],
    ids=range(7),
)
def test_nothing_but_invalid_escapes(bad):
    for fields in (
        {"data": bad},
        {"data": {"y_true": TRUTH, "y_score": bad}},
        {"y_true": TRUTH, "y_score": bad},
        {"data": TABLE, "threshold": bad},
        {"data": TABLE, "metrics": bad},
        {"data": TABLE, "group_by": {"g": bad}},
    ):
        with pytest.raises(scoreline.Invalid):
            scoreline.evaluate("classification", **fields)


def test_a_cursor_of_duckdb_keeps_the_order_of_an_enum():
    sizes = pd.Categorical(["small", "medium", "large"], ["small", "medium", "large"], ordered=True)
    with duckdb.connect() as database:
        database.register("scores", pd.DataFrame({"size": sizes, "y_true": [1, 2, 6], "y_pred": 0}))
        cursor = database.execute("select * from scores")
        assert scoreline.metric("mae", cursor, where={"size": {"gte": "medium"}}).value == 4


def test_a_result_that_names_its_columns_as_sqlalchemy_does():
    class Result:
        def keys(self):
            return TABLE.keys()

        def fetchall(self):
            return list(zip(TRUTH, SCORES, strict=True))

    assert scoreline.metric("brier_score_loss", Result()).value == BRIER


def test_an_array_that_could_be_lazy_and_is_not():
    class Labelled:
        """As those of xarray."""

        def __dask_graph__(self):
            return None

        def __array__(self, dtype=None, copy=None):
            return np.array(SCORES)

    assert scoreline.metric("brier_score_loss", y_true=TRUTH, y_score=Labelled()).value == BRIER


def test_series_in_a_dictionary_do_not_pair_in_another_order():
    with pytest.raises(scoreline.Invalid, match="another order"):
        scoreline.metric("roc_auc", {"y_true": FRAME["y_true"][::-1], "y_score": FRAME["y_score"]})
