"""Runs exported Python, SQL and ONNX on the rows of a pandas frame."""

import datetime
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest

import fasttree


def records(X):
    return X.astype(object).where(X.notna(), None).to_dict("records")


def like(expected, model):
    """A list that equals only the same answers; or under a link, nearly the same, since each runtime has its exp."""
    expected = np.asarray(expected)
    inexact = model._fitted().combination.link != "identity" and expected.dtype.kind == "f"
    return [pytest.approx(each, rel=1e-13) if inexact else each for each in expected.tolist()]


def in_python(model, **options):
    namespace = {}
    exec(fasttree.export_python(model, **options), namespace)
    return namespace


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def as_stored(cell):
    if isinstance(cell, datetime.timedelta):
        return f"{cell // datetime.timedelta(microseconds=1)} microseconds"
    return cell.isoformat() if isinstance(cell, datetime.datetime | datetime.time) else cell


def in_sqlite(expressions, X):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({', '.join(map(quoted, X.columns))})")
        rows = [list(map(as_stored, row.values())) for row in records(X)]
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * X.shape[1])})", rows)
        return [[row[0] for row in database.execute(f"SELECT {sql} FROM t ORDER BY rowid")] for sql in expressions]


def for_duckdb(column):
    if column.dtype.kind == "m":  # DuckDB converts the number under a null too, and NaT's overflows
        return pa.array(column.fillna(pd.Timedelta(0)).to_numpy(), mask=column.isna().to_numpy())
    return pa.array(column.to_numpy() if column.dtype == float else column)  # NaN stays, which DuckDB tells from NULL


def in_duckdb(expressions, X):
    table = pa.table({name: for_duckdb(X[name]) for name in X.columns})
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("t", table.append_column("place", pa.array(range(len(X)))))
        return [
            [row[0] for row in database.execute(f"SELECT {sql} FROM t ORDER BY place").fetchall()]
            for sql in expressions
        ]


def in_onnx(model, X, **options):
    exported = fasttree.export_onnx(model, **options)
    onnx.checker.check_model(exported, full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 2
    session = onnxruntime.InferenceSession(exported, settings, providers=["CPUExecutionProvider"])
    if [feed.name for feed in session.get_inputs()] == ["X"]:
        return session.run(None, {"X": pd.DataFrame(X).to_numpy(float, na_value=np.nan)})
    feeds = {}
    for feed in session.get_inputs():
        cells = pa.array(X[feed.name])
        if feed.type == "tensor(string)":
            feeds[feed.name] = np.array(["<gap>" if cell is None else cell for cell in cells.to_pylist()], dtype=object)
            continue
        if getattr(cells.type, "unit", None) == "ns":
            ticks = cells.cast(pa.int64()).to_pylist()
            cells = pa.array([tick and tick // 1000 + tick % 1000 / 1000 for tick in ticks], pa.float64())
        elif pa.types.is_temporal(cells.type):
            unit = pa.duration("us") if pa.types.is_duration(cells.type) else pa.timestamp("us")
            cells = (cells if pa.types.is_time(cells.type) else cells.cast(unit)).cast(pa.int64())
        feeds[feed.name] = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return session.run(None, feeds)
