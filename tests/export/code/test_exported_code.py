"""Exported Python, SQL and ONNX are run, and must give what the estimator gives."""

import datetime
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from awkward import BOOSTING, CART, KINDS, SEVEN_LEVELS, deep_tree, fitted_case, marked_up_tree, seeds
from hypothesis import given, settings, strategies
from numpy.testing import assert_allclose, assert_array_equal
from runners import in_duckdb, in_onnx, in_python, in_sqlite, like, records

import fasttree
from fasttree.export.code.dialects import DIALECTS
from fasttree.model.unknown import unknown_columns


@given(seeds)
def test_python_agrees(seed):
    model, _, _, _, probes = fitted_case(seed, outputs=(1, 1, 2))
    code = in_python(model)
    for rows in (records(probes), probes.to_dict("records")):  # gaps as None; and as NaN, NA and NaT
        assert list(map(code["predict"], rows)) == like(model.predict(probes), model)
    if hasattr(model, "predict_proba") and model.n_outputs_ == 1:
        assert_allclose(list(map(code["predict_proba"], rows)), model.predict_proba(probes), rtol=1e-14)


@given(seeds)
@settings(max_examples=25)
def test_python_refuses_the_rows_that_the_estimator_refuses(seed):
    model, _, _, _, probes = fitted_case(seed)
    expected, unknown = like(model.predict(probes), model), unknown_columns(model._fitted(), probes) >= 0
    predict = in_python(model.set_params(on_unknown="error"))["predict"]
    for row, label, is_unknown in zip(records(probes), expected, unknown, strict=True):
        if is_unknown:
            with pytest.raises(ValueError, match="its prediction depends on it"):
                predict(row)
        else:
            assert predict(row) == label
    assert list(map(in_python(model, on_unknown="route")["predict"], records(probes))) == expected


