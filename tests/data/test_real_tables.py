"""Tables as people really have them: each gives the right answer, or says what is wrong."""

import datetime as dt
import io
import pickle
import tracemalloc
import uuid
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse
from generate import same_trees
from numpy.testing import assert_array_equal

import fasttree
from fasttree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
tree_and_forest = pytest.mark.parametrize(
    "make", [DecisionTreeClassifier, lambda **given: RandomForestClassifier(9, random_state=0, **given)]
)

PEOPLE = pd.DataFrame({"age": np.arange(20.0, 60), "town": list("ab") * 20})
OLD = pd.Series(PEOPLE["age"] > 39)


@tree_and_forest
def test_an_index_in_another_order_is_refused(make):
    with pytest.raises(ValueError, match="index of y has the labels of X's in another order"):
        make().fit(PEOPLE, OLD[::-1])
    model = make().fit(PEOPLE, OLD[::-1].to_numpy())
    for X in (PEOPLE, dict(PEOPLE.items())):
        with pytest.raises(ValueError, match="index of y"):
            model.score(X, OLD[::-1])
    with pytest.raises(ValueError, match="index of groups"):
        fasttree.evaluate(make(), PEOPLE.to_numpy(), OLD, cv=2, groups=PEOPLE["town"][::-1])
    with pytest.raises(ValueError, match="index of sample_weight"):
        make().fit(PEOPLE, OLD, PEOPLE["age"][::-1])
    with pytest.raises(ValueError, match="index of column 'town'"):
        make().fit({"age": PEOPLE["age"], "town": PEOPLE["town"][::-1]}, OLD)
    make().fit(PEOPLE[::-1], OLD[::-1])
    make().fit(PEOPLE, OLD.set_axis(range(100, 140)))


def test_the_index_of_held_out_rows_and_of_a_quantity_is_checked_too():
    with pytest.raises(ValueError, match="index of y_val"):
        DecisionTreeClassifier(pruning="pre").fit(PEOPLE, OLD, X_val=PEOPLE, y_val=OLD.set_axis(OLD.index[::-1]))
    with pytest.raises(ValueError, match="index of y"):
        DecisionTreeRegressor().fit(PEOPLE, PEOPLE["age"]).score(PEOPLE, PEOPLE["age"][::-1])


@tree_and_forest
@pytest.mark.parametrize("labels", [[0, 1], [2023, 2024], pd.MultiIndex.from_tuples([("x", "min"), ("x", "max")])])
def test_labels_that_are_no_names_are_matched_too(make, labels, tmp_path):
    X = pd.DataFrame(np.c_[PEOPLE["age"], np.zeros(40)], columns=labels)
    model = make().fit(X, OLD)
    model.save(tmp_path / "model")
    assert not hasattr(model, "feature_names_in_")
    swapped = X.iloc[:, ::-1]
    for twin in (model, fasttree.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        for rows in (swapped, swapped.to_dict("records"), pa.Table.from_pandas(swapped), X.set_axis([7, 8], axis=1)):
            assert_array_equal(twin.predict(rows), OLD)
        assert twin.predict(swapped.iloc[-1]).tolist() == [True]
    assert_array_equal(make().fit(X.to_dict("list"), OLD).predict(swapped), OLD)


def test_a_warm_start_matches_labels():
    X = pd.DataFrame({2023: PEOPLE["age"], 2024: 0})
    forest = RandomForestClassifier(1, warm_start=True, bootstrap=False).fit(X, OLD)
    assert forest.set_params(n_estimators=2).fit(X[[2024, 2023]], OLD).feature_importances_.tolist() == [1, 0]


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("spell", "noun"),
    [(lambda k: f"{k * 1.5:g}" if k else "n/a", "numbers"), (lambda k: str(dt.date.fromordinal(738000 + k)), "dates")],
)
def test_text_that_spells_numbers_or_dates_is_refused(table, spell, noun):
    X, y = table({"x": [spell(k % 200) for k in range(1000)]}), np.arange(1000) % 2
    with pytest.raises(ValueError, match=f"'x' is text that spells {noun}.*200 values.*Convert it to {noun}"):
        DecisionTreeClassifier().fit(X, y)
    assert DecisionTreeClassifier(categorical_features=["x"]).fit(X, y).score(X, y) == 1
    fasttree.check_columns(X, y)  # which judges columns, and refuses none


