"""Every kind of table, target and mistake that `fit` and `predict` may be given."""

import datetime as dt
import decimal
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from datasets import flights, public_table
from generate import mixed_table, same_trees
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

from fasttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, RandomForestClassifier


def columns_of(model):
    return model._fitted().schema.columns


@pytest.mark.parametrize(
    "convert",
    [
        pa.Table.from_pandas,
        pl.from_pandas,
        lambda X: pl.from_pandas(X).with_columns(pl.col("c1").cast(pl.Categorical)),
        lambda X: pa.concat_tables([pa.Table.from_pandas(X)[:100], pa.Table.from_pandas(X)[100:]]),
        lambda X: X.convert_dtypes(),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype({"c1": "category", "many": "string"}),
        lambda X: X.astype(object).where(X.notna(), pd.NA),
        lambda X: X.to_numpy(),
        lambda X: X.to_numpy().tolist(),
        lambda X: X.to_dict("list"),
        lambda X: X.to_dict("records"),
        lambda X: X.to_records(index=False),
    ],
)
def test_every_kind_of_table_gives_the_same_tree(convert):
    X, y = mixed_table(300)
    expected, model = DecisionTreeClassifier().fit(X, y), DecisionTreeClassifier().fit(convert(X), y)
    assert same_trees(expected, model)
    assert np.array_equal(expected.apply(convert(X)), model.apply(X))


def unaligned(X):
    buffer = np.zeros(X.size * 8 + 1, np.uint8)[1:].view(np.float64).reshape(X.shape)
    buffer[:] = X
    return buffer


@pytest.mark.parametrize(
    "convert",
    [
        *(lambda X, dtype=dtype: X.astype(dtype) for dtype in [*"bBhHiIlLefg", ">f8", ">i4", object]),
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
        unaligned,
        np.ma.asarray,
        lambda X: pd.DataFrame(X),
        lambda X: X.astype(object) * decimal.Decimal(1),
        scipy.sparse.csr_matrix,
        scipy.sparse.coo_array,
        scipy.sparse.lil_array,
    ],
)
def test_every_layout_and_type_of_numbers(convert):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 100, (700, 4)) * (rng.random((700, 4)) < 0.7)
    y = X[:, 0] + X[:, 1] + rng.integers(0, 50, 700) > 90
    expected, model = DecisionTreeClassifier().fit(X, y), DecisionTreeClassifier().fit(convert(X), y)
    assert same_trees(expected, model)
    assert np.array_equal(model.apply(convert(X)), expected.apply(X))
    assert model.predict(convert(X[:1])) == expected.predict(X)[0]


def test_a_mask_marks_gaps():
    X = np.ma.array([[1], [2], [1], [2]], mask=[[0], [0], [1], [1]])
    model = DecisionTreeClassifier().fit(X, [0, 0, 1, 1])
    assert model.predict([[np.nan], [2]]).tolist() == [1, 0]
    assert model.predict(X[2:3]) == 1


DAYS = [dt.date(2024, 1, day) for day in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    "days",
    [
        DAYS,
        np.array(DAYS, "datetime64[D]"),
        np.array(DAYS, "datetime64[ns]"),
        pd.Series(pd.to_datetime(DAYS)),
        pd.Series(pd.period_range("2024-01-01", periods=4)),
        pa.array(DAYS),
        pl.Series(DAYS),
    ],
)
def test_dates_are_ordered_in_any_unit(days):
    model = DecisionTreeClassifier().fit({"day": days}, [0, 0, 1, 1])
    assert columns_of(model)[0].kind == "date"
    later = pd.DataFrame({"day": pd.to_datetime(["1999-01-01", "2024-01-02", "2024-01-03", None]).as_unit("s")})
    assert model.predict(later).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([dt.time(8), dt.time(9, 30), None], "time"),
        ([dt.timedelta(1), dt.timedelta(2), pd.NaT], "duration"),
        ([dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 0, 0, 1), None], "datetime"),
        ([False, True, None], "boolean"),
        ([1, 2.5, pd.NA], "number"),
        ([1, "1", np.nan], "category"),
    ],
)
def test_objects_are_typed_column_by_column(values, kind):
    X = [[value, "x"] for value in values]
    model = DecisionTreeClassifier().fit(X, [0, 1, 2])
    assert [column.kind for column in columns_of(model)] == [kind, "category"]
    assert model.predict(X).tolist() == [0, 1, 2]


def test_time_zones_compare_as_instants():
    times = pd.Series(pd.date_range("2024-01-01", periods=4, freq="h", tz="Asia/Shanghai"))
    model = DecisionTreeClassifier().fit(times.to_frame("t"), [0, 0, 1, 1])
    assert model.predict(times.dt.tz_convert("America/New_York").to_frame("t")).tolist() == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="time zone"):
        model.predict(times.dt.tz_localize(None).to_frame("t"))


