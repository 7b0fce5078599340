"""Boosting on a cluster gives the model of one machine, however the rows are spread."""

import operator
import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from cluster_tools import assert_same_model, coarse_table, cut, fit_both, on_cluster

import fasttree
from fasttree.dask.boosting.fitting import stretches
from fasttree.dask.boosting.messages import Doubling

CLASSIFIER, REGRESSOR = "HistGradientBoostingClassifier", "HistGradientBoostingRegressor"
CUTS = [0, 7, 900, 900, 2200]  # empty and uneven
SMALL = {"max_iter": 4, "max_leaf_nodes": 8, "random_state": 0}


def fit_on_cluster(name, X, y, cuts, **parameters):
    return getattr(on_cluster, f"Dask{name}")(**SMALL | parameters).fit(cut(X, cuts), cut(y, cuts))


def assert_same_boosting(first, second):
    assert_same_model(first, second)
    assert first._fitted().combination == second._fitted().combination
    np.testing.assert_allclose(first.train_score_, second.train_score_, rtol=1e-12)
    np.testing.assert_allclose(first.validation_score_, second.validation_score_, rtol=1e-12)


@pytest.mark.parametrize(
    ("n_classes", "weighted", "parameters"),
    [
        (2, False, {"subsample": 0.5, "monotonic_cst": {"a": 1}, "max_features": 0.5}),
        (3, True, {"class_weight": "balanced", "interaction_cst": "pairwise", "splitter": "random"}),
        (3, False, {"multi_strategy": "multi_output_tree", "early_stopping": True, "validation_fraction": None}),
        (0, False, {"l2_regularization": 2.0, "offset_feature": "b"}),
        (0, True, {"loss": "tweedie", "offset_feature": "b"}),
        (0, True, {"loss": "gamma", "categorical_split": "exact"}),
    ],
)
def test_the_model_is_that_of_one_machine(client, n_classes, weighted, parameters):
    X, y = coarse_table(3000, n_classes=n_classes)
    X, y = X.assign(b=X["b"] / 100), y if n_classes else np.exp(y / 3)
    weights = np.random.default_rng(0).random(len(y)).clip(0.1) - 0.1 if weighted else None
    assert_same_boosting(*fit_both(CLASSIFIER if n_classes else REGRESSOR, X, y, CUTS, weights, **SMALL | parameters))


def test_a_rare_class_that_one_worker_lacks_and_columns_of_many_values(client):
    X = np.random.default_rng(0).standard_normal((40_000, 3))
    X = X[np.argsort(X[:, 0])]
    y = X[:, 0] + X[:, 1] / 4 > 2.6
    assert_same_boosting(*fit_both(CLASSIFIER, X, y, [15_000, 20_000], **SMALL, early_stopping=False))


def test_neither_sampled_bins_nor_held_out_rows_depend_on_the_partitions(client):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120_000, 2))
    y = X.sum(axis=1) + rng.standard_normal(len(X))
    coded = rng.choice(len(X), 30, replace=False)
    X[coded, 0], y[coded] = -999, 200
    alone, spread = (fit_on_cluster(REGRESSOR, X, y, cuts, learning_rate=1.0) for cuts in ([], [10, 50_000, 70_000]))
    assert len(spread.validation_score_) > 1
    assert_same_boosting(alone, spread)
    assert spread.predict([[-999, 0], [-3, 0]]) == pytest.approx([200, -3], abs=3)


@pytest.mark.parametrize("cuts", [[], [0, 100, 350]])
def test_it_stops_on_given_rows_where_one_machine_does(client, cuts):
    (X, y), (X_val, y_val) = coarse_table(3000), coarse_table(500, seed=1)
    X_val.loc[:20, "town"] = "new"
    weights = np.arange(500) % 3
    parameters = SMALL | {"max_iter": 30, "learning_rate": 1.0, "n_iter_no_change": 2, "class_weight": {0: 2}}
    local = getattr(fasttree, CLASSIFIER)(**parameters).fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights)
    given = {"X_val": cut(X_val, cuts), "y_val": cut(y_val, cuts), "sample_weight_val": cut(weights, cuts)}
    spread = on_cluster.DaskHistGradientBoostingClassifier(**parameters).fit(cut(X, CUTS), cut(y, CUTS), **given)
    assert spread.n_iter_ < 25
    assert_same_boosting(spread, local)