@pytest.mark.parametrize("form", ["{},5", "${}", "{}%", "1,{:03}"])
def test_text_that_spells_amounts_is_refused(form):
    with pytest.raises(ValueError, match="spells numbers"):
        DecisionTreeClassifier().fit({"x": [form.format(k % 40 + 1) for k in range(200)]}, np.arange(200) % 2)


def test_text_of_whole_numbers_or_addresses_stays_levels():
    k = np.arange(400)
    with pytest.warns(UserWarning, match="taken as codes"):
        assert DecisionTreeClassifier().fit({"x": (k % 40).astype(str)}, k % 2).get_n_leaves() == 2
    assert DecisionTreeClassifier().fit({"x": [f"10.0.0.{i % 40}" for i in k]}, k % 2).get_n_leaves() == 2


@tree_and_forest
@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_level_is_known_as_text_and_as_a_number(make, table):
    model = make(on_unknown="error").fit({"rooms": ["1", "02", "3+"] * 30}, list("xyz") * 30)
    for cells in ([2, 1], [2.0, 1.0]):
        assert model.predict(table({"rooms": cells})).tolist() == ["y", "x"]
    assert model.predict({"rooms": 2}).tolist() == ["y"]
    with pytest.raises(ValueError, match=r"the level 4 .* did not see"):
        model.predict(table({"rooms": [4]}))
    coded = make(categorical_features="all").fit({"rooms": [1, 2, 3] * 30}, list("xyz") * 30)
    assert coded.predict(table({"rooms": ["3", "2"]})).tolist() == ["z", "y"]
    with pytest.raises(ValueError, match="could be the level '01' or '1'"):
        make().fit({"rooms": ["1", "01"] * 30}, [0, 1] * 30).predict(table({"rooms": [1]}))


@pytest.mark.parametrize("labels", [[2024, 2025], [2023, 2025], [2024, 2024]])
def test_a_frame_with_only_some_of_the_labels_is_refused(labels):
    X = pd.DataFrame({2023: PEOPLE["age"], 2024: 0})
    with pytest.raises(ValueError, match=r"some of the column labels.*to_numpy"):
        DecisionTreeClassifier().fit(X, OLD).predict(X.set_axis(labels, axis=1))


def test_a_zone_in_only_some_times_is_refused():
    naive = [dt.datetime(2024, 5, 1, hour) for hour in (3, 9)]
    zoned = [time.replace(tzinfo=dt.UTC) for time in naive]
    for training, later in [(naive, zoned), (zoned, naive), (zoned, list(map(str, naive)))]:
        with pytest.raises(ValueError, match="time zone"):
            DecisionTreeClassifier().fit({"at": training}, [0, 1]).predict({"at": later})
    with pytest.raises(ValueError, match="mixes times with a zone and without"):
        DecisionTreeClassifier().fit({"at": [zoned[0], naive[1]]}, [0, 1])


def test_codes_that_spell_numbers_are_left_in_peace():
    k = np.arange(1000)
    X = pd.DataFrame({"zip": [f"{i % 200:05}" for i in k], "few": (k % 5).astype(str), "set": (k % 200).astype(str)})
    assert DecisionTreeClassifier().fit(X.astype({"set": "category"}), k % 5).score(X, k % 5) == 1


@tree_and_forest
@pytest.mark.parametrize("gap", [np.nan, None])
def test_a_column_that_no_split_reads_may_hold_anything_but_must_be_there(make, gap):
    model = make(on_unknown="error").fit(PEOPLE.assign(note=gap), OLD)
    for note in ("call back", pd.Timestamp(0), [[1, 2]] * 40):
        assert_array_equal(model.predict(PEOPLE.assign(note=note)), OLD)
    with pytest.raises(ValueError, match=r"lacks columns.*'note'"):
        model.predict(PEOPLE)


def test_held_out_rows_may_fill_a_column_that_was_empty():
    model = DecisionTreeClassifier(pruning="reduced_error")
    assert model.fit(PEOPLE.assign(note=None), OLD, X_val=PEOPLE.assign(note="x"), y_val=OLD).get_n_leaves() == 2


