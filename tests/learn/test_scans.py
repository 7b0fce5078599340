"""Fitting, predicting and scoring on a scan, against the same table in memory."""

import gc
import os
import pickle

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from pyarrow import csv
from sklearn.base import clone
from sklearn.model_selection import KFold

import fasttree
from fasttree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    scan_table,
)
from fasttree.data import scan as scan_module
from fasttree.learn.coded_scan import Binning
from fasttree.learn.dataset import make_dataset
from fasttree.learn.holdout import set_aside

N = 3000


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(scan_module, "_MOST_ROWS_A_BATCH", 280)


def few_values(seed=0):
    """Sorted by one column, with a level, a value, a gap and a class that only the last rows have."""
    rng = np.random.default_rng(seed)
    age, is_late = np.sort(rng.integers(18, 90, N)), np.arange(N) >= N - 90
    town = np.where(is_late & (rng.random(N) < 0.6), "Zug", rng.choice([f"town {k}" for k in range(14)], N))
    price, flags = rng.integers(0, 40, N) / 10 + 1e-9, rng.random((2, N)) < 0.3
    has_gap = is_late & (rng.random(N) < 0.5)
    amount = age / 30 + price * flags[0] + 3 * (town == "Zug") + (town < "town 3") - 4 * has_gap + rng.normal(0, 1, N)
    return pa.table(
        {
            "age": age,
            "town": town,
            "price": pa.array(price, mask=has_gap),
            "day": np.datetime64("2024-01-01") + rng.integers(0, 200, N),
            "member": flags[0],
            "online": flags[1].astype(int),
            "weight": rng.integers(0, 4, N),
            "shop": rng.integers(0, 60, N),
            "amount": amount,
            "grade": np.where(has_gap, "void", np.where(amount > 3, "high", "low")),
        }
    )


def measurements(seed=0):
    rng = np.random.default_rng(seed)
    a, b, count = np.sort(rng.normal(size=N)), rng.normal(size=N), rng.integers(0, 2000, N)
    b[rng.random(N) < 0.1] = np.nan
    y = a + np.nan_to_num(b, nan=2) * (count > 700) + rng.normal(0, 0.3, N)
    return pa.table({"a": a, "b": b, "count": count, "y": y})


def as_parts(table, folder):
    folder.mkdir()
    for number, start in enumerate(range(0, len(table), 1100)):
        pq.write_table(table.slice(start, 1100), folder / f"part-{number}.parquet", row_group_size=400)
    return folder


def assert_same_model(found, expected):
    found, expected = found.fitted_model().model, expected.fitted_model().model
    assert found.schema.columns == expected.schema.columns
    np.testing.assert_array_equal(found.schema.had_gaps, expected.schema.had_gaps)
    np.testing.assert_array_equal(found.schema.whole, expected.schema.whole)
    for own, theirs in zip(found.trees, expected.trees, strict=True):
        for part in "feature", "threshold", "value", "rows":
            np.testing.assert_array_equal(getattr(own, part), getattr(theirs, part))


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (HistGradientBoostingClassifier(max_iter=8), {}),
        (HistGradientBoostingClassifier(max_iter=8, class_weight="balanced"), {"sample_weight": "weight"}),
        (HistGradientBoostingRegressor(max_iter=8, early_stopping=True, subsample=0.7), {"groups": "shop"}),
        (HistGradientBoostingRegressor(max_iter=8, early_stopping=True, scoring="r2"), {"times": "day"}),
        (HistGradientBoostingRegressor(max_iter=8, categorical_features=["shop"], offset_feature="age"), {}),
        (HistGradientBoostingRegressor(max_iter=8, derived_features="calendar"), {}),
        (DecisionTreeClassifier(max_bins=255, pruning="reduced_error"), {"sample_weight": "weight"}),
        (DecisionTreeRegressor(max_bins=300, max_depth=6, pruning="cv", cv=3), {"groups": "shop"}),
        (RandomForestClassifier(4, max_bins=255, max_depth=6), {}),
        (ExtraTreesRegressor(4, max_bins=255, max_depth=6), {}),
    ],
)
def test_few_values_give_the_model_of_the_table_in_memory(model, named, tmp_path):
    target, other = ("grade", "amount") if model.kind.classifies else ("amount", "grade")
    table = few_values().drop_columns(other)
    scan, X = scan_table(as_parts(table, tmp_path / "parts")), table.drop_columns([target, *named.values()])
    model = clone(model).set_params(random_state=1)
    expected = clone(model).fit(X, table[target], **{part: table[name] for part, name in named.items()})
    found = model.fit(scan, target, **named)
    assert_same_model(found, expected)
    np.testing.assert_array_equal(found.predict(scan), expected.predict(X))
    np.testing.assert_array_equal(found.apply(scan), expected.apply(X))
    assert found.score(scan, target) == expected.score(X, table[target])