def test_booleans_are_nominal_only_outside_cart():
    X, y = np.array([[True], [False]] * 2), [1, 0] * 2
    assert columns_of(DecisionTreeClassifier().fit(X, y))[0].kind == "boolean"
    assert columns_of(ID3Classifier().fit(X, y))[0].levels == (False, True)
    assert C45Classifier().fit(X, y).predict([[1.0], [0.0]]).tolist() == [1, 0]


@pytest.mark.parametrize(
    "X",
    [
        np.array([[2**60], [2**60 + 1]]),
        pd.DataFrame({"id": pd.array([2**60, 2**60 + 1], dtype="Int64")}),
        [[10**30], [10**30 + 1]],
        {"sum": [decimal.Decimal(2**60), decimal.Decimal(2**60 + 1)]},
        pa.table({"sum": [decimal.Decimal(2**60), decimal.Decimal(2**60 + 1)]}),
        np.array([[1_700_000_000_000_000_000], [1_700_000_000_000_000_001]], "datetime64[ns]"),
    ],
)
def test_values_that_float64_merges_are_refused(X):
    with pytest.raises(ValueError, match="float64 to tell apart"):
        DecisionTreeClassifier().fit(X, [0, 1])


def test_large_integers_are_exact_as_levels():
    X = np.array([[2**60], [2**60 + 1]])
    assert DecisionTreeClassifier(categorical_features=[0]).fit(X, [0, 1]).predict(X).tolist() == [0, 1]


@pytest.mark.parametrize("choice", ["all", ["zip"], [1], [-1], [False, True], np.array([1])])
def test_ways_to_name_categorical_columns(choice):
    X = pd.DataFrame({"town": ["a"] * 6, "zip": [10, 20, 30] * 2})
    model = DecisionTreeClassifier(categorical_features=choice).fit(X, [0, 1, 0] * 2)
    assert model.get_n_leaves() == 2
    assert model.predict(X.astype({"zip": float})).tolist() == [0, 1, 0] * 2


@pytest.mark.parametrize(
    "y",
    [
        np.array(["b", "a", "c"]),
        ["b", "a", "c"],
        pd.Series(["b", "a", "c"]),
        pd.Categorical(["b", "a", "c"], ["c", "unused", "b", "a"]),
        pl.Series(["b", "a", "c"]),
        pa.chunked_array([["b"], ["a", "c"]]),
        np.array([b"b", b"a", b"c"]),
        np.array([5, -(2**40), 2**40]),
        np.array([1, 0, 255], np.uint8),
        np.array([1.0, -1.0, 7.0], np.float32),
        pd.Series([1, 0, 2], dtype="Int64"),
        [True, False, True],
    ],
)
def test_predict_returns_the_labels_given(y):
    labels = y.to_pylist() if hasattr(y, "to_pylist") else list(y)
    model = DecisionTreeClassifier().fit([[0], [1], [2]], y)
    assert model.classes_.tolist() == sorted(set(labels))
    assert model.predict([[0], [1], [2]]).tolist() == labels
    assert not isinstance(y, np.ndarray) or model.predict([[0]]).dtype == y.dtype


