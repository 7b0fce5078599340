"""Fitted models on tables with every kind of column, and rows that probe their every split."""

import datetime
import os
import shutil
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies

import fasttree

MARKUP = ["a&b", "&amp;", "<b>", 'say "x"', "it's", "back\\N\\", "two\nlines", "$x$", "</script>", "色泽", "`{0}%s`"]
SEVEN_LEVELS = ["a,b", "x:y", "two words", "?", "nan", "é", ""]
CART = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
BOOSTING = ["HistGradientBoostingClassifier", "HistGradientBoostingRegressor"]
ESTIMATORS = [*CART, *BOOSTING, "C45Classifier", "ID3Classifier"]
AUTO = ["AutoBoostingClassifier", "AutoBoostingRegressor", "AutoTreeClassifier", "AutoTreeRegressor"]
SINGLE_TREES = [name for name in ESTIMATORS if not any(word in name for word in ("Forest", "Trees", "Boosting"))]
KINDS = ["float", "whole", "extreme", "boolean", "text", "many", "code", "date", "zoned", "time", "duration"]
seeds = strategies.integers(0, 2**31 - 1)


def unavailable(reason):
    (pytest.fail if os.environ.get("FASTTREE_REQUIRE_ALL") else pytest.skip)(reason)


def plain_environment():
    """Chromium and PostgreSQL hang on the libraries that ci/sanitize preloads."""
    return {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}


def program(name, *other_places):
    found = shutil.which(name, path=os.pathsep.join([*map(str, other_places), os.environ.get("PATH", "")]))
    if found is None:
        unavailable(f"{name} is not installed")
    return found


def random_column(kind, n, rng):
    microseconds = pd.to_timedelta(rng.integers(0, 86_400_000_000, n), "us")
    makers = {
        "float": lambda: rng.normal(size=n).round(rng.choice([1, 3, 17])),
        "whole": lambda: rng.integers(-3, 6, n).astype(float),
        "extreme": lambda: rng.normal(size=n) * 10.0 ** rng.integers(-320, 305, n),
        "boolean": lambda: pd.array(rng.random(n) < 0.5, dtype="boolean"),
        "text": lambda: pd.array(rng.choice(rng.choice(MARKUP + SEVEN_LEVELS, 5), n), dtype=object),
        "many": lambda: pd.array([f"v{k}" for k in rng.integers(0, 70, n)], dtype=object),
        "code": lambda: pd.Categorical(rng.choice([-2.0, 0.1, 7.0, 1e20], n)),
        "date": lambda: pd.Timestamp("1969-12-20") + pd.to_timedelta(rng.integers(0, 30, n), "D"),
        "zoned": lambda: (pd.Timestamp("2024-03-10", tz="UTC") + microseconds).tz_convert("America/New_York"),
        "time": lambda: (pd.Timestamp(0) + microseconds).time,
        "duration": lambda: 3 * microseconds - pd.Timedelta(days=2),
    }
    column = pd.Series(makers[kind](), dtype=object if kind in ("text", "many") else None)
    return column.where(rng.random(n) >= rng.choice([0, 0.2]))


def _near(kind, threshold):
    """Values of a column at a threshold and on either side of it."""
    if kind in ("float", "whole", "extreme"):
        return [np.nextafter(threshold, -np.inf), threshold, np.nextafter(threshold, np.inf)]
    steps = [datetime.timedelta(microseconds=int(np.floor(threshold)) + step) for step in (-1, 0, 1)]
    if kind == "duration":
        return steps
    moments = [datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC if kind == "zoned" else None) + step for step in steps]
    return [moment.time() for moment in moments] if kind == "time" else moments