@tree_and_forest
def test_a_misspelt_key_is_refused(make):
    rows = PEOPLE.to_dict("records")
    model = make().fit(rows, OLD)
    rows[3] = {"agee": 23, "town": "b"}
    for call in (model.predict, lambda X: make().fit(X, OLD), lambda X: fasttree.evaluate(make(), X, OLD, cv=2)):
        with pytest.raises(ValueError, match="Row 3 of X has the key 'agee' but not 'age'"):
            call(rows)
    with pytest.raises(ValueError, match="has the key 'Age' but not 'age'"):
        make().fit([{"age": 1}, {"Age": 2}], [0, 1])
    assert len(model.predict([{"id": 1, "age": 20, "town": "a"}, {"id": 2, "town": "a"}])) == 2


@tree_and_forest
def test_one_row_in_any_form(make):
    model, row = make().fit(PEOPLE, OLD), PEOPLE[["town", "age"]].iloc[-1]
    for X in (row, row.to_dict(), [row], list(PEOPLE[["town", "age"]].itertuples())[-1:]):
        assert model.predict(X).tolist() == [True]
    with pytest.raises(ValueError, match="Reshape"):
        model.predict(PEOPLE["age"])
    with pytest.raises(TypeError, match="'age' has a column and 'town' a value"):
        model.predict({"age": [1, 2], "town": "a"})


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([dt.date(2024, 1, 1), dt.date(2024, 1, 3)], ["2024-01-02", "2024-01-02T00:00:01"]),
        (pd.date_range("2024-01-01", periods=2, freq="2h", tz="UTC"), ["2024-01-01T09:00+08:00", "2024-01-01 01:01Z"]),
        ([dt.time(8), dt.time(10)], ["09:00", "09:00:00.000000500"]),
    ],
)
def test_iso_text_is_a_date_where_training_had_dates(table, values, texts):
    model = DecisionTreeClassifier().fit({"when": values}, [0, 1])
    assert model.predict(table({"when": [*texts, None]})).tolist() == [0, 1, 1]
    with pytest.raises(ValueError, match=r"'when' held.*such as '01/02/2024'\. Write them as"):
        model.predict(table({"when": [texts[0], "01/02/2024"]}))


@pytest.mark.parametrize("right", [True, False])
def test_bands_of_pandas_cut_are_the_same_everywhere(right):
    X = pd.DataFrame({"band": pd.cut([5, 15, 25, np.nan] * 3, [0, 10, 20, 30], right=right)})
    y = [0, 1, 2, 3] * 3
    forms = [X, X.to_dict("records"), pa.Table.from_pandas(X), X.astype(object), X.astype("interval")]
    forms.append(pd.read_csv(io.StringIO(X.to_csv())))
    for training in forms:
        model = DecisionTreeClassifier().fit(training if training is not forms[-1] else training[["band"]], y)
        assert [model.predict(rows).tolist() for rows in forms] == [y] * len(forms)


def test_bands_as_a_target_can_be_scored():
    y = pd.cut(PEOPLE["age"], [0, 30, 100])
    model = DecisionTreeClassifier().fit(PEOPLE, y)
    assert model.score(PEOPLE, y) == 1
    assert model.score(PEOPLE, y.where(PEOPLE["age"] > 29, y[39]), [3] * 10 + [1] * 30) == 0.5
    with pytest.raises(ValueError, match="y holds 0, but the classes are like"):
        model.score(PEOPLE, [0] * 40)


def test_the_out_of_bag_score_under_class_weights_agrees_with_fresh_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(11_000, 5)), np.arange(11_000) % 20 == 0
    forest = RandomForestClassifier(class_weight="balanced", oob_score=True, random_state=0).fit(X[:1000], y[:1000])
    assert forest.oob_score_ == pytest.approx(forest.score(X[1000:], y[1000:]), abs=0.015)
    assert forest.oob_score_ == np.mean(forest.oob_decision_function_.argmax(axis=1) == y[:1000])
    assert same_trees(forest, RandomForestClassifier(class_weight="balanced", random_state=0).fit(X[:1000], y[:1000]))
    X[y, 0] += 3  # a rare class that can be learnt is found about as often as in fresh rows
    found = forest.fit(X[:2000], y[:2000]).oob_decision_function_.argmax(axis=1)[y[:2000]].mean()
    assert found == pytest.approx(forest.predict(X[2000:][y[2000:]]).mean(), abs=0.1)


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, C45Classifier, RandomForestClassifier])
def test_a_dtype_that_names_the_native_byte_order(kind):
    X, file = np.random.default_rng(0).integers(1, 4, (60, 4)).astype(float), io.BytesIO()
    scipy.io.savemat(file, {"X": X, "sparse": scipy.sparse.csc_array(X)})
    loaded = scipy.io.loadmat(file)
    M = loaded["X"]
    assert M.dtype.byteorder != "="
    expected = kind(random_state=0).fit(X, X[:, 0], X[:, 1])
    for table in (M, pd.DataFrame(M), *([] if kind is C45Classifier else [loaded["sparse"]])):
        model = kind(random_state=0).fit(table, M[:, 0], M[:, 1])
        assert_array_equal(model.predict(table), expected.predict(X))
    assert same_trees(kind(random_state=0).fit(M, M[:, 0], M[:, 1]), expected)
    assert model.predict(M[:1]) == expected.predict(X[:1])


