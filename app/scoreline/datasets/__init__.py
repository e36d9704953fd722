"""Scores Parquet files under the data root where they lie. Its modules import Dask, so they load on first use."""
