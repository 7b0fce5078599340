"""`max_bins=None` on a cluster gives the exact tree of one machine."""

from contextlib import contextmanager
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest
from cluster_tools import assert_same_model, coarse_table, cut, dask, fit_both, on_cluster
from dask.delayed import Delayed
from dask.task_spec import DataNode
from generate import same_trees, trees_of
from hypothesis import given, settings
from hypothesis import strategies as st
from misleading import COLUMNS, CRITERIA, LIMITS, WEIGHTS, awkward_target
from storages import forced

import fasttree
from fasttree.dask import growing, steps, tasks
from fasttree.kernels.cluster.shard import Bootstrap


class Finished(Delayed):
    def result(self):
        return self.dask[self.key].value

    def release(self):
        pass


class InProcess:
    """A client that runs tasks at once, in this thread, which is many times faster on small tables."""

    def get(self, graph, keys, sync):
        names = [uuid4().hex for _ in keys]
        values = dask.get(graph, keys)
        return [Finished(name, {name: DataNode(name, value)}) for name, value in zip(names, values, strict=True)]

    def scheduler_info(self):
        return {"workers": {}}

    def nthreads(self):
        return {}

    def who_has(self, results):
        return {result.key: [str(number % 2)] for number, result in enumerate(results)}


@contextmanager
def in_process():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tasks, "get_client", InProcess)
        patch.setattr(growing, "wait", lambda _: None)
        yield patch


def exact_both(name, X, y, cuts, weights=None, **parameters):
    with forced("presorted"):  # one machine looks at every cut, and uses no bound
        return fit_both(name, X, y, cuts, weights, max_bins=None, **parameters)


def mixed_table(n, n_classes):
    X, y = coarse_table(n, n_classes=n_classes)
    rng = np.random.default_rng(1)
    X["a"] += rng.uniform(-0.05, 0.05, n)
    X["single"] = (X["b"] + rng.random(n)).astype(np.float32)
    X["large"] = 2**40 + rng.integers(0, 1000, n)
    X["moment"] = X["day"] + pd.to_timedelta(rng.integers(0, 86_400, n), unit="s")
    X["huge"] = rng.standard_normal(n) * 1e300
    return X.drop(columns=["b", "day"]), y


@pytest.mark.filterwarnings("ignore:y has .* classes")
@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=settings().max_examples // 4)
@given(
    seed=st.integers(0, 2**32 - 1),
    n=st.sampled_from([400, 3000, 12_000]),
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=2, max_size=4),
    shape=st.sampled_from(["smooth", "noise", "narrow run", "outliers", "alternating"]),
    n_classes=st.sampled_from([2, 2, 3, 9]),
    gaps=st.sampled_from([0, 0, 0.15]),
    weights=st.sampled_from(list(WEIGHTS)),
    limits=st.sampled_from([*LIMITS, {"max_features": 1}, {"max_leaf_nodes": 9}]),
    extra=st.sampled_from([None, None, None, "two outputs", "monotonic"]),
    ends=st.lists(st.floats(0, 1), max_size=3),
)
def test_awkward_tables(criterion, seed, n, kinds, shape, n_classes, gaps, weights, limits, extra, ends):
    rng = np.random.default_rng(seed)
    X = np.column_stack([COLUMNS[kind](rng, n) for kind in kinds]).astype(np.float64)
    y = awkward_target(rng, X, criterion, shape, 2 if extra == "monotonic" else n_classes)
    if extra == "two outputs":
        y = np.column_stack([y, awkward_target(rng, X, criterion, "smooth", 2)])
    if extra == "monotonic" and len(set(y)) > 1:
        limits = {**limits, "monotonic_cst": rng.integers(-1, 2, len(kinds))}
    X[rng.random(X.shape) < gaps] = np.nan
    classifies = criterion in ("gini", "entropy")
    name, cuts = f"DecisionTree{'Classifier' if classifies else 'Regressor'}", sorted(int(end * n) for end in ends)
    with in_process():
        models = exact_both(
            name, X, y, cuts, WEIGHTS[weights](rng, n), criterion=criterion, max_depth=5, random_state=0, **limits
        )
    assert_same_model(*models, rtol=0 if classifies and weights in (None, "whole") else 1e-8)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor", "RandomForestClassifier"])