def test_polars_objects_are_refused_and_wide_integers_read():
    objects = pl.Series("thing", [object(), object()], dtype=pl.Object)
    for X, y in [(objects.to_frame(), [0, 1]), ({"thing": objects}, [0, 1]), ([[0], [1]], objects)]:
        with pytest.raises(TypeError, match=r"'(thing|y)' has the type Object"):
            DecisionTreeClassifier().fit(X, y)
    X = pl.DataFrame({"x": pl.Series([1, 2**100], dtype=pl.Int128)})
    assert DecisionTreeClassifier().fit(X, [0, 1]).predict(X.with_columns(objects)).tolist() == [0, 1]


def test_uuids_and_string_views_are_text():
    ids = [uuid.UUID(int=1), uuid.UUID(int=2), None]
    texts = [id_ and str(id_) for id_ in ids]
    forms = [ids, texts, pa.array(texts, pa.string_view())]
    if hasattr(pa, "uuid"):
        forms.append(pa.array([id_ and id_.bytes for id_ in ids], pa.uuid()))
    for training in forms:
        model = DecisionTreeClassifier().fit({"id": training}, [0, 1, 2])
        assert [model.predict({"id": cells}).tolist() for cells in forms] == [[0, 1, 2]] * len(forms)


def test_chunks_whose_levels_together_outnumber_their_index_type():
    words = [f"w{k}" for k in range(200)]
    chunks = [pa.DictionaryArray.from_arrays(pa.array([*range(100)] * 2, "int8"), words[k : k + 100]) for k in (0, 100)]
    y = [0] * 200 + [1] * 200
    model = DecisionTreeClassifier(categorical_split="exact").fit(pa.table({"word": pa.chunked_array(chunks)}), y)
    assert model.predict({"word": words}).tolist() == y[::2]


def test_one_long_text_does_not_widen_every_row():
    X, y = np.arange(100_000)[:, None] % 3, ["a", "b", "c" * 5000] + ["a", "b", "c"] * 33_332 + ["a"]
    model, on_text = DecisionTreeClassifier().fit(X, y), DecisionTreeClassifier().fit([["a"], ["b"]], [0, 1])
    rows = [[label] for label in y]
    tracemalloc.start()
    try:
        assert model.predict(X)[-2:].tolist() == ["c", "a"]
        assert on_text.predict(rows)[:2].tolist() == [0, 1]
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@tree_and_forest
def test_a_quantity_taken_as_classes_is_said_before_any_tree_grows(make):
    with pytest.raises(UserWarning, match=r"10,000 classes in 30,000 rows.*DecisionTreeRegressor"):
        make().fit(np.zeros((30_000, 1)), np.arange(30_000) % 10_000)
    with warnings.catch_warnings(action="error"):
        make().fit(np.zeros((30_000, 1)), np.arange(30_000) % 1000)


@pytest.mark.parametrize("n_estimators", [10**8, 10**12, 10**30])
def test_the_number_of_trees_has_a_limit(n_estimators):
    with pytest.raises(ValueError, match=r"'n_estimators'.*from 1 to 1,000,000"):
        RandomForestClassifier(n_estimators).fit(PEOPLE, OLD)


def test_nanoseconds_that_become_one_level_are_refused():
    with pytest.raises(ValueError, match="'at' holds values within one microsecond"):
        DecisionTreeClassifier(categorical_features="all").fit({"at": np.array([100, 600], "M8[ns]")}, [0, 1])