def test_python_runs_with_no_packages(tmp_path):
    model, X = marked_up_tree()
    script = tmp_path / "exported.py"
    script.write_text(f"{fasttree.export_python(model)}\nprint(ascii(list(map(predict, {records(X)!r}))))", "utf-8")
    printed = subprocess.run([sys.executable, "-I", "-S", script], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == ascii(X.iloc[:, 0].tolist())


@pytest.mark.parametrize(
    ("row", "message"),
    [({}, "lacks the column 'feature_0'"), ({"feature_0": "1"}, "needs a number"), ({"feature_0": np.inf}, "infinity")],
)
def test_python_names_a_bad_cell(row, message):
    with pytest.raises(ValueError, match=message):
        in_python(deep_tree(4)[0])["predict"](row)


def check_sql(seed, dialect, run):
    model, _, _, _, probes = fitted_case(seed, kinds=KINDS[:-1] if dialect == "sqlite" else KINDS)
    fitted, strict = model._fitted(), seed % 3 == 0
    wanted = [({}, model.predict(probes))]
    if fitted.classes:
        wanted.append(({"output": "proba", "of_class": model.classes_[0]}, model.predict_proba(probes)[:, 0]))
    if hasattr(model, "tree_"):
        wanted.append(({"output": "rule_id"}, model.apply(probes)))
    null = (unknown_columns(fitted, probes) >= 0) & strict
    if fitted.blends:
        null |= [explanation.divided for explanation in fasttree.explain(model, probes)]
    model.set_params(on_unknown="error" if strict else "route")
    answers = run([fasttree.export_sql(model, dialect=dialect, **options) for options, _ in wanted], probes)
    for answer, (_, expected) in zip(answers, wanted, strict=True):
        assert answer == [
            None if is_null else value for value, is_null in zip(like(expected, model), null, strict=True)
        ]


@given(seeds)
def test_sqlite_agrees(seed):
    check_sql(seed, "sqlite", in_sqlite)


@given(seeds)
@settings(max_examples=settings().max_examples // 2)
def test_duckdb_agrees(seed):
    check_sql(seed, "duckdb", in_duckdb)


@given(seed=seeds)
@settings(max_examples=settings().max_examples // 2)
def test_postgresql_agrees(in_postgresql, seed):
    check_sql(seed, "postgresql", in_postgresql)


@given(strategies.lists(strategies.floats(allow_nan=False, allow_infinity=False), min_size=10, max_size=10))
def test_sqlite_reads_every_double_exactly(numbers):
    numbers += [round(number % 1000, 4) for number in numbers]
    with closing(sqlite3.connect(":memory:")) as database:
        assert (
            list(database.execute(f"SELECT {', '.join(map(DIALECTS['sqlite'].double, numbers))}").fetchone()) == numbers
        )


@given(seeds)
def test_onnx_agrees(seed):
    model, _, _, _, probes = fitted_case(seed, CART + BOOSTING)
    outputs = in_onnx(model, probes)
    assert outputs[0].tolist() == like(model.predict(probes), model)
    if hasattr(model, "predict_proba"):
        assert outputs[1].tolist() == like(model.predict_proba(probes), model)


def every_export(model, X):
    answers = {
        "python": list(map(in_python(model)["predict"], records(X))),
        "sqlite": in_sqlite([fasttree.export_sql(model)], X)[0],
        "duckdb": in_duckdb([fasttree.export_sql(model, dialect="duckdb")], X)[0],
    }
    return answers | ({} if model._fitted().blends else {"onnx": in_onnx(model, X)[0].tolist()})


def assert_all_give(expected, model, X):
    answers = every_export(model, X)
    assert answers == {name: list(expected) for name in answers}


@pytest.mark.parametrize(
    "pair", [(20240100, 20240101), (1.6e308, 1.7e308), (1e-9, 2e-9), (0.1, np.nextafter(0.1, 1)), (0, 1e-323)]
)
def test_a_threshold_and_its_neighbours_go_left_left_right(pair):
    model = fasttree.DecisionTreeClassifier().fit(pd.DataFrame({"x": np.repeat(pair, 5)}), np.repeat(["L", "R"], 5))
    threshold = model.tree_.threshold[0]
    X = pd.DataFrame({"x": [np.nextafter(threshold, -1), threshold, np.nextafter(threshold, np.inf), *pair]})
    assert_all_give("LLRLR", model, X)


def test_float32_columns_are_compared_as_doubles():
    X = pd.DataFrame({"x": np.array([0.1, np.nextafter(np.float32(0.1), np.float32(1))], dtype=np.float32)})
    assert_all_give("LR", fasttree.DecisionTreeClassifier().fit(X, ["L", "R"]), X)


@pytest.mark.parametrize("kind", [fasttree.DecisionTreeClassifier, fasttree.ID3Classifier])
def test_seven_awkward_levels_stay_apart(kind):
    X = pd.DataFrame({"level": SEVEN_LEVELS * 3})
    assert_all_give(X["level"], kind().fit(X, X["level"]), X)


def test_markup_in_names_levels_and_classes_stays_text():
    model, X = marked_up_tree()
    assert_all_give(X.iloc[:, 0], model, X)


def test_a_tree_of_depth_over_a_thousand_runs_everywhere():
    model, X = deep_tree(1100)
    assert model.get_depth() > 1000
    assert_all_give(np.arange(0, 1100, 7) % 2, model, pd.DataFrame({"feature_0": X[::7, 0]}))


@pytest.mark.parametrize("n_levels", [33, 5000])
def test_a_split_of_many_levels_runs_everywhere(n_levels):
    codes = np.arange(2 * n_levels) % n_levels
    X, y = pd.DataFrame({"level": [f"v{code}" for code in codes]}), codes * 7 % 11 < 5
    model = fasttree.DecisionTreeClassifier(categorical_split="exact").fit(X, y)
    assert_all_give(y[:n_levels:3], model, X[:n_levels:3])


def test_sql_of_a_long_path_and_of_a_large_forest_fits_sqlite():
    X = pd.DataFrame(np.eye(4), columns=list("abcd"))
    forest = fasttree.RandomForestClassifier(1100, random_state=0).fit(X, [0, 1, 2, 1])
    assert in_sqlite([fasttree.export_sql(forest)], X) == [forest.predict(X).tolist()]
    wide = pd.DataFrame(np.eye(70)).add_prefix("c")
    tree = fasttree.DecisionTreeRegressor().fit(wide, 4.0 ** np.arange(70))
    assert tree.get_depth() >= 60
    assert in_sqlite([fasttree.export_sql(tree)], wide) == [tree.predict(wide).tolist()]


def test_costs_overrule_the_majority_everywhere():
    X, y = pd.DataFrame({"x": [0.0] * 31 + [1.0] * 9}), ["bad"] * 6 + ["good"] * 34
    for model in (fasttree.DecisionTreeClassifier(), fasttree.ExtraTreesClassifier(3)):
        model.set_params(costs={("bad", "good"): 5}).fit(X, y)
        assert_all_give(["bad", "good"], model, X.iloc[[0, -1]])


def test_c45_blends_a_gap_in_python_and_yields_null_in_sql():
    model = fasttree.C45Classifier().fit(pd.DataFrame({"x": [1.0] * 6 + [2.0] * 4}), list("AAAAAABBBB"))
    assert in_python(model)["predict_proba"]({"x": None}) == pytest.approx([0.6, 0.4])
    assert in_sqlite([fasttree.export_sql(model)], pd.DataFrame({"x": [np.nan, 2]})) == [[None, "B"]]


def test_a_single_leaf_runs_everywhere(in_postgresql):
    X = pd.DataFrame({"x": [1.0, 2.0]})
    model = fasttree.DecisionTreeClassifier().fit(X, ["a", "a"])
    assert_all_give("aa", model, X)
    assert in_postgresql([fasttree.export_sql(model, dialect="postgresql")], X) == [["a", "a"]]


@pytest.mark.parametrize("levels", [(1, 2), (0.5, 2.0)])
def test_nan_among_numeric_levels_is_a_gap_and_not_an_unseen_level(levels):
    X = pd.DataFrame({"code": [*levels, np.nan]})
    model = fasttree.DecisionTreeClassifier(categorical_features="all").fit(X, list("abb"))
    sql = fasttree.export_sql(model, dialect="duckdb", on_unknown="null")
    assert in_duckdb([sql], pd.DataFrame({"code": [*levels, np.nan, 9]})) == [["a", "b", "b", None]]


def test_sqlite_reports_an_absent_column():
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_sqlite([fasttree.export_sql(deep_tree(4)[0])], pd.DataFrame({"other": [1.0]}))


@pytest.mark.parametrize("cells", [[1.0, 2.0, 3.0, 4.0], list("abcd")])
def test_a_forest_with_stumps_and_trees_of_one_leaf_runs_everywhere(cells):
    X = pd.DataFrame({"x": cells})
    forest = fasttree.RandomForestClassifier(40, random_state=0).fit(X, [0, 1, 0, 0])
    assert {1, 2} <= {tree.get_n_leaves() for tree in forest.estimators_}
    assert_all_give(forest.predict(X), forest, X)
    assert_array_equal(in_onnx(forest, X)[1], forest.predict_proba(X))
    assert len(in_onnx(forest, X[:0])[0]) == 0


def test_onnx_takes_nested_splits_on_many_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.integers(0, 40, 2000).astype(str) for name in "abc"})
    forest = fasttree.RandomForestRegressor(3, categorical_split="exact", random_state=0).fit(X, rng.normal(size=2000))
    assert_array_equal(in_onnx(forest, X)[0], forest.predict(X))


MOMENTS = pd.to_datetime(["1969-12-31", "2024-01-01 10:00", "2024-01-01 10:00:00.5", None], format="ISO8601")


@pytest.mark.parametrize(
    "cells",
    [
        MOMENTS.normalize().drop_duplicates(),
        MOMENTS,
        MOMENTS.tz_localize("Asia/Tokyo"),
        ["2024-01-01", "2024-01-02", None],
        [datetime.time(9), datetime.time(9, 0, 0, 500000), None],
        pd.to_timedelta([-1.5, 0, 30, None], "h"),
    ],
)
def test_sql_matches_dates_and_durations_that_are_levels(in_postgresql, cells):
    X = pd.DataFrame({"when": cells})
    y = list(range(len(X)))
    model = fasttree.DecisionTreeClassifier(categorical_features="all").fit(X, y)
    runs = {"duckdb": in_duckdb, "postgresql": in_postgresql}
    if X["when"].dtype.kind != "m":
        runs["sqlite"] = in_sqlite
    for dialect, run in runs.items():
        assert run([fasttree.export_sql(model, dialect=dialect, on_unknown="null")], X) == [y]


@pytest.mark.parametrize("pair", [(100, 600), (100, 300), (300, 900)])
def test_sql_separates_nanoseconds(pair):
    X = pd.DataFrame({"at": pd.Timestamp("2024-01-01 10:00") + pd.to_timedelta(pair, "ns")})
    runs = {"sqlite": in_sqlite, "duckdb": in_duckdb}
    model = fasttree.DecisionTreeClassifier().fit(X, ["L", "R"])
    for dialect, run in runs.items():
        assert run([fasttree.export_sql(model, dialect=dialect)], X) == [["L", "R"]]


@pytest.mark.filterwarnings("ignore:.*(identifier|number of unique classes)")
@pytest.mark.parametrize("on_unknown", ["route", "null"])
def test_sql_of_many_levels_or_classes_is_about_as_long_as_the_python(in_postgresql, on_unknown):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"level": [f"v{k % 300}" for k in range(1200)], "x": rng.normal(size=1200)})
    tree = fasttree.DecisionTreeRegressor(categorical_split="exact").fit(X, rng.normal(size=1200))
    forest = fasttree.RandomForestClassifier(2, max_depth=3, random_state=0).fit(X, np.arange(1200) % 300)
    rows = pd.concat([X[:40], pd.DataFrame({"level": ["unseen", None], "x": [0.0, np.nan]})], ignore_index=True)
    for model in (tree, forest):
        null = (unknown_columns(model._fitted(), rows) >= 0) & (on_unknown == "null")
        expected = np.where(null, None, model.predict(rows)).tolist()
        for dialect, run in {"sqlite": in_sqlite, "duckdb": in_duckdb, "postgresql": in_postgresql}.items():
            sql = fasttree.export_sql(model, dialect=dialect, on_unknown=on_unknown)
            assert len(sql) < 4 * len(fasttree.export_python(model))
            assert run([sql], rows) == [expected]


