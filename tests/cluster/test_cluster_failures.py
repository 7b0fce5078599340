"""Workers that die, tasks that run twice, and tables with more rows than 32 bits can count."""

import os
import pickle
import time
from dataclasses import replace

import numpy as np
import pytest
from cluster_tools import coarse_table, cut, on_cluster
from generate import same_trees, trees_of

from fasttree.dask import growing, steps
from fasttree.dask.grown import GrownNodes

psutil = pytest.importorskip("psutil", reason="it comes with the dask extra")


def holder_of_shards(client):
    held = {worker: sum("make_shard" in str(key) for key in keys) for worker, keys in client.has_what().items()}
    assert max(held.values()) > 0
    return max(held, key=held.get)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("DaskDecisionTreeClassifier", {}), ("DaskRandomForestRegressor", {"n_estimators": 3, "random_state": 0})],
)
def test_a_worker_killed_in_mid_fit_leads_to_the_same_model(client, monkeypatch, name, parameters):
    client.wait_for_workers(2)
    X, y = coarse_table(4000, n_classes=3 * name.endswith("Classifier"))
    data = cut(X, [1000, 2000, 3000]), cut(y, [1000, 2000, 3000])
    undisturbed = getattr(on_cluster, name)(max_depth=5, **parameters).fit(*data)

    killed, enter = [], GrownNodes.enter

    def enter_and_kill(grown, nodes, decisions):
        if nodes["depth"].max() == 2 and not killed:
            killed.append(holder_of_shards(client))
            psutil.Process(client.run(os.getpid, workers=killed)[killed[0]]).kill()
        return enter(grown, nodes, decisions)

    monkeypatch.setattr(GrownNodes, "enter", enter_and_kill)
    disturbed = getattr(on_cluster, name)(max_depth=5, **parameters).fit(*data)
    assert killed[0] not in client.nthreads()
    assert same_trees(undisturbed, disturbed)
    client.wait_for_workers(2)


def test_a_fit_leaves_nothing_on_the_workers_even_if_it_fails(client, monkeypatch):
    X, y = coarse_table(300)
    tree = on_cluster.DaskDecisionTreeClassifier(max_depth=2).fit(cut(X, [100]), cut(y, [100]))
    before = pickle.dumps(tree)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(GrownNodes, "enter", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:  # which keeps the traceback, as a notebook does
        tree.fit(cut(X[["a"]], [100]), cut(y, [100]))
    assert pickle.dumps(tree) == before
    deadline = time.monotonic() + 30
    while any(client.has_what().values()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(client.has_what().values())
    assert caught.traceback


def test_counts_beyond_32_bits(client, monkeypatch):
    """Each partition reports as if it held 2**26 copies of its rows."""
    X, y = coarse_table(600)
    data, copies = (cut(X, [250]), cut(y, [250])), 2**26
    plain = on_cluster.DaskDecisionTreeClassifier(max_depth=4, min_samples_leaf=5).fit(*data)

    def magnify(node_sums):
        return replace(
            node_sums,
            totals=node_sums.totals * copies,
            histograms=replace(node_sums.histograms, bins=node_sums.histograms.bins * copies),
        )

    def each(function, inputs, each=growing.each, **constants):
        tasks = each(function, inputs, **constants)
        return each(magnify, [(task,) for task in tasks]) if function is steps.count else tasks

    monkeypatch.setattr(growing, "each", each)
    large = on_cluster.DaskDecisionTreeClassifier(max_depth=4, min_samples_leaf=5 * copies).fit(*data)
    (small_tree,), (large_tree,) = trees_of(plain), trees_of(large)
    assert large_tree.rows[0] == 600 * copies > 2**35
    np.testing.assert_array_equal(large_tree.value, small_tree.value * float(copies))
    for field in ("feature", "threshold", "route", "subsets"):
        np.testing.assert_array_equal(getattr(large_tree, field), getattr(small_tree, field))
