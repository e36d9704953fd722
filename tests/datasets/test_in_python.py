"""A source on the caller's own machine, where no root confines it."""

import gc
import os
import subprocess
import sys

import numpy as np
import pytest

import scoreline
from scoreline.core.columns import Role
from scoreline.datasets.backend import Backend
from scoreline.datasets.dataset import NeedsRows, Sampled
from scoreline.readers.headers import Pick
from scoreline.readers.payload import Account
from scoreline.readers.where import Where
from scoreline.service.sources import opened
from tests.asking import codes
from tests.datasets.support import one, write

ROWS = {"y_true": [0, 0, 1, 1], "y_score": [0.1, 0.4, 0.35, 0.8]}


def test_it_needs_neither_dask_nor_fsspec(tmp_path):
    write(tmp_path / "a.parquet", ROWS)
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['dask', 'distributed', 'fsspec'])); import scoreline; "
        "print(scoreline.metric('roc_auc', source='.', where={'y_score': {'gt': 0}}).value)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip() == "0.75"


@pytest.mark.parametrize("source", ["runs", "runs/*/*.parquet", "runs/day=1", "runs/day=1/a.parquet"])
def test_the_folders_above_are_neither_listed_nor_columns(tmp_path, monkeypatch, source):
    parent = tmp_path / "[old]" / "sample_weight=0"
    write(parent / "runs" / "day=1" / "a.parquet", ROWS)
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    assert scoreline.metric("roc_auc", source=str(parent / source)).value == 0.75
    assert all(folder.is_relative_to(parent / "runs") for folder in listed)
    names = {column.name for column in scoreline.columns(source=str(parent / source)).columns}
    assert names == {*ROWS, *([] if source.endswith("a.parquet") else ["day"])}


def test_a_partition_of_a_table_with_a_log_is_refused(tmp_path):
    write(tmp_path / "table" / "year=1" / "day=1" / "a.parquet", ROWS)
    (tmp_path / "table" / "_delta_log").mkdir()
    with pytest.raises(scoreline.Invalid, match="Delta Lake"):
        scoreline.metric("roc_auc", source=str(tmp_path / "table" / "year=1" / "day=1"))


def test_a_sample_is_runs_of_the_same_rows_from_all_over(tmp_path, monkeypatch):
    rows = np.arange(4000)
    write(tmp_path / "a.parquet", {"row": rows, "twice": 2 * rows, "odd": rows % 2}, row_group_size=1000)
    with opened(".", Backend(str(tmp_path))) as source:
        monkeypatch.setattr("scoreline.datasets.dataset.SAMPLED_ROWS", 12)
        sample = Sampled(source.narrowed([Where.parse({"odd": 1})]), NeedsRows(), Account())
        (alone,) = sample.read([Pick("row", Role.NUMBERS, "x")])
        _, twice = sample.read([Pick("odd", Role.KEYS, "y"), Pick("twice", Role.NUMBERS, "z")])
    assert alone.values.tolist() == [start + step for start in range(0, 4000, 1000) for step in (1, 3, 5)]
    assert twice.values.tolist() == (2 * alone.values).tolist()


def test_it_leaves_the_callers_garbage_collection_as_it_was(tmp_path):
    write(tmp_path / "a.parquet", ROWS)
    before = gc.get_threshold()
    scoreline.metric("roc_auc", source=str(tmp_path))
    assert gc.get_threshold() == before


@pytest.mark.parametrize(("fields", "expected"), [({}, ["serial_errors"]), ({"independent": True}, [])])
def test_rows_that_are_said_to_be_independent_get_no_warning_about_their_order(tmp_path, fields, expected):
    errors = np.random.default_rng(0).normal(size=(40, 1)) + np.random.default_rng(1).normal(size=(40, 100))
    truth = np.random.default_rng(2).normal(size=4000)
    write(tmp_path / "a.parquet", {"y_true": truth, "y_pred": truth + errors.ravel()})
    assert codes(one("mean_absolute_error", tmp_path, interval=True, **fields)) == expected
