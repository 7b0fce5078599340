"""Seeded fits that cover every estimator, criterion, storage and pruning method, and a digest of each model.

digests.json holds what `python fits.py` prints. It changes only with a result that is meant to change.
The tables use only a frozen generator and exact arithmetic, so they are the same on every platform.
"""

import hashlib
import itertools
import json
import sys
import warnings

import numpy as np
import pyarrow as pa
import scipy.sparse

import fasttree

CLASS_CRITERIA = ("gini", "entropy")
CRITERIA = (*CLASS_CRITERIA, "squared_error", "absolute_error", "poisson")
ARRAYS = ("feature", "first_child", "threshold", "route", "subsets", "value", "rows", "class_rows")
ARRAYS += ("stored_weight", "stored_impurity", "gain_scale")


def make_table(kind, n, seed):
    random = np.random.RandomState(seed)
    X = random.random_sample((n, 6)) * random.random_sample((n, 6))
    signal = 4 * X[:, 0] + 6 * X[:, 1] * X[:, 2] + (X[:, 3] > 0.2) + random.random_sample(n)
    if kind == "doubles":
        return X, signal
    if kind == "floats":
        return X.astype(np.float32), signal
    if kind == "sparse":
        return scipy.sparse.csr_array(X * (X > 0.2)), signal
    if kind == "codes":  # of one and two bytes, and flags
        return np.column_stack([(X[:, :2] * 300).round(), (X[:, 2] * 9).round(), X[:, 2:] > 0.2]), signal
    X[random.random_sample(X.shape) < 0.1] = np.nan
    if kind == "gaps":
        return X, signal
    few, many = random.randint(0, 5, n), random.randint(0, 40, n)
    columns = {"a": X[:, 0], "b": X[:, 1].round(1), "c": X[:, 3]}
    columns["few"] = [None if level == 4 else f"f{level}" for level in few]
    columns["many"] = [f"m{level}" for level in many]
    return pa.table(columns), signal + few % 2 + many % 3 / 2


def make_fit(kind, n, seed, criterion, n_classes, weights):
    X, signal = make_table(kind, n, seed)
    y = np.floor(signal) if criterion == "poisson" else signal
    if criterion in CLASS_CRITERIA:
        y = np.argsort(np.argsort(signal, kind="stable"), kind="stable") * n_classes // n
    draws = np.random.RandomState(seed + 1).randint(1, 40, n)
    return X, y, {None: None, "whole": draws % 3 + 1.0, "fractions": draws / 7}[weights]


def named(stem, criterion):
    return stem + ("Classifier" if criterion in CLASS_CRITERIA else "Regressor")


def plans():
    """(estimator, parameters, table, criterion) of each fit on one machine."""
    dense = ("doubles", "floats", "codes", "gaps", "mixed")
    for kind, criterion in itertools.product((*dense, "sparse"), CRITERIA):
        options = [{}, {"max_features": 1}, {"splitter": "random"}, {"max_leaf_nodes": 20, "min_samples_leaf": 7}]
        for option in options + [{"max_bins": 32}] * (kind != "sparse"):
            yield named("DecisionTree", criterion), {"criterion": criterion, **option}, kind, criterion
        for stem in ("RandomForest", "ExtraTrees"):
            yield named(stem, criterion), {"criterion": criterion, "n_estimators": 2, "max_depth": 9}, kind, criterion
    for criterion in CRITERIA:
        yield named("ExtraTree", criterion), {"criterion": criterion}, "mixed", criterion
        for option in {"monotonic_cst": [1, -1, 0, 1, 0, 0]}, {"ccp_alpha": 0.002}, {"min_impurity_decrease": 0.001}:
            yield named("DecisionTree", criterion), {"criterion": criterion, **option}, "gaps", criterion
    for pruning in ("pre", "reduced_error", "error_based", "cv", "cv_1se"):
        for name, kind in itertools.product(("DecisionTree", "ID3", "C45"), ("doubles", "mixed")):
            yield f"{name}Classifier", {"pruning": pruning}, kind, "gini"
        if pruning != "error_based":
            yield "DecisionTreeRegressor", {"pruning": pruning}, "mixed", "squared_error"
    for name, kind in itertools.product(("ID3Classifier", "C45Classifier"), dense):
        for option in {}, {"max_leaf_nodes": 50}, {"min_samples_leaf": 9, "pruning": None}:
            yield name, option, kind, "gini"


def boosting_and_search_plans():
    for kind in "doubles", "gaps", "mixed":
        yield "HistGradientBoostingClassifier", {"max_iter": 8}, kind, "gini"
        for loss in "squared_error", "absolute_error", "poisson":
            yield "HistGradientBoostingRegressor", {"loss": loss, "max_iter": 8, "max_features": 0.7}, kind, loss
        yield "DecisionTreeClassifier", {"derived_features": "pairs", "max_depth": 6}, kind, "gini"
    for kind, criterion in ("doubles", "gini"), ("mixed", "entropy"), ("gaps", "squared_error"):
        options = {"splitter": "lookahead", "max_leaf_nodes": 6, "criterion": criterion}
        yield named("DecisionTree", criterion), options, kind, criterion
    yield "DecisionTreeClassifier", {"teacher": "forest", "max_leaf_nodes": 8}, "doubles", "gini"
    yield "DecisionTreeRegressor", {"teacher": "forest", "max_leaf_nodes": 8}, "mixed", "squared_error"
    for option in (
        {"monotonic_cst": [1, -1, 0, 1, 0, 0]},
        {"interaction_cst": "pairwise"},
        {"interaction_cst": [[0, 1], [1, 2]], "l2_regularization": 2.0},
        {"early_stopping": True, "learning_rate": 0.7, "n_iter_no_change": 2},
        {"derived_features": "pairs", "max_depth": 3},
        {"max_bins": 1000, "max_leaf_nodes": None},
    ):
        yield "HistGradientBoostingClassifier", {"max_iter": 8, **option}, "gaps", "gini"
        yield "HistGradientBoostingRegressor", {"max_iter": 8, **option}, "codes", "squared_error"
    for option in {"loss": "gamma"}, {"loss": "quantile", "quantile": 0.8, "monotonic_cst": [1, 0, 0, 0, 0, 0]}:
        yield "HistGradientBoostingRegressor", {"max_iter": 8, **option}, "floats", "squared_error"


