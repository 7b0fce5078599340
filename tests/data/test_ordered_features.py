"""An ordered column is cut along its order, exactly as its ranks would be."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from awkward import ESTIMATORS
from generate import same_trees
from numpy.testing import assert_array_equal

import fasttree
from fasttree import DecisionTreeClassifier

SIZES = ["low", "medium", "unused", "high", "huge"]
RANKS = np.random.default_rng(0).choice([0, 1, 3, 4, np.nan], 200)
WORDS = [None if np.isnan(rank) else SIZES[int(rank)] for rank in RANKS]
FRAME = pd.DataFrame({"size": pd.Categorical(WORDS, SIZES, ordered=True)})
Y = ((np.nan_to_num(RANKS) + np.random.default_rng(1).integers(0, 3, 200)) // 2).astype(int)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_grows_the_tree_of_the_ranks(name, tmp_path):
    def make(**given):
        return getattr(fasttree, name)(random_state=0, **given)

    expected = make().fit(RANKS[:, None], Y)
    for X, ordered in [
        (FRAME, "from_dtype"),
        (pa.Table.from_pandas(FRAME), "from_dtype"),
        (pl.DataFrame({"size": pl.Series(WORDS, dtype=pl.Enum(SIZES))}), "from_dtype"),
        ({"size": WORDS}, {0: pd.Index(SIZES)}),
        ({"size": WORDS}, {"size": SIZES}),
    ]:
        model = make(ordered_features=ordered).fit(X, Y)
        assert same_trees(model, expected)
    model.save(tmp_path / "model")
    loaded = fasttree.load(tmp_path / "model")
    assert loaded.ordered_features == {"size": SIZES}
    assert_array_equal(loaded.predict({"size": [*SIZES, "new"]}), expected.predict(np.c_[[0, 1, 2, 3, 4, np.nan]]))


def test_an_order_counts_only_when_it_is_asked_for():
    y = FRAME["size"] == "medium"
    unordered = FRAME.assign(size=FRAME["size"].cat.as_unordered())
    assert DecisionTreeClassifier().fit(FRAME, y).get_n_leaves() == 2
    assert DecisionTreeClassifier(ordered_features="from_dtype").fit(unordered, y).get_n_leaves() == 2
    assert DecisionTreeClassifier(ordered_features="from_dtype").fit(FRAME, y).get_n_leaves() == 3


def test_an_ordered_column_takes_a_monotonic_constraint_and_refuses_unknowns():
    model = fasttree.DecisionTreeRegressor(ordered_features="from_dtype", monotonic_cst=[1], on_unknown="error")
    assert np.all(np.diff(model.fit(FRAME, np.nan_to_num(RANKS) * 7 % 5).predict({"size": SIZES})) >= 0)
    assert len(model.predict({"size": [None]})) == 1
    with pytest.raises(ValueError, match="the level 'new' in column 'size'"):
        model.predict({"size": ["new"]})


@pytest.mark.parametrize(
    ("ordered", "message"),
    [
        (["size"], "'ordered_features' parameter.*'from_dtype' or a dictionary"),
        ({"Size": SIZES}, "ordered_features lists 'Size'.*Did you mean 'size'"),
        ({"size": set(SIZES)}, "a list of levels, lowest first"),
        ({"size": [*SIZES, "low"]}, "'low' of 'size' more than once"),
        ({"size": [*SIZES, None]}, "no missing value"),
        ({"size": ["low", "Medium", "high", "huge"]}, "holds 'medium', which is not among.*Did you mean 'Medium'"),
    ],
)
def test_a_bad_order_is_named(ordered, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier(ordered_features=ordered).fit(FRAME, Y)
