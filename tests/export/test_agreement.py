"""One model gives one answer: on every kind of table, after saving, and from every export."""

import datetime
import decimal
import pickle
import re
import uuid
import warnings
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from awkward import AUTO, BOOSTING, ESTIMATORS, KINDS, MARKUP, random_column, seeds
from hypothesis import Phase, given, settings
from runners import in_duckdb, in_onnx, in_python, in_sqlite, records

import fasttree

SIZES = ["tiny", "small", "unused", "medium", "it's large", "huge"]
GRADES = [f"g{k * 7 % 40}" for k in range(40)]  # too many to list at each split of the SQL
DAY = pd.Timestamp("2024-02-27")
MAKERS = {
    "band": lambda n, rng: pd.cut(rng.uniform(0, 40, n), [0, 5, 10, 20, 40], right=bool(rng.integers(2))),
    "fine band": lambda n, rng: pd.cut(rng.uniform(-1, 4, n), [-np.inf, 0, 0.5, 2, np.inf]),
    "interval": lambda n, rng: pd.arrays.IntervalArray.from_breaks(np.arange(4.0)).take(rng.integers(0, 3, n)),
    "ordered": lambda n, rng: pd.Categorical(rng.choice(np.delete(SIZES, 2), n), SIZES, ordered=True),
    "long order": lambda n, rng: pd.Categorical(rng.choice(GRADES, n), GRADES, ordered=True),
    "ordered numbers": lambda n, rng: pd.Categorical(rng.choice([3, 1, 2], n), [3, 1, 4, 2], ordered=True),
    "unused levels": lambda n, rng: pd.Categorical(rng.choice(["a", "c", "d"], n), ["d", "b", "a", "c"]),
    "nanoseconds": lambda n, rng: pd.Timestamp("1970-01-02") + pd.to_timedelta(rng.integers(0, 3000, n), "ns"),
    "short duration": lambda n, rng: pd.to_timedelta(rng.integers(-2000, 2000, n), "ns"),
    "period": lambda n, rng: pd.period_range("2023-11", periods=6, freq="M").take(rng.integers(0, 6, n)),
    "day levels": lambda n, rng: pd.Categorical(DAY + pd.to_timedelta(rng.integers(0, 4, n), "D")),
    "zoned levels": lambda n, rng: pd.Categorical(
        DAY.tz_localize("Asia/Tokyo") + pd.to_timedelta(9 * rng.integers(0, 4, n), "h")
    ),
    "duration levels": lambda n, rng: pd.Categorical(pd.to_timedelta(15 * rng.integers(-1, 3, n), "h")),
    "float32": lambda n, rng: rng.normal(size=n).astype(np.float32),
    "integer": lambda n, rng: pd.array(rng.integers(-3, 4, n) * 10**14, dtype="Int64"),
    "decimal": lambda n, rng: [decimal.Decimal(int(cents)) / 100 for cents in rng.integers(0, 999, n)],
    "uuid": lambda n, rng: [uuid.UUID(int=int(k)) for k in rng.integers(0, 4, n)],
    "empty": lambda n, rng: np.full(n, np.nan),
}
NO_LEVELS = ("period", "nanoseconds", "short duration")  # levels are named by whole microseconds
AS_TEXT = ("band", "fine band", "interval", "uuid")
N_FRESH = 15  # rows that a model is not fitted on
FINAL_STAGES = "fasttree.learn.boosting.auto._FEWEST_FINAL_STAGES"
SPECIAL_MODELS = [
    *((name, {}) for name in AUTO),
    ("AutoBoostingRegressor", {"loss": "poisson", "offset_feature": "exposure"}),
    ("HistGradientBoostingClassifier", {"offset_feature": "exposure", "subsample": 0.8}),
    ("HistGradientBoostingClassifier", {"multi_strategy": "multi_output_tree", "splitter": "random"}),
    ("HistGradientBoostingRegressor", {"loss": "tweedie", "offset_feature": "exposure"}),
    ("HistGradientBoostingRegressor", {"loss": "huber"}),
]