def test_sql_of_a_bushy_tree_fits_the_parser_of_sqlite():
    X = pd.DataFrame({"x": np.arange(1024.0)})
    forest = fasttree.RandomForestRegressor(2, bootstrap=False).fit(X, X["x"])
    assert in_sqlite([fasttree.export_sql(forest, on_unknown="null")], X) == [X["x"].tolist()]


def test_duckdb_adds_many_trees_as_predict_does():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    forest = fasttree.RandomForestRegressor(100, max_depth=2, random_state=0).fit(X, X["a"] * X["b"])
    assert in_duckdb([fasttree.export_sql(forest, dialect="duckdb")], X) == [forest.predict(X).tolist()]


def test_onnx_takes_several_numeric_outputs():
    X = np.random.default_rng(0).normal(size=(50, 3))
    model = fasttree.RandomForestRegressor(3, random_state=0).fit(X, X[:, :2])
    assert_array_equal(in_onnx(model, X)[0], model.predict(X))


def small(columns, y=(0, 1, 2), kind=fasttree.DecisionTreeClassifier, **parameters):
    return kind(**parameters).fit(pd.DataFrame(columns), np.array(y))


X3 = {"x": [1, 2, 3]}
TWO_OUTPUTS = [[0, 1], [1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fasttree.export_sql(small(X3), dialect="oracle"), "dialect must be one of"),
        (lambda: fasttree.export_sql(small(X3), output="proba"), r"of_class to one of \[0, 1, 2\]"),
        (lambda: fasttree.export_sql(small(X3), of_class=1), "output='proba' only"),
        (lambda: fasttree.export_sql(small(X3), on_unknown="error"), "'route', 'null'"),
        (lambda: fasttree.export_sql(small(X3, kind=fasttree.DecisionTreeRegressor), output="proba"), "a classifier"),
        (lambda: fasttree.export_sql(small(X3, TWO_OUTPUTS)), "2 outputs"),
        (lambda: fasttree.export_sql(small({"a": [0, 1, 1], "A": [0, 0, 1]})), "but for case"),
        (
            lambda: fasttree.export_sql(
                small({"色" * 21 + "a": [0, 1, 1], "色" * 21 + "b": [0, 0, 1]}), dialect="postgresql"
            ),
            "first 63 bytes",
        ),
        (lambda: fasttree.export_sql(small({"a\0": [0, 1, 2]})), "has a null"),
        (lambda: fasttree.export_sql(small({"wait": pd.to_timedelta([1, 2, 3], "s")})), "durations in column 'wait'"),
        (lambda: fasttree.export_onnx(small(X3, kind=fasttree.ID3Classifier)), "cannot divide a row"),
        (lambda: fasttree.export_onnx(small(X3, TWO_OUTPUTS)), "several outputs"),
        (lambda: fasttree.export_onnx(small(X3, on_unknown="error")), "on_unknown='route'"),
        (lambda: fasttree.export_onnx(small({"mixed": ["a", 1, 2]})), "column 'mixed'"),
        (lambda: fasttree.export_onnx(small(X3, ["a", "b", "\ud800"])), "not valid Unicode"),
    ],
)
def test_what_cannot_be_expressed_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_python_matches_a_number_with_its_text_as_predict_does():
    as_text = fasttree.DecisionTreeClassifier().fit({"rooms": ["1", "2", "3+"]}, ["a", "b", "c"])
    as_numbers = fasttree.DecisionTreeClassifier(categorical_features="all").fit({"rooms": [1, 2, 3]}, ["a", "b", "c"])
    for model, cells in (as_text, [1, 2.0]), (as_numbers, ["1", "2.0"]):
        assert [in_python(model)["predict"]({"rooms": cell}) for cell in cells] == ["a", "b"]
    padded = fasttree.DecisionTreeClassifier().fit({"rooms": ["01", "1", "1"]}, ["a", "b", "b"])
    with pytest.raises(ValueError, match="several of its levels"):
        in_python(padded)["predict"]({"rooms": 1})


@pytest.mark.parametrize(("trained", "given"), [(None, "UTC"), ("UTC", None)])
def test_python_refuses_a_time_zone_that_only_one_side_has(trained, given):
    model = fasttree.DecisionTreeClassifier().fit(
        {"at": pd.date_range("2024", periods=2, freq="h", tz=trained)}, [0, 1]
    )
    for cell in pd.Timestamp("2024", tz=given), pd.Timestamp("2024", tz=given).isoformat():
        with pytest.raises(ValueError, match="time zone"):
            in_python(model)["predict"]({"at": cell})