def test_a_worker_may_have_only_held_out_rows(client):
    X, y = np.arange(2.0)[:, None], np.array([1.0, 5.0])
    model = fit_on_cluster(REGRESSOR, X, y, [1], early_stopping=True)
    assert model.predict(X).tolist() in ([1, 1], [5, 5])
    assert model.validation_score_[0] == -8


def test_predictions_are_lazy_and_the_model_saves_as_a_local_one(client, tmp_path):
    X, y = coarse_table(3000, n_classes=2)
    model = fit_on_cluster(CLASSIFIER, X, y, CUTS, verbose=1)
    model.save(tmp_path / "model.ft")
    local = fasttree.load(tmp_path / "model.ft")
    assert type(local) is type(model.to_local()) is getattr(fasttree, CLASSIFIER)
    for method in "predict", "predict_proba", "predict_log_proba", "decision_function", "apply":
        np.testing.assert_array_equal(getattr(model, method)(cut(X, [50])).compute(), getattr(local, method)(X))
    assert model.score(cut(X, [50]), cut(y, [50])) == pytest.approx(local.score(X, y))
    with pytest.raises(TypeError, match="rows in memory"):
        model.staged_predict(cut(X, [50]))


def test_the_client_stays_connected_after_a_fit(client):
    X, y = coarse_table(100, n_classes=0)
    kept, stream = client.submit(abs, -1), client.scheduler_comm
    fit_on_cluster(REGRESSOR, X, y, [50])
    assert client.submit(abs, -2).result() == 2
    assert client.scheduler_comm is stream
    assert kept.result() == 1


def test_two_fits_can_share_the_workers(client):
    X, y = coarse_table(3000, n_classes=0)
    with ThreadPoolExecutor(2) as pool:
        assert_same_boosting(*pool.map(lambda cuts: fit_on_cluster(REGRESSOR, X, y, cuts), [CUTS, [1500]]))


@pytest.mark.parametrize(
    "parameters",
    [{"loss": "absolute_error"}, {"loss": max}, {"scoring": "r2"}, {"warm_start": True}, {"derived_features": "pairs"}],
)
def test_what_needs_the_rows_in_one_place_is_refused_by_name(parameters):
    with pytest.raises(ValueError, match=f"cannot honour {next(iter(parameters))}="):
        on_cluster.DaskHistGradientBoostingRegressor(**parameters).fit(None, None)


def test_bad_rows_are_named(client):
    X, y = pd.DataFrame({"x": np.arange(6.0)}), np.arange(6.0)
    data, model = (cut(X, [3]), cut(y, [3])), on_cluster.DaskHistGradientBoostingRegressor(loss="poisson")
    with pytest.raises(ValueError, match=r"non-negative y\. The least is -1"):
        model.fit(data[0], data[1] - 1)
    with pytest.raises(ValueError, match="non-negative y_val"):
        model.fit(*data, X_val=data[0], y_val=data[1] - 1)
    with pytest.raises(TypeError, match="X_val must be a Dask"):
        model.fit(*data, X_val=X, y_val=y)
    with pytest.raises(ValueError, match=r"In partition 1: .*'x'"):
        model.fit(cut(X.replace(4.0, np.inf), [3]), data[1])
    with pytest.raises(ValueError, match="In partition 1 of X_val: y_val has a label"):
        on_cluster.DaskHistGradientBoostingClassifier().fit(data[0], data[1] % 3, X_val=data[0], y_val=data[1])


@pytest.mark.parametrize("size", range(1, 12))
def test_any_number_of_peers_all_get_all_values_in_order(size):
    letters = {(a, b): queue.SimpleQueue() for a in range(size) for b in range(size)}

    class InThreads(Doubling):
        def send(self, receiver, value):
            letters[self.rank, receiver].put(value)

        def receive(self, sender):
            return letters[sender, self.rank].get(timeout=30)

    with ThreadPoolExecutor(size) as pool:
        results = pool.map(lambda rank: InThreads(rank, size).reduce([rank], operator.add), range(size))
        assert list(results) == [list(range(size))] * size


def test_workers_take_neighbouring_pieces_by_their_threads():
    assert stretches([10] * 8, [1, 2, 1]) == [[0, 1], [2, 3, 4, 5], [6, 7]]
    assert stretches([100, 1, 1], [1, 1, 1]) == [[], [0], [1, 2]]