def draw_column(kind, n, rng):
    if kind not in MAKERS:
        return random_column(kind, n, rng)
    return pd.Series(MAKERS[kind](n, rng)).where(rng.random(n) >= rng.choice([0, 0.2]))


def as_a_database_holds(column, kind):
    """In the types that databases and polars have."""
    if kind in AS_TEXT:
        return pd.Series([None if pd.isna(cell) else str(cell) for cell in column.astype(object)], dtype=object)
    if kind == "period":
        return column.dt.start_time
    if kind in ("decimal", "float32", "integer", "code", "ordered numbers"):
        return pd.Series([np.nan if pd.isna(cell) else float(cell) for cell in column])
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype(column.cat.categories.dtype)
    return column


def forms_of(X, kinds):
    plain = pd.DataFrame({name: as_a_database_holds(X[name], kind) for name, kind in kinds.items()})
    for_arrow = X.assign(**{name: plain[name] for name in X if kinds[name] == "uuid" and not hasattr(pa, "uuid")})
    for name in X:  # an old pyarrow drops the zone of a category's levels
        if kinds[name] == "zoned levels" and pa.array(X[name]).type.value_type.tz is None:
            for_arrow[name] = plain[name]
    return {
        "pandas": X,
        "plain": plain,
        "arrow": pa.Table.from_pandas(for_arrow, preserve_index=False),
        "polars": pl.from_pandas(plain),
        "records": X.to_dict("records"),
        "records with None": records(X),
        "lists": X.to_dict("list"),
    }


def as_printed(text, cell):
    """A printed threshold or a level, as a value to compare with the cell."""
    if isinstance(cell, pd.Interval):
        return pd.Interval(*map(float, text[1:-1].split(", ")), closed=cell.closed)
    if isinstance(cell, pd.Timestamp):
        moment = pd.Timestamp(text)
        return moment.tz_localize("UTC") if cell.tz and not moment.tz else moment
    if isinstance(cell, pd.Timedelta):
        return pd.Timedelta(text.replace("day,", "days +").replace("days,", "days +").replace("+ ", "+"))
    if isinstance(cell, datetime.time):
        return datetime.time.fromisoformat("0" * (text[1] == ":") + text)
    return uuid.UUID(text) if isinstance(cell, uuid.UUID) else text


def meets(condition, cells, levels):
    """Reads a condition as a person would. Columns are printed as c0, c1, and levels as L0, L1."""
    c = int(re.search(r"\bc(\d)\b", condition)[1])
    cell, test = cells[c], re.sub(r" or missing( \(.*\))?$", "", condition)
    if pd.isna(cell):
        return test != condition or test.endswith("is missing")
    if test.endswith("missing") or test.endswith("no possible value"):
        return test.endswith("is not missing")
    cell = cell.start_time if isinstance(cell, pd.Period) else float(cell) if type(cell) is decimal.Decimal else cell
    if levels[c]:
        (cell,) = (k for k, level in enumerate(levels[c]) if as_printed(level, cell) == cell)
    if found := re.fullmatch(r"c\d (=|!=|in|not in) \{?(.*?)\}?", test):
        return (f"L{cell}" in found[2].split(", ")) == (found[1] in ("=", "in"))

    def value(text):
        if levels[c] or isinstance(cell, int | float):
            return float(text.removeprefix("L"))
        if isinstance(cell, pd.Timedelta):
            return pd.Timedelta(text.lstrip("-")) * (-1 if text[0] == "-" else 1)
        return as_printed(text, cell)

    low, high, above = re.fullmatch(r"(?:(.*) < )?c\d(?: <= (.*)| > (.*))", test).groups()
    return (not (low or above) or cell > value(low or above)) and (not high or cell <= value(high))


