"""Exported SQL agrees with `predict` whatever a database makes of text, times and names, and is cheap to plan."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from awkward import deep_tree
from runners import in_duckdb, in_sqlite

import fasttree

CODES = ["a", "A", "a ", "á", "b", "07", "7"]
MODELS = [
    fasttree.DecisionTreeClassifier(),
    fasttree.DecisionTreeClassifier(ordered_features={"code": CODES + [f"spare {k}" for k in range(40)]}),
    fasttree.RandomForestClassifier(3, bootstrap=False),
    fasttree.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=1),
]
ROWS = ", ".join(f"({place}, '{code}')" for place, code in enumerate(CODES))


def class_by_code(model, dialect, on_unknown):
    model.fit({"code": CODES * 5}, list(range(len(CODES))) * 5)
    expression = fasttree.export_sql(model, dialect=dialect, on_unknown=on_unknown)
    return f"SELECT {expression} FROM t ORDER BY place"


@pytest.mark.parametrize("on_unknown", ["route", "null"])
@pytest.mark.parametrize("model", MODELS, ids=["tree", "ordered", "forest", "boosting"])
def test_levels_are_told_apart_under_any_collation(model, on_unknown, ask_postgresql):
    expected = [(place,) for place in range(len(CODES))]
    for dialect, collation in ("sqlite", "NOCASE"), ("sqlite", "RTRIM"), ("duckdb", "NOCASE.NOACCENT"):
        with closing(sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()) as database:
            database.execute(f"CREATE TABLE t (place int, code text COLLATE {collation})")
            database.execute(f"INSERT INTO t VALUES {ROWS}")
            assert database.execute(class_by_code(model, dialect, on_unknown)).fetchall() == expected
    answer = ask_postgresql(
        "CREATE COLLATION pg_temp.loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);"
        f"CREATE TEMP TABLE t (place int, code text COLLATE pg_temp.loose); INSERT INTO t VALUES {ROWS};"
        + class_by_code(model, "postgresql", on_unknown)
    )
    assert answer.stdout.split() == [str(place) for (place,) in expected], answer.stderr


def test_sqlite_matches_whole_numbers_and_their_text():
    as_text = fasttree.DecisionTreeClassifier().fit({"rooms": ["1", "2", "3+"]}, ["a", "b", "c"])
    assert in_sqlite([fasttree.export_sql(as_text)], pd.DataFrame({"rooms": [1, 2]})) == [["a", "b"]]
    as_numbers = fasttree.DecisionTreeClassifier(categorical_features="all").fit({"rooms": [1, 2, 3]}, ["a", "b", "c"])
    assert in_sqlite([fasttree.export_sql(as_numbers)], pd.DataFrame({"rooms": ["1", "2", "3"]})) == [["a", "b", "c"]]


@pytest.mark.parametrize("options", [{}, {"categorical_features": "all"}, {"derived_features": "calendar"}], ids=str)
def test_sqlite_reads_every_iso_spelling_of_a_time(options):
    times = pd.DataFrame({"at": pd.date_range("2024-03-01", periods=96, freq="30min", tz="UTC")})
    model = fasttree.DecisionTreeRegressor(**options).fit(times, np.arange(96))
    spellings = [
        *("2024-03-01T12:00:00" + zone for zone in ("Z", "+01", "-01", "+0130", "-0930", "+05:30", ".000-02")),
        *("2024-03-01 12:00+0130", "2024-03-01T12+03", "20240301T120000+0100", "2024-03-01T12:00:00,000-00:30"),
    ]
    X = pd.DataFrame({"at": spellings})
    assert in_sqlite([fasttree.export_sql(model)], X) == [model.predict(X).tolist()]


def test_sqlite_parses_times_for_a_deep_forest():
    X = pd.DataFrame({"day": pd.date_range("2000-01-01", periods=3000), "rest": [f"k{k % 40}" for k in range(3000)]})
    y = np.random.default_rng(0).integers(0, 3, 3000)
    model = fasttree.RandomForestClassifier(2, costs={(0, 1): 2}, random_state=0).fit(X, y)
    assert in_sqlite([fasttree.export_sql(model, on_unknown="null")], X[:50]) == [model.predict(X[:50]).tolist()]


@pytest.mark.parametrize("name", ["flags", "Step", "once", "once_wanted", "times", "p0", "p000", "clock", "rest"])
def test_a_column_may_have_a_name_that_the_query_uses(name, in_postgresql):
    k = np.arange(200)
    X = pd.DataFrame({name: k % 17 * 1.0, "shop": [f"s{i % 40}" for i in k]})
    model = fasttree.RandomForestClassifier(2, max_depth=3, max_features=None, random_state=0)
    expected = model.fit(X, (X[name] > 8) * 1 + (X["shop"] < "s2")).predict(X).tolist()
    for dialect, run in {"sqlite": in_sqlite, "duckdb": in_duckdb, "postgresql": in_postgresql}.items():
        assert run([fasttree.export_sql(model, dialect=dialect, on_unknown="null")], X) == [expected]


@pytest.mark.parametrize(
    "model",
    [
        fasttree.DecisionTreeRegressor(),
        fasttree.RandomForestClassifier(5, costs={(0, 1): 3}),
        fasttree.HistGradientBoostingClassifier(max_iter=10),
        fasttree.HistGradientBoostingRegressor(max_iter=30),
    ],
    ids=lambda model: type(model).__name__,
)
def test_postgresql_does_not_compile_the_model(model, ask_postgresql):
    """It compiles a query whose estimated cost passes `jit_above_cost`, by default 100,000."""
    rng = np.random.default_rng(0)
    model.fit(pd.DataFrame(rng.random((2000, 2)), columns=["a", "b"]), rng.integers(0, 3, 2000))
    answer = ask_postgresql(
        "CREATE TEMP TABLE t AS SELECT random() AS a, random() AS b FROM generate_series(1, 50000); ANALYZE t;"
        f"EXPLAIN SELECT {fasttree.export_sql(model, dialect='postgresql')} FROM t"
    )
    assert "Seq Scan on t" in answer.stdout, answer.stderr
    assert "JIT" not in answer.stdout


def test_duckdb_takes_costs_as_one_constant_for_each_class():
    X = pd.DataFrame({"x": np.arange(400.0)})
    costs = {(actual, (actual * 7 + 1) % 40): 0.25 for actual in range(40)}
    model = fasttree.RandomForestClassifier(2, max_depth=4, costs=costs, random_state=0).fit(X, np.arange(400) // 10)
    expression = fasttree.export_sql(model, dialect="duckdb", on_unknown="null")
    assert " * " not in expression
    assert in_duckdb([expression], X.reindex(range(401))) == [[*model.predict(X).tolist(), None]]


def test_sqlite_runs_standard_sql_to_the_documented_depth():
    model, X = deep_tree(15)
    assert model.get_depth() == 14
    X = pd.DataFrame(X).set_axis(model._fitted().schema.names, axis=1)
    assert in_sqlite([fasttree.export_sql(model, dialect="standard")], X) == [model.predict(X.to_numpy()).tolist()]