def _probes(model, X, kinds, rng):
    fitted, edits = model._fitted(), []
    for tree, paths in zip(fitted.trees, fitted.paths(model._encode(fitted, X), 1), strict=True):
        starts, nodes = paths.indptr, paths.indices
        row_at = dict(zip(nodes.tolist(), np.repeat(np.arange(len(X)), np.diff(starts)).tolist(), strict=True))
        for node in rng.permutation([node for node in row_at if not tree.is_leaf[node]])[:8]:
            position, kind = tree.feature[node], kinds[tree.feature[node]]
            cells = [None, *{"text": ["unseen"], "many": ["unseen"], "code": [3.0]}.get(kind, [])]
            if kind not in ("text", "many", "code", "boolean") and np.isfinite(tree.threshold[node]):
                cells += _near(kind, tree.threshold[node])
            edits += [(row_at[node], position, cell) for cell in cells]
    rows = [*range(min(len(X), 30)), *(row for row, _, _ in edits)]
    columns = {}
    for c, name in enumerate(X.columns):
        cells = X[name].astype(object).where(X[name].notna(), None).iloc[rows].tolist()
        for k, (_, position, cell) in enumerate(edits, len(rows) - len(edits)):
            if position == c:
                cells[k] = cell
        columns[name] = pd.Series(cells, dtype=float if kinds[c] == "code" else X[name].dtype)
    return pd.DataFrame(columns)


class Case(NamedTuple):
    model: object
    X: pd.DataFrame
    y: np.ndarray
    kinds: list
    probes: pd.DataFrame


def fitted_case(seed, estimators=ESTIMATORS, kinds=KINDS, names=MARKUP, outputs=(1,)):
    rng = np.random.default_rng(seed)
    n, kind = int(rng.choice([8, 40, 90])), getattr(fasttree, rng.choice(estimators))
    kinds = rng.choice(kinds, rng.integers(1, 5)).tolist()
    names = rng.choice([*names, "p0", "x"], len(kinds), replace=False).tolist()
    X = pd.DataFrame({name: random_column(column, n, rng) for name, column in zip(names, kinds, strict=True)})
    model = kind(random_state=seed, max_depth=[1, 4, None][rng.integers(3)])
    known = model.get_params()
    takes_several = ("splitter" in known or "bootstrap" in known) and "loss" not in known
    n_outputs = int(rng.choice(outputs)) if takes_several else 1
    shape = (n, n_outputs) if n_outputs > 1 else n
    options = {"n_estimators": int(rng.integers(1, 5))}
    if "costs" in known:
        y = rng.choice(
            [[0, 1], [True, False], ["it's", "色泽", "</script>"], [-1.0, 2.0, 5.0, 9.0]][rng.integers(4)], shape
        )
        if n_outputs == 1:
            options["costs"] = [None, {(y[0].item(), y[1].item()): 3}][rng.integers(2)]
            options["class_weight"] = [None, None, "balanced"][rng.integers(3)]
            options["pruning"] = [None, None, "error_based"][rng.integers(3)]
    else:
        y = rng.gamma(2, size=shape)
        options["criterion"] = str(rng.choice(["squared_error", "absolute_error", "poisson"]))
    if "loss" in known:
        options |= {"max_iter": 3 * options["n_estimators"], "min_samples_leaf": 2, "learning_rate": 0.5}
        options["loss"] = "log_loss" if "costs" in known else options["criterion"]
    model.set_params(**{name: value for name, value in options.items() if name in known})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of identifiers, tiny units and pruning to the root
        model.fit(X, y, rng.choice([0.5, 1, 3], n) if rng.random() < 0.3 else None)
    kinds = [kind if X[name].notna().any() else "boolean" for name, kind in zip(names, kinds, strict=True)]
    return Case(model, X, y, kinds, _probes(model, X, kinds, rng))


def marked_up_tree():
    """A tree whose column, levels and classes would each break some format."""
    name = "".join(MARKUP)
    X = pd.DataFrame({name: MARKUP * 2})
    return fasttree.ID3Classifier().fit(X, MARKUP * 2), X


def loans(**parameters):
    """A stump in which 6 of the 31 short loans are bad, and none of the 9 long ones."""
    X, y = pd.DataFrame({"months": [6] * 31 + [24] * 9}), ["bad"] * 6 + ["good"] * 34
    return fasttree.DecisionTreeClassifier(**parameters).fit(X, y)


def deep_tree(n=3000):
    X = np.arange(float(n))[:, None]
    return fasttree.DecisionTreeClassifier().fit(X, np.arange(n) % 2), X
