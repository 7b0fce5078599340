"""SQL for people to review."""

import datetime
import re

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from generate import mixed_table
from runners import in_sqlite

import fasttree
from fasttree import DecisionTreeClassifier, export_sql

MODELS = [
    DecisionTreeClassifier(max_depth=6),
    fasttree.DecisionTreeRegressor(max_depth=6, ordered_features={"c1": [f"L00{k}" for k in range(7)]}),
    fasttree.RandomForestClassifier(3, max_depth=4, random_state=0),
    fasttree.ExtraTreesRegressor(3, max_depth=5, random_state=0),
]


def table(seed):
    X, y = mixed_table(400, seed)
    steps = pd.to_timedelta(np.random.default_rng(seed).integers(0, 5, (4, 400)).ravel() + np.tile(y, 4), "D")
    start, (a, b, c, d) = pd.Timestamp("2024-01-01"), (steps[k * 400 : k * 400 + 400] for k in range(4))
    times = {"day": start + a, "at": start.tz_localize("Asia/Tokyo") + b / 7, "wait": c / 5 - datetime.timedelta(1)}
    return X.astype({"c3": float}).assign(**times, flag=d.days > 2), y


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_predict_and_has_no_casts(model, seed):
    X, y = table(seed)
    sql = export_sql(model.fit(X[:300], y[:300]), dialect="standard")
    assert not re.search(r"::|CAST|NULLIF|`", sql)
    rows = pa.Table.from_pandas(X)
    found = duckdb.from_arrow(rows).select(f"{sql} AS answer").fetchall()
    assert [float(answer) for (answer,) in found] == pytest.approx(model.predict(X), abs=1e-12)


def test_it_has_the_shape_of_the_tree():
    X = pd.DataFrame({"age": [20, 30, 40, 60, None, 70], "it's": [True, False] * 3})
    model = DecisionTreeClassifier().fit(X, ["a", "a", "b", "c", "a", "c"])
    sql = export_sql(model, dialect="standard")
    assert sql.splitlines() == [
        "CASE",
        """  WHEN "age" > 35 THEN CASE""",
        """    WHEN "age" <= 50 THEN 'b'""",
        "    ELSE 'c'",
        "  END",
        "  ELSE 'a'",
        "END",
    ]
    assert in_sqlite([sql], X) == [model.predict(X).tolist()]


def test_a_divided_row_is_null_and_a_deep_tree_is_refused():
    X = pd.DataFrame({"x": ["a", "b", "c", None]})
    model = fasttree.ID3Classifier().fit(X[:3], [1, 2, 3])
    assert in_sqlite([export_sql(model, dialect="standard")], X) == [[1, 2, 3, None]]
    with pytest.raises(ValueError, match="up to 100 levels"):
        export_sql(DecisionTreeClassifier().fit(np.arange(200)[:, None], [0, 1] * 100), dialect="standard")


@pytest.mark.parametrize("rule", ["a > b", "a - b > 9", "a > 2.5 * b"])
def test_derived_pairs_of_whole_numbers(rule):
    X = pd.DataFrame(np.random.default_rng(0).integers(1, 60, (600, 2)), columns=["a", "b"])
    model = DecisionTreeClassifier(derived_features="pairs", max_depth=1).fit(X, X.eval(rule).astype(int))
    assert in_sqlite([export_sql(model, dialect="standard")], X) == [X.eval(rule).astype(int).tolist()]