def sized_plans():
    """(estimator, parameters, table, criterion, rows, classes) of the fits whose cost or path depends on their size."""
    classifier, regressor = "HistGradientBoostingClassifier", "HistGradientBoostingRegressor"
    for option, n_classes in (
        ({"subsample": 0.6}, 3),
        ({"splitter": "random"}, 2),
        ({"multi_strategy": "multi_output_tree"}, 11),
        ({"offset_feature": 0}, 2),
    ):
        kind = "doubles" if "offset_feature" in option else "mixed"
        yield classifier, {"max_iter": 8, **option}, kind, "gini", 700, n_classes
    for option in {"loss": "tweedie", "offset_feature": 0}, {"loss": "huber", "subsample": 0.6, "splitter": "random"}:
        yield regressor, {"max_iter": 8, **option}, "doubles", "poisson", 700, 0
    yield classifier, {"max_iter": 3}, "codes", "gini", 40_000, 2  # so many rows are counted in narrow bins
    yield regressor, {"max_iter": 3, "subsample": 0.9}, "mixed", "squared_error", 80_000, 0
    for stem in "AutoBoosting", "AutoTree":
        yield f"{stem}Classifier", {}, "doubles", "gini", 300, 2
        yield f"{stem}Classifier", {}, "mixed", "gini", 300, 3
        yield f"{stem}Regressor", {}, "gaps", "squared_error", 300, 0


def cluster_plans():
    for criterion in ("gini", "entropy", "squared_error", "poisson"):
        tree, forest = named("DaskDecisionTree", criterion), named("DaskRandomForest", criterion)
        yield tree, {"criterion": criterion, "max_depth": 5}, "codes", criterion
        yield tree, {"criterion": criterion, "max_leaf_nodes": 12}, "mixed", criterion
        yield tree, {"criterion": criterion, "max_depth": 4, "monotonic_cst": [1, -1, 0, 1, 0, 0]}, "gaps", criterion
        yield forest, {"criterion": criterion, "max_depth": 4, "n_estimators": 2, "max_features": 2}, "gaps", criterion


def partitioned(data):
    import dask.array
    import dask.dataframe

    if isinstance(data, pa.Table):
        return dask.dataframe.from_pandas(data.to_pandas(), chunksize=700)
    return None if data is None else dask.array.from_array(data, chunks=(700, *data.shape[1:]))


def digest(estimator):
    hasher = hashlib.sha256()
    for tree, name in itertools.product(estimator._fitted().trees, ARRAYS):
        if (array := getattr(tree, name)) is not None:
            # A cross-fitted gain's last bits depend on which histograms came by subtraction.
            hasher.update(name.encode() + (array.round(6) if name == "gain_scale" else array).tobytes())
    return hasher.hexdigest()[:16]


def digest_of_predictions(estimator, X):
    predictions = getattr(estimator, "predict_proba", estimator.predict)(X)
    if hasattr(estimator, "predict_interval"):
        predictions = np.column_stack([predictions, estimator.predict_interval(X)])
    return hashlib.sha256(np.ascontiguousarray(predictions).tobytes()).hexdigest()[:16]


def digests(on_cluster=False):
    """Of each model, and on one machine of its predictions too. With `on_cluster`, there must be a Dask client."""
    found = {}
    listed = cluster_plans() if on_cluster else [*plans(), *boosting_and_search_plans(), *sized_plans()]
    for seed, (name, parameters, kind, criterion, *size) in enumerate(listed):
        draw = np.random.RandomState(seed).randint(0, 60, 3).tolist()
        n = 2000 if on_cluster else (60, 700, 3000, 20_000)[draw[0] % (3 if criterion == "absolute_error" else 4)]
        n_classes = 2 if "monotonic_cst" in parameters else (2, 2, 3, 11)[draw[1] % 4]
        if size:
            n, n_classes = size
        weights = (None, None, "whole", "fractions")[draw[2] % 4]
        fit = make_fit(kind, n, seed, criterion, n_classes, weights)
        if isinstance(parameters.get("monotonic_cst"), list):
            parameters = parameters | {"monotonic_cst": parameters["monotonic_cst"] + [0] * (fit[0].shape[1] - 6)}
        library = __import__("fasttree.dask").dask if on_cluster else fasttree
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            model = getattr(library, name)(random_state=seed, **parameters)
            model.fit(*(map(partitioned, fit) if on_cluster else fit))
        settings = " ".join(f"{key}={value}" for key, value in parameters.items())
        found[f"{name} {settings} on {n} rows of {kind}"] = digest(model) + (
            "" if on_cluster else f" {digest_of_predictions(model, fit[0])}"
        )
    return found


if __name__ == "__main__":
    recorded = {"local": digests()}
    if "--local" not in sys.argv:
        from distributed import Client

        with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
            recorded["cluster"] = digests(on_cluster=True)
    print(json.dumps(recorded, indent=1))