def check_rules(model, X, divided):
    columns = model._fitted().schema.columns
    levels = [(False, True) if column.kind == "boolean" else column.levels for column in columns]
    rules = fasttree.export_rules(
        model,
        feature_names=[f"c{c}" for c in range(len(columns))],
        level_names={
            name: [f"L{k}" for k in range(len(known))] for name, known in zip(X, levels, strict=True) if known
        },
        max_levels=None,
    )
    for row, label, is_divided in zip(records(X), model.predict(X), divided, strict=False):
        if not is_divided:
            met = [rule for rule in rules if all(meets(text, list(row.values()), levels) for text in rule.conditions)]
            assert [rule.prediction for rule in met] == [label]


def draw_table(n, rng):
    """Returns a table, and the kind of each of its columns."""
    drawn = rng.choice([*KINDS, *MAKERS], rng.integers(1, 4)).tolist()
    kinds = dict(zip(rng.choice(MARKUP, len(drawn), replace=False).tolist(), drawn, strict=True))
    return pd.DataFrame({name: draw_column(kind, n, rng) for name, kind in kinds.items()}), kinds


def draw_model(name, kinds, seed, rng):
    model = getattr(fasttree, name)(random_state=seed)
    options = {
        "max_depth": 5,
        "n_estimators": 3,
        **({"max_iter": 3, "min_samples_leaf": 2} if name in BOOSTING else {}),
        "pruning": None,
        "derived_features": ["calendar", "pairs"] if seed % 2 else None,
        "ordered_features": [None, "from_dtype", "from_dtype"][rng.integers(3)],
        "categorical_features": [name for name, kind in kinds.items() if kind not in NO_LEVELS and rng.random() < 0.15],
    }
    return model.set_params(**{name: value for name, value in options.items() if name in model.get_params()})


