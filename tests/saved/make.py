"""Write a small file and a pickle of each estimator in the current format, with what it predicts.

    python tests/saved/make.py

Run it when the format gains a version or the package an estimator. A file that exists is never written
again: its purpose is to be old.
"""

import json
import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import fasttree
from fasttree.cli.cluster import LOOPBACK
from fasttree.model.file.container import VERSION

FOLDER = Path(__file__).parent
COSTS = {("ill", "well"): 4}
WARDS = {"ward": ["a,b", "unused", "", "北"]}
OPTIONS = {
    "AutoBoostingClassifier": {"costs": COSTS},
    "AutoBoostingRegressor": {"loss": "huber"},
    "AutoTreeClassifier": {"costs": COSTS, "ordered_features": WARDS},
    "AutoTreeRegressor": {"max_leaf_nodes": 6},
    "C45Classifier": {"costs": COSTS, "ordered_features": WARDS},
    "DecisionTreeClassifier": {"class_weight": {"ill": 2.5}, "costs": COSTS, "max_depth": 4},
    "DecisionTreeRegressor": {"pruning": "cv", "cv": 3, "max_leaf_nodes": 10},
    "ExtraTreeClassifier": {"max_depth": 4},
    "ExtraTreeRegressor": {"criterion": "poisson", "max_depth": 4},
    "ExtraTreesClassifier": {"n_estimators": 3, "criterion": "entropy", "max_depth": 3},
    "ExtraTreesRegressor": {"n_estimators": 3, "criterion": "absolute_error", "max_depth": 3},
    "HistGradientBoostingClassifier": {"max_iter": 3, "min_samples_leaf": 5, "max_leaf_nodes": 4, "costs": COSTS},
    "HistGradientBoostingRegressor": {"loss": "poisson", "max_iter": 4, "max_depth": 2, "early_stopping": True},
    "ID3Classifier": {"max_depth": 2},
    "RandomForestClassifier": {"n_estimators": 3, "class_weight": "balanced", "max_depth": 3},
    "RandomForestRegressor": {"n_estimators": 3, "ordered_features": WARDS, "max_depth": 3},
}
CLUSTER_OPTIONS = {
    "DaskDecisionTreeClassifier": {"costs": COSTS, "max_depth": 4},
    "DaskDecisionTreeRegressor": {"max_depth": 4, "memory_budget": "50MB"},
    "DaskHistGradientBoostingClassifier": {"max_iter": 3, "min_samples_leaf": 5, "max_leaf_nodes": 4},
    "DaskHistGradientBoostingRegressor": {"loss": "poisson", "max_iter": 4, "max_depth": 2},
    "DaskRandomForestClassifier": {"n_estimators": 3, "class_weight": "balanced", "max_depth": 3},
    "DaskRandomForestRegressor": {"n_estimators": 3, "ordered_features": WARDS, "max_depth": 3},
}
CONTROLS = {  # of boosting, for a second file of each
    "HistGradientBoostingClassifier": {"multi_strategy": "multi_output_tree", "subsample": 0.8},
    "HistGradientBoostingRegressor": {"loss": "tweedie", "offset_feature": "exposure", "splitter": "random"},
}
TWO_OUTPUTS = ("ExtraTreeClassifier", "RandomForestRegressor")


def table(start, stop):
    """Rows by arithmetic, so that no release of NumPy can change them. From row 90, a level is new."""
    k = np.arange(start, stop)
    return pd.DataFrame(
        {
            "dose": np.where(k % 7 == 3, np.nan, k * 37 % 101 / 10),
            "ward": [None if i % 11 == 5 else ["北", "a,b", "", "new"][i % (3 if i < 90 else 4)] for i in k],
            "nurse": [f"n{i * 5 % 13}" for i in k],
            "smokes": k * 3 % 5 < 2,
            "seen": np.datetime64("2024-01-01", "ns") + (k * 17 % 59).astype("m8[D]"),
        }
    )


def with_offset(model, X):
    """Returns the table with the model's column of offsets, if it has one."""
    name = getattr(model, "offset_feature", None)
    return X if name is None else X.assign(**{name: np.arange(len(X)) % 4 / 8})


def outputs(model):
    X = with_offset(model, table(80, 104))
    found = {"predict": model.predict(X), "apply": model.apply(X)}
    if hasattr(model, "predict_interval"):
        found["predict_interval"] = model.predict_interval(X)
    if hasattr(model, "predict_proba"):
        shares = model.predict_proba(X)
        found["predict_proba"] = np.hstack(shares) if isinstance(shares, list) else shares
    return {name: array.tolist() for name, array in found.items()}


def training_rows(name):
    X = table(0, 90)
    score = X["dose"].fillna(12) / 3 + 2 * (X["ward"] == "北") + X["smokes"] + X["seen"].dt.month
    score += 2 * X["nurse"].isin(["n1", "n4", "n7", "n8", "n12"])
    y = np.array(["well", "frail", "ill"])[np.digitize(score, [4.5, 6.5])] if "Classifier" in name else score
    if name in TWO_OUTPUTS:
        y = np.stack([y, np.where(X["smokes"], "yes", "no") if "Classifier" in name else -score], axis=1)
    return X, y


def fitted(name, **changes):
    model = getattr(fasttree, name)(random_state=0, **OPTIONS[name] | changes)
    X, y = training_rows(name)
    with mock.patch.multiple("fasttree.learn.boosting.auto", _MOST_STAGES=8, _FEWEST_FINAL_STAGES=1):  # a small file
        return model.fit(with_offset(model, X), y)


def fitted_on_cluster(name):
    import dask.dataframe as dd

    from fasttree import dask

    X, y = training_rows(name)
    frame = dd.from_pandas(X.assign(y=y), npartitions=2)
    return getattr(dask, name)(random_state=0, **CLUSTER_OPTIONS[name]).fit(frame[list(X)], frame["y"])


def keep(model, path):
    if path.exists():
        return
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".pickle":
        path.write_bytes(pickle.dumps(model, protocol=4))
    else:
        model.save(path)
    path.with_suffix(".json").write_text(json.dumps(outputs(model)) + "\n", encoding="ascii")


def main():
    from distributed import Client

    files, pickles, from_cluster = (FOLDER / f"version-{VERSION}{end}" for end in ("", "-pickles", "-cluster"))
    for name in OPTIONS:
        model = fitted(name)
        keep(model, files / f"{name}.ftree")
        keep(model, pickles / f"{name}.pickle")
    for name, changes in CONTROLS.items():
        keep(fitted(name, **changes), FOLDER / f"version-{VERSION}-controls" / f"{name}.ftree")
    with Client(n_workers=1, threads_per_worker=1, **LOOPBACK):
        for name in CLUSTER_OPTIONS:
            model = fitted_on_cluster(name)
            keep(model, from_cluster / f"{name.removeprefix('Dask')}.ftree")
            keep(model, pickles / f"{name}.pickle")


if __name__ == "__main__":
    main()
