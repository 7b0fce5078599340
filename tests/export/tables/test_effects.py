"""Effects against brute-force partial dependence, and as a scorecard."""

import numpy as np
import pandas as pd
import pytest
from awkward import fitted_case, seeds
from hypothesis import given, settings
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import sparse

import fasttree
from fasttree import HistGradientBoostingClassifier, HistGradientBoostingRegressor, column_effects


def table(n=150, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "town": pd.Series(rng.choice(list("abc"), n)).mask(rng.random(n) < 0.1),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9, n), "D"),
            "owner": rng.random(n) < 0.5,
            "size": pd.Categorical(rng.choice(list("SML"), n), list("SML"), ordered=True),
        }
    )
    y = X["x"].fillna(2) * (1 + X["owner"]) + (X["town"] == "a") + X["day"].dt.day / 4 + X["size"].cat.codes
    return X, y.to_numpy()


def meets(condition, X):
    """Reads a condition as a person would."""
    words = condition.split()
    cells = X[next(word for word in words if word in X)]
    if words[-1] == "missing":
        return cells.isna() != ("not" in words)
    if "=" in words:
        return cells.astype(str) == words[-1]
    read = pd.Timestamp if cells.dtype.kind == "M" else float
    if words[1] == ">":
        return cells > read(words[2])
    return (cells <= read(words[-1])) & (len(words) == 3 or cells > read(words[0]))


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (fasttree.DecisionTreeRegressor(max_leaf_nodes=12, ordered_features="from_dtype"), 0),
        (fasttree.C45Classifier(), 2),
        (fasttree.RandomForestClassifier(3, max_depth=3, random_state=0), 3),
        (HistGradientBoostingRegressor(max_iter=3, loss="poisson", ordered_features="from_dtype"), 0),
        (HistGradientBoostingClassifier(max_iter=2, max_leaf_nodes=3), 3),
        (HistGradientBoostingClassifier(max_iter=3, multi_strategy="multi_output_tree"), 3),
    ],
)
def test_effects_are_partial_dependence(model, n_classes):
    X, y = table()
    X = X if getattr(model, "ordered_features", None) else X.astype({"size": str})
    model.fit(X, np.digitize(y, [2.5, 4][: n_classes - 1]) if n_classes else np.abs(y))
    effects = column_effects(model, X).to_pandas()

    def mean_prediction(rows, label):
        return model.predict_proba(rows)[:, int(label)].mean() if n_classes else model.predict(rows).mean()

    for row in effects.to_dict("records"):
        name, inside = row["column"], X[meets(row["condition"], X)]
        assert len(inside) == row["rows"] > 0
        expected = mean_prediction(X.assign(**{name: inside[name].iloc[[-1] * len(X)].array}), row.get("class"))
        assert row["prediction"] == pytest.approx(expected, abs=1e-12)
        assert row["effect"] == pytest.approx(expected - mean_prediction(X, row.get("class")), abs=1e-12)
    assert set(effects.groupby("column")["rows"].sum()) == {len(X) * (3 if n_classes == 3 else 1)}


def test_a_sample_and_wide_stretches_come_near_the_mean_over_all_rows_and_values():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 3)), columns=["weak", "strong", "other"])
    model = HistGradientBoostingRegressor(max_iter=20).fit(X, X["weak"] * X["other"] / 3 + 3 * X["strong"])
    effects = column_effects(model, X).to_pylist()
    assert [row["column"] for row in effects[:32]] == ["strong"] * 32
    for row in effects[0], effects[15]:
        values = X["strong"][meets(row["condition"], X)]
        expected = np.mean([model.predict(X.assign(strong=value)).mean() for value in values])
        assert (row["rows"], row["prediction"]) == (len(values), pytest.approx(expected, abs=0.03))


def test_a_derived_column_moves_with_its_source():
    days = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(140) % 14, "D")})
    model = fasttree.DecisionTreeRegressor(derived_features=["calendar"]).fit(days, days["day"].dt.day_of_week > 4)
    assert column_effects(model, days)["prediction"].to_pylist() == ([0] * 5 + [1] * 2) * 2


@pytest.mark.parametrize("positive", [False, True])
def test_without_interactions_the_raw_effects_add_up_to_the_score(positive):
    (X, y), (fresh, _) = table(300), table(seed=1)
    X["exposure"], fresh["exposure"] = np.linspace(-1, 1, 300), 0.25
    X, fresh = X.astype({"size": str}), fresh.astype({"size": str})
    model = HistGradientBoostingClassifier(max_iter=40, interaction_cst="no_interactions", offset_feature="exposure")
    effects = column_effects(model.fit(X, y > 2.5), X[:5], positive=positive).to_pandas()  # most stretches have no rows
    total = effects["raw_base"][0]
    for row in effects.itertuples():
        inside = meets(row.condition, fresh)
        if row.column == "x" and "missing" not in row.condition:
            inside = fresh["x"].notna() & ~(fresh["x"] <= row.low) & ~(fresh["x"] > row.high)
        total = total + row.raw_effect * inside
    assert_allclose((total if positive else -total) + 0.25, model.decision_function(fresh), atol=1e-12)


def test_the_picture_has_the_strongest_columns_and_pools_rare_levels():
    k = np.arange(400)
    X = {"weak": k % 3, "$code$": [f"c{n % 20}" for n in k], "unused": 0 * k}
    model = fasttree.DecisionTreeRegressor().fit(X, k % 20 + k % 3)
    figure = fasttree.plot_effects(model, X)
    pyplot.close(figure)
    assert [ax.get_title().split()[0] for ax in figure.axes] == ["$code$", "weak"]
    assert "$code$: 13 other levels" in [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert_allclose([bar.get_width() for bar in figure.axes[1].patches], [-1, 0, 1], atol=0.01)


def test_sparse_rows_several_outputs_and_models_without_a_split():
    X = np.c_[np.arange(8) // 4, np.zeros(8)]
    model = fasttree.DecisionTreeRegressor().fit(X, np.c_[X[:, 0], -4 * X[:, 0]])
    effects = column_effects(model, sparse.csr_matrix(X)).to_pydict()
    assert (effects["output"], effects["effect"]) == ([0, 0, 1, 1], [-0.5, 0.5, 2, -2])
    with pytest.raises(ValueError, match=r"no rows|0 sample"):
        column_effects(model, X[:0])
    assert column_effects(model.fit(X, np.ones(8)), X).num_rows == 0
    with pytest.raises(ValueError, match="no effects to draw"):
        fasttree.plot_effects(model, X)


@given(seeds)
@settings(max_examples=settings().max_examples // 2)
def test_every_kind_of_model_and_column_has_effects_and_reasons(seed):
    model, X, _, _, probes = fitted_case(seed)
    effects = column_effects(model, X, positive=getattr(model, "classes_", [None])[0]).to_pandas()
    assert set(effects.groupby("column")["rows"].sum()) <= {len(X)}
    assert np.isfinite(effects["effect"]).all()
    assert [each.prediction for each in fasttree.explain(model, probes)] == model.predict(probes).tolist()