def draw_target(model, X, rng):
    """Returns a target that follows the first column, since an Auto model learns nothing from noise."""
    signal = pd.factorize(X.iloc[:, 0], sort=True, use_na_sentinel=False)[0]
    signal = 3 * signal / (signal.max() + 1) + rng.random(len(X)) / 2
    if not hasattr(model, "predict_proba"):
        return signal
    n_classes = 2 if getattr(model, "offset_feature", None) else 3
    return np.array(["it's", "色泽", "no"])[signal.argsort().argsort() * n_classes // len(X)]


@given(seed=seeds)
def test_every_way_to_predict_gives_the_same_answer(in_postgresql, tmp_path_factory, seed):
    rng, n = np.random.default_rng(seed), 30
    X, kinds = draw_table(n + N_FRESH, rng)
    model = draw_model(rng.choice(ESTIMATORS), kinds, seed, rng)
    y = rng.choice(["it's", "色泽", "no"], n) if hasattr(model, "predict_proba") else rng.normal(size=n)
    check_agreement(model, X, y, kinds, rng, in_postgresql, tmp_path_factory.getbasetemp())


@pytest.mark.parametrize(("name", "options"), SPECIAL_MODELS, ids=str)
@given(seed=seeds)
@settings(max_examples=max(settings().max_examples // 30, 1), phases=[Phase.generate])
def test_auto_models_and_the_controls_of_boosting_agree_too(in_postgresql, tmp_path_factory, name, options, seed):
    rng, n = np.random.default_rng([seed, SPECIAL_MODELS.index((name, options))]), 60
    X, kinds = draw_table(n + N_FRESH, rng)
    model = draw_model(name, kinds, seed, rng).set_params(**options)
    if "offset_feature" in options:
        X["exposure"], kinds["exposure"] = rng.normal(0, 0.1, len(X)), "float"
    y = draw_target(model, X[:n], rng)
    with mock.patch("fasttree.learn.boosting.auto._MOST_STAGES", 6), mock.patch(FINAL_STAGES, 1):  # for short exports
        check_agreement(model, X, y, kinds, rng, in_postgresql, tmp_path_factory.getbasetemp())


def check_agreement(model, X, y, kinds, rng, in_postgresql, folder):
    """Fits on as many rows as y has, and compares the answers for all."""
    n = len(y)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of tiny units, and of unseen levels
        model.fit(forms_of(X[:n], kinds)[rng.choice(["pandas", "pandas", "arrow", "polars", "records"])], y)
        forms, expected = forms_of(X[X.columns[::-1]], kinds), model.predict(X).tolist()
        answers = {name: model.predict(rows).tolist() for name, rows in forms.items()}
        answers["one by one"] = [model.predict(row)[0] for row in forms["records"]]

    path = folder / "agreement.ftree"
    model.save(path)
    for name, twin in ("loaded", fasttree.load(path)), ("unpickled", pickle.loads(pickle.dumps(model))):
        answers[name] = twin.predict(X).tolist()
        if hasattr(model, "predict_interval"):
            assert twin.predict_interval(X).tolist() == model.predict_interval(X).tolist()
    assert answers == dict.fromkeys(answers, expected)

    def as_exported(values):  # an export's exponential is its runtime's own
        return pytest.approx(values, rel=1e-14) if getattr(model, "loss", None) in ("poisson", "tweedie") else values

    predict = in_python(model)["predict"]
    for rows in forms["records"], forms["polars"].to_arrow().to_pylist():
        assert list(map(predict, rows)) == as_exported(expected)

    fitted, plain = model._fitted(), forms["plain"]
    divided = [told.divided for told in fasttree.explain(model, X)] if fitted.blends else [False] * len(X)
    if hasattr(model, "tree_") and not fitted.schema.derived:
        check_rules(model, X[:n], divided)

    tested = {kinds[fitted.schema.names[c]] for c in fitted.tested_inputs}
    derived_from = fitted.schema.inputs_of(set(fitted.tested_columns) - set(range(len(kinds))))
    needs_zones = any(fitted.schema.columns[c].timezone not in (None, "UTC") for c in derived_from)
    runs = {"sqlite": in_sqlite, "duckdb": in_duckdb, "postgresql": in_postgresql}
    if "nanoseconds" in tested or "short duration" in tested:  # which the databases do not all hold
        del runs["postgresql"]
    if "short duration" in tested:
        del runs["duckdb"]
    if needs_zones or any("duration" in kind for kind in tested):
        del runs["sqlite"]
    for dialect, run in runs.items():
        read = plain[[fitted.schema.names[c] for c in fitted.tested_inputs]].assign(spare=0.0)
        (answer,) = run([fasttree.export_sql(model, dialect=dialect)], read)
        assert answer == as_exported(np.where(divided, None, np.array(expected, object)).tolist()), dialect

    if needs_zones or type(model) in (fasttree.ID3Classifier, fasttree.C45Classifier):
        with pytest.raises(ValueError, match=r"ONNX cannot (divide a row|work out)"):
            fasttree.export_onnx(model)
        return
    for column in fitted.schema.inputs.columns:  # ONNX takes a date that is a level as it is printed
        if column.levels and pa.types.is_temporal(pa.array(plain[column.name]).type):
            cells = [row[column.name] for row in records(plain)]
            plain[column.name] = [
                next((text for text in column.levels if cell is not None and as_printed(text, cell) == cell), None)
                for cell in cells
            ]
    assert in_onnx(model, plain[list(X)])[0].tolist() == as_exported(expected)


def test_an_ordered_column_is_printed_by_its_levels():
    X = pd.DataFrame(
        {"size": pd.Categorical(["low", "medium", "high", "huge"], ["low", "medium", "high", "huge"], True)}
    )
    model = fasttree.DecisionTreeClassifier(ordered_features="from_dtype").fit(X, [0, 0, 1, 2])
    assert [rule.conditions for rule in fasttree.export_rules(model)] == [
        ("size <= medium",),
        ("size = high",),
        ("size > high",),
    ]
    assert "size <= M" in fasttree.export_text(model, style="plain", level_names={"size": {"medium": "M"}})
    assert "medium" in fasttree.export_graphviz(model)
    assert "medium" in fasttree.export_html(model)
    assert "::text COLLATE \"C\" IN ('low', 'medium')" in fasttree.export_sql(model, dialect="duckdb")
    assert fasttree.explain(model, {"size": "new"})[0].conditions == ("size has an unseen level",)