@pytest.mark.parametrize("form", ["csv", "dataset", "filtered dataset", "lazy frame"])
def test_every_form_of_scan_gives_that_model(form, tmp_path):
    table = few_values(1).drop_columns("amount")
    folder = as_parts(table, tmp_path / "parts")
    if form == "csv":
        csv.write_csv(table, tmp_path / "rows.csv")
        scan = scan_table(tmp_path / "rows.csv")
    elif form == "lazy frame":
        scan = pl.scan_parquet(folder)
    elif form == "dataset":
        scan = ds.dataset(folder)
    else:
        scan, table = ds.dataset(folder).filter(ds.field("age") > 40), table.filter(ds.field("age") > 40)
    model = HistGradientBoostingClassifier(max_iter=5, random_state=0)
    expected = clone(model).fit(table.drop_columns("grade"), table["grade"])
    assert_same_model(model.fit(scan, "grade"), expected)
    np.testing.assert_array_equal(model.predict_proba(scan), expected.predict_proba(table))
    np.testing.assert_array_equal(model.decision_function(scan), expected.decision_function(table))


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingRegressor(max_iter=20, max_bins=40),
        HistGradientBoostingRegressor(max_iter=20, max_bins=40, splitter="random"),
        DecisionTreeRegressor(max_bins=40, min_samples_leaf=10),
        ExtraTreesRegressor(5, max_bins=40, min_samples_leaf=10),
    ],
)
def test_the_values_themselves_reach_the_leaves_that_their_bins_did(model, tmp_path):
    table, fresh = measurements(), measurements(1)
    model = clone(model).set_params(random_state=0).fit(scan_table(as_parts(table, tmp_path / "parts")), "y")
    fitted = model.fitted_model().model
    for tree, leaves in zip(fitted.trees, model.apply(table).reshape(N, -1).T, strict=True):
        np.testing.assert_array_equal(np.bincount(leaves, minlength=len(tree.rows)), tree.rows * tree.is_leaf)
    assert fitted.schema.whole.tolist() == [False, False, True]
    in_memory = clone(model).fit(table.drop_columns("y"), table["y"])
    assert model.score(fresh, fresh["y"]) > in_memory.score(fresh, fresh["y"]) - 0.05


@pytest.mark.parametrize(
    "model", [HistGradientBoostingRegressor(max_iter=40, derived_features="pairs"), fasttree.AutoBoostingRegressor()]
)
def test_derived_columns_come_from_the_values_and_not_from_their_bins(model, tmp_path):
    rng = np.random.default_rng(0)
    before = rng.uniform(0, 1000, N)
    after = before + rng.normal(size=N)  # the two are nearly always in the same bin
    table = pa.table({"before": before, "after": after, "y": np.sign(after - before) + rng.normal(0, 0.1, N)})
    scan = scan_table(as_parts(table, tmp_path / "parts"))
    assert clone(model).fit(scan, "y").score(scan, "y") > 0.95


def test_the_order_of_an_ordered_type_is_kept():
    sizes = ["small", "medium", "large", "huge"]
    frame = pl.DataFrame({"size": pl.Series(sizes[::-1] * 200, dtype=pl.Enum(sizes)), "y": [3, 2, 1, 0] * 200})
    model = DecisionTreeRegressor(max_bins=9, ordered_features="from_dtype")
    expected = clone(model).fit(frame.drop("y"), frame["y"])
    assert_same_model(model.fit(frame.lazy(), "y"), expected)


def test_auto_tree_searches_a_sample_and_counts_all_rows(tmp_path):
    table = measurements()
    late = np.where(table["y"].to_numpy() > 0.5, "late", "paid")
    scan = scan_table(as_parts(table.set_column(3, "y", pa.array(late)), tmp_path / "parts"))
    model = fasttree.AutoTreeClassifier(derived_features="pairs").fit(scan, "y")
    tree, leaves = model.fitted_model().model.trees[0], model.apply(table)
    np.testing.assert_array_equal(np.bincount(leaves, minlength=tree.n_nodes), tree.rows * tree.is_leaf)
    assert model.score(scan, "y") > 0.8


def test_auto_tree_of_a_scan_that_can_be_held_is_that_of_the_table(tmp_path):
    table = measurements()[::10]
    found = fasttree.AutoTreeRegressor().fit(scan_table(as_parts(table, tmp_path / "parts")), "y")
    assert_same_model(found, fasttree.AutoTreeRegressor().fit(table.drop_columns("y"), table["y"]))


def test_a_repeated_code_keeps_its_own_bin(tmp_path):
    x = np.random.default_rng(0).normal(size=N)
    x[::100] = -999
    scan = scan_table(as_parts(pa.table({"x": x, "y": x == -999}), tmp_path / "parts"))
    assert DecisionTreeClassifier(max_bins=16).fit(scan, "y").score(scan, "y") == 1


def test_an_offset_is_added_as_it_is_and_not_as_its_bin(tmp_path):
    table = measurements()
    table = table.set_column(3, "y", pa.array(table["a"].to_numpy() + 5))
    scan = scan_table(as_parts(table, tmp_path / "parts"))
    model = HistGradientBoostingRegressor(max_iter=3, max_bins=4, offset_feature="a").fit(scan, "y")
    np.testing.assert_allclose(model.predict(scan), table["y"], atol=1e-9)