def test_a_frame_of_every_kind_of_column(client, name):
    X, y = mixed_table(5000, n_classes=3 * name.endswith("Classifier"))
    forest = {"n_estimators": 3, "bootstrap": False, "max_features": 2} if "Forest" in name else {}
    weights = pd.Series(np.arange(5000) % 4)
    models = exact_both(name, X, pd.Series(y), [700, 700, 3100], weights, max_depth=4, random_state=0, **forest)
    assert_same_model(*models, rtol=1e-9 * name.endswith("Regressor"))


def test_bounds_hold_about_a_centre_that_is_not_the_mean():
    """A root's sums are taken about the unweighted mean, and the bound on a bin of one row has no slack."""
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, y = rng.random((300, 2)), rng.standard_normal(300)
        with in_process():
            models = exact_both("DecisionTreeRegressor", X, y, [], np.where(y > 0, 3, 1), max_depth=1)
        assert_same_model(*models, rtol=1e-9)


def test_a_full_tree_from_sorted_partitions():
    rng = np.random.default_rng(0)
    X = np.sort(rng.standard_normal((3000, 3)).astype(np.float32), axis=0)
    X[:, 1] = rng.permutation(X[:, 1])
    y = X[:, 0] * X[:, 1] + 0.03 * rng.standard_normal(3000) > 0
    with in_process():
        spread, local = exact_both("DecisionTreeClassifier", X, y, [1, 1000, 2999])
    assert_same_model(spread, local)
    assert spread.score(X, y) == 1


def test_each_tree_of_a_forest_is_the_exact_tree_on_its_draws():
    X, y = mixed_table(3000, n_classes=3)
    X, shared = X.drop(columns=["colour", "town"]), {"max_depth": 5, "max_features": 3, "max_bins": None}
    with in_process():
        forest = on_cluster.DaskRandomForestClassifier(4, random_state=0, **shared).fit(cut(X, [900]), cut(y, [900]))
    for member in forest.estimators_:
        draws = Bootstrap(0, 3000, 1, None).counts(member.random_state)
        alone = fasttree.DecisionTreeClassifier(random_state=member.random_state, **shared).fit(X, y, draws)
        for field in ("feature", "threshold", "value", "rows"):
            np.testing.assert_array_equal(getattr(trees_of(member)[0], field), getattr(trees_of(alone)[0], field))


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_where_every_cut_ties_the_values_come_in_batches_and_few_are_kept(name):
    X, y, budget = np.repeat(np.arange(20_000.0), 2)[:, None], np.tile([0, 1], 20_000), 60_000
    fetched, kept, thin = [], [], steps.thin

    def measured_thin(node_sums, live, values, **constants):
        thinned = thin(node_sums, live, values, **constants)
        fetched.append(values.rows)
        kept.append(len(thinned.rows) / (len(thinned.starts) - 1))
        return thinned

    with in_process() as patch:
        at_once, local = exact_both(name, X, y, [13_001], max_depth=1)
        patch.setattr(steps, "thin", measured_thin)
        in_batches, _ = exact_both(name, X, y, [13_001], max_depth=1, memory_budget=budget)
    assert sum(map(len, fetched)) == 20_000
    assert max(rows.nbytes for rows in fetched) <= budget / 2
    assert max(kept) < 10
    assert same_trees(at_once, in_batches)
    assert_same_model(in_batches, local, rtol=1e-9)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
def test_the_first_of_cuts_that_nearly_tie_inside_a_bin_wins(name):
    """Rows of almost no weight lie between the classes, so that the loss falls by steps far below the tolerance."""
    X, y = np.arange(50_000.0)[:, None], (np.arange(50_000) > 25_080).astype(int)
    y[::7] ^= np.abs(np.arange(0, 50_000, 7) - 25_060) > 100
    weights = np.where((X[:, 0] > 25_040) & (X[:, 0] <= 25_080), 1e-8, 1)
    with in_process():
        spread, local = exact_both(name, X, y, [25_060], weights, max_depth=1)
    assert 25_041 < trees_of(local)[0].threshold[0] < 25_080
    assert_same_model(spread, local, rtol=1e-9)


def test_the_budget_does_not_change_the_last_bit_of_a_regression():
    rng = np.random.default_rng(0)
    X, y = cut(rng.standard_normal((9000, 2)), [4000]), cut(rng.standard_normal(9000), [4000])
    with in_process():
        models = [
            on_cluster.DaskDecisionTreeRegressor(max_depth=3, max_bins=None, memory_budget=budget).fit(X, y)
            for budget in (None, 19_000)
        ]
    assert same_trees(*models)