GOOD = pd.DataFrame({"age": [1.0, 2, 3], "town": list("abc")})


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        (GOOD.assign(age=[1, np.inf, 3]), [0, 1, 1], None, "'age' contains infinity, in row 1"),
        (
            np.append(np.arange(999.0), -np.inf)[:, None],
            [0, 1] * 500,
            None,
            "'feature_0' contains infinity, in row 999",
        ),
        (scipy.sparse.csr_array([[0, 1], [0, np.inf]]), [0, 1], None, "'feature_1' contains infinity, in row 1"),
        (GOOD, [0, None, 1], None, "missing value in 1 row.*row 1"),
        (GOOD, pd.Series(["a", "b", None]), None, "missing value.*row 2"),
        (GOOD, [0, 1], None, "3 rows but y has 2"),
        (GOOD, [0.5, 1, 2], None, "continuous.*regressor"),
        (GOOD, [0, "a", 1], None, "mixes numbers and text"),
        (GOOD, None, None, "y is None"),
        (GOOD, [0, 1, 1], [1, -1, 1], "not negative, but is -1.0 in row 1"),
        (GOOD, [0, 1, 1], [1, np.nan, 1], "finite"),
        (GOOD, [0, 1, 1], [1, 1], "shape"),
        (GOOD[["age", "age"]], [0, 1, 1], None, "more than one column named 'age'"),
        (GOOD.assign(tags=[[1], [2], [3]]), [0, 1, 1], None, "'tags' holds a list in row 0"),
        (pa.table({"tags": [["a"], ["b"]]}), [0, 1], None, "'tags' has the type list"),
        ([1, 2, 3], [0, 1, 1], None, "Reshape"),
        ([[1, 2], [3]], [0, 1], None, "differ in length"),
        (GOOD[:0], [], None, "0 sample"),
        (pl.LazyFrame({"a": [1]}), [0], None, "Set max_bins=255"),
        (np.broadcast_to(np.float32(0), (2**31, 1)), [0], None, "limits are 2,147,483,647 rows"),
        (np.zeros((20_000, 1)), np.arange(20_000), None, "20,000 different values.*regressor"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
def test_bad_input_names_the_cause_and_changes_nothing(kind, X, y, weights, message):
    model = kind().fit([[0], [1]], [0, 1])
    before = dict(vars(model))
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X, y, weights)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"max_depth": 0}, "'max_depth' parameter of DecisionTreeClassifier must be None or an integer of at least 1"),
        ({"criterion": "gain"}, "'gini', 'entropy', 'log_loss'"),
        ({"min_samples_leaf": 1.0}, "min_samples_leaf"),
        ({"max_bins": 65536}, "from 2 to 65,535"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"categorical_features": ["Age"]}, "Did you mean 'age'"),
        ({"categorical_features": "age"}, "list of names"),
        ({"class_weight": {"yes": 2}}, "names 'yes'"),
        ({"class_weight": {0: -1}}, "not negative"),
        ({"monotonic_cst": [0, 1]}, "'town', whose levels have no order"),
        ({"costs": {(0, 2): 1}}, "names 2"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(**parameters).fit(GOOD, [0, 1, 1])


def test_bad_input_to_predict():
    with pytest.raises(NotFittedError):
        DecisionTreeRegressor().predict(GOOD)
    model = DecisionTreeRegressor().fit(GOOD, [0, 1, 1])
    assert model.predict(GOOD[:0]).shape == (0,)
    with pytest.raises(ValueError, match="'age' held numbers in training but holds text"):
        model.predict(GOOD.assign(age=["1", "2", "old"]))
    with pytest.raises(ValueError, match="'age' contains infinity, in row 2"):
        model.predict(GOOD.assign(age=[1, np.nan, np.inf]))
    with pytest.raises(ValueError, match="'town' held text in training but holds numbers"):
        DecisionTreeRegressor().fit(GOOD[["town"]], [0, 1, 1]).predict(GOOD.assign(town=[1, 2, 3]))
    with pytest.raises(ValueError, match=r"holds text.*Use a classifier"):
        model.fit(GOOD, list("xyz"))


def test_identifiers_are_warned_of():
    from datasets import shared_path

    titanic = pd.read_csv(shared_path("data", "titanic.csv"))
    with pytest.warns(UserWarning, match="identifier") as caught:
        DecisionTreeClassifier().fit(titanic.drop(columns="Survived"), titanic["Survived"])
    assert [str(warning.message).split("'")[1] for warning in caught] == ["Name", "Ticket"]
    assert caught[0].filename == __file__


def test_real_tables_train_as_they_are():
    X, y = public_table("adult")
    assert DecisionTreeClassifier(max_leaf_nodes=64).fit(X[:32561], y[:32561]).score(X[32561:], y[32561:]) > 0.855


@pytest.fixture(scope="module")
def late_flights():
    table = flights().dropna(subset="arr_delay").sample(frac=1, random_state=0)
    X = table[["month", "day", "sched_dep_time", "sched_arr_time", "carrier", "origin", "dest", "distance"]]
    return X, (table["arr_delay"] > 15).to_numpy(), table["tailnum"].to_numpy()


def held_out_auc(X, y, **parameters):
    with warnings.catch_warnings(action="error"):  # tail numbers are no identifier
        model = DecisionTreeClassifier(max_leaf_nodes=64, **parameters).fit(X[:240_000], y[:240_000])
    return roc_auc_score(y[240_000:], model.predict_proba(X[240_000:])[:, 1]), model.feature_importances_[-1]


def test_a_shuffled_column_of_many_levels_does_no_harm(late_flights):
    X, y, planes = late_flights
    noisy = X.assign(plane=np.random.default_rng(0).permutation(planes))
    plain, _ = held_out_auc(X, y)
    guarded, importance = held_out_auc(noisy, y)
    assert guarded > plain - 0.01
    assert importance < 0.05
    assert held_out_auc(noisy, y, categorical_split="exact")[0] < plain - 0.01


def test_a_real_effect_of_many_levels_is_found(late_flights):
    X, y, planes = late_flights
    rng = np.random.default_rng(0)
    planes = rng.permutation(planes)
    codes = pd.factorize(planes)[0]
    y = y | ((rng.random(codes.max() + 1) < 0.3)[codes] & (rng.random(len(y)) < 0.3))
    found, importance = held_out_auc(X.assign(plane=planes), y)
    assert found > held_out_auc(X, y)[0] + 0.03
    assert importance > 0.2