def test_copies_are_found_by_their_values_though_bins_make_other_rows_alike(tmp_path):
    table = measurements().select(["a", "y"])
    scan = scan_table(as_parts(pa.concat_tables([table, table]), tmp_path / "parts"))
    dataset = make_dataset(scan, "y", None, classify=False, categorical_features=None, binning=Binning(8, True))
    train, test = set_aside(dataset, 0.2, 0)
    assert len(test) == 2 * N // 5
    assert set(train % N).isdisjoint(test % N)


def test_several_targets_and_held_out_rows_are_named_too(tmp_path):
    table = few_values().drop_columns("grade")
    scan, names = scan_table(as_parts(table, tmp_path / "parts")), ["amount", "shop"]
    model = DecisionTreeRegressor(max_bins=255, max_depth=5, pruning="reduced_error")
    X, y = table.drop_columns(names), table.select(names)
    expected = clone(model).fit(X, y, X_val=X[:500], y_val=y[:500])
    assert_same_model(model.fit(scan, names, X_val=scan.take(np.arange(500)), y_val=names), expected)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (DecisionTreeClassifier(), "Set max_bins=255"),
        (RandomForestClassifier(), "Set max_bins=255"),
        (fasttree.C45Classifier(), "C45Classifier needs the values.*max_bins"),
        (DecisionTreeClassifier(max_bins=9, derived_features="pairs"), "derived_features='pairs' needs.*max_bins"),
        (DecisionTreeClassifier(max_bins=9, splitter="lookahead", max_depth=2), "splitter='lookahead' needs"),
        (DecisionTreeClassifier(max_bins=9, pruning="cv", cv=KFold()), "cv=.* needs"),
    ],
)
def test_what_needs_the_values_is_refused_by_name(model, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        model.fit(scan_table(as_parts(few_values(), tmp_path / "parts")), "grade")


def test_bad_input_is_named(tmp_path):
    x = np.arange(N, dtype=float)
    x[2500] = np.inf
    scan = scan_table(as_parts(pa.table({"x": x, "y": np.arange(N) % 7, "w": np.arange(N) % 3}), tmp_path / "parts"))
    model = HistGradientBoostingRegressor(max_iter=2)
    with pytest.raises(ValueError, match="'x' contains infinity, in row 2500"):
        model.fit(scan, "y", "w")
    with pytest.raises(ValueError, match="has no column 'why'"):
        model.fit(scan, "why")
    with pytest.raises(ValueError, match="'y' is the target"):
        model.fit(scan, "y", groups="y")
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(scan)
    model.fit(scan.take(np.arange(2000)), "y").set_params(warm_start=True, max_iter=3)
    with pytest.raises(ValueError, match="warm_start=True needs"):
        model.fit(scan, "y")


@pytest.mark.parametrize("as_scan", [scan_table, ds.dataset])
def test_a_file_that_changes_between_readings_is_an_error(as_scan, tmp_path, monkeypatch):
    from fasttree.learn import coded_scan

    path, table, encode = tmp_path / "rows.parquet", measurements(), coded_scan.scan_codes
    pq.write_table(table, path)
    os.utime(path, (0, 0))

    def rewrite_and_encode(*arguments):
        pq.write_table(table[::-1], path)
        return encode(*arguments)

    monkeypatch.setattr(coded_scan, "scan_codes", rewrite_and_encode)
    with pytest.raises(ValueError, match="has changed since it was scanned"):
        HistGradientBoostingRegressor().fit(as_scan(path), "y")


@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"cv": 0.3, "groups": "shop"}, {"cv": 0.3, "times": "day"}])
def test_evaluate_gives_the_figures_of_the_table_in_memory(options, tmp_path):
    table = few_values().drop_columns("amount")
    scan, by = scan_table(as_parts(table, tmp_path / "parts")), {k: v for k, v in options.items() if k != "cv"}
    X, model = table.drop_columns(["grade", "weight", *by.values()]), DecisionTreeClassifier(max_bins=255, max_depth=4)
    if not options:
        model.fit(scan, "grade", "weight")
    found = fasttree.evaluate(model, scan, "grade", sample_weight="weight", shuffles=1, **options).to_dict()
    options = options | {part: table.to_pandas(date_as_object=False)[name] for part, name in by.items()}
    expected = fasttree.evaluate(
        model, X, table.to_pandas()["grade"], sample_weight=table["weight"], shuffles=1, **options
    ).to_dict()
    for figures in found, expected:
        figures.pop("one_split", None)  # that of a scan is fitted on a sample
    assert found == expected


def test_a_model_keeps_nothing_of_the_file_and_a_scan_leaves_no_copy(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    csv.write_csv(measurements(), tmp_path / "private.csv")
    scan = scan_table(tmp_path / "private.csv")
    model = HistGradientBoostingRegressor(max_iter=2).fit(scan, "y")
    assert list(scratch.iterdir())
    del scan
    gc.collect()
    assert not list(scratch.iterdir())
    assert b"private" not in pickle.dumps(model)
