"""Workers that die, tasks that run twice, and tables with more rows than 32 bits can count."""

import os
import pickle
import time
from dataclasses import replace

import numpy as np
import pytest
from cluster_tools import assert_same_model, coarse_table, cut, fit_both, on_cluster
from generate import same_trees, trees_of

from fasttree.dask import growing, steps
from fasttree.dask.boosting import fitting
from fasttree.dask.grown import GrownNodes

psutil = pytest.importorskip("psutil", reason="it comes with the dask extra")


@pytest.fixture
def kill(cluster, client):
    """Kills a worker. The test ends when its nanny has quite finished starting another, which may be killed next."""
    pids = []

    def kill_worker(address):
        pids.append(client.run(os.getpid, workers=[address])[address])
        psutil.Process(pids[-1]).kill()

    def restarted():
        processes = [nanny.process for nanny in cluster.workers.values()]
        return all(process and process.status.name == "running" and process.pid not in pids for process in processes)

    yield kill_worker
    deadline = time.monotonic() + 60
    while not restarted() and time.monotonic() < deadline:
        time.sleep(0.05)
    client.wait_for_workers(2, timeout=10)


def holder_of_shards(client):
    held = {worker: sum("make_shard" in str(key) for key in keys) for worker, keys in client.has_what().items()}
    assert max(held.values()) > 0
    return max(held, key=held.get)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("DaskDecisionTreeClassifier", {}), ("DaskRandomForestRegressor", {"n_estimators": 3, "random_state": 0})],
)
def test_a_worker_killed_in_mid_fit_leads_to_the_same_model(client, kill, monkeypatch, name, parameters):
    X, y = coarse_table(4000, n_classes=3 * name.endswith("Classifier"))
    data = cut(X, [1000, 2000, 3000]), cut(y, [1000, 2000, 3000])
    undisturbed = getattr(on_cluster, name)(max_depth=5, **parameters).fit(*data)

    killed, enter = [], GrownNodes.enter

    def enter_and_kill(grown, nodes, decisions):
        if nodes["depth"].max() == 2 and not killed:
            killed.append(holder_of_shards(client))
            kill(killed[0])
        return enter(grown, nodes, decisions)

    monkeypatch.setattr(GrownNodes, "enter", enter_and_kill)
    disturbed = getattr(on_cluster, name)(max_depth=5, **parameters).fit(*data)
    assert killed[0] not in client.nthreads()
    assert same_trees(undisturbed, disturbed)


def test_a_worker_killed_between_batches_of_values_leads_to_the_exact_tree(client, kill, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((6000, 2)), rng.integers(0, 2, 6000)
    killed, wait = [], growing.wait

    def wait_and_kill(batch):
        wait(batch)
        if not killed:
            killed.extend(client.who_has([batch])[batch.key])  # it has the sums too
            kill(killed[0])

    monkeypatch.setattr(growing, "wait", wait_and_kill)
    parameters = {"max_depth": 2, "max_bins": None, "memory_budget": 11_000}
    assert_same_model(*fit_both("DecisionTreeClassifier", X, y, [1500, 3000, 4500], **parameters))
    assert killed[0] not in client.nthreads()


def hold_at_stage(monkeypatch, stage, then):
    """Has boosting's workers pause before a stage of their first attempt, and the client call `then` with its fit."""
    run_member, note, called = fitting.run_member, fitting.ClusterBoosting._note, []

    def run_and_pause(rank, addresses, job, start):
        from fasttree.learn.boosting.stages import LocalStages

        add_stage = LocalStages.add_stage

        def pausing(stages):
            while start is None and len(stages.grown) == stage:
                stages.peers.own_actor()  # which raises once the attempt is given up
                time.sleep(0.02)
            add_stage(stages)

        LocalStages.add_stage = pausing
        try:
            return run_member(rank, addresses, job, start)
        finally:
            LocalStages.add_stage = add_stage

    def note_and_act(fit, *news):
        note(fit, *news)
        if fit._n_trees() == stage and not called:
            called.append(True)
            then(fit)

    monkeypatch.setattr(fitting, "run_member", run_and_pause)
    monkeypatch.setattr(fitting.ClusterBoosting, "_note", note_and_act)


def test_boosting_goes_on_from_its_last_stage_when_a_worker_is_killed(client, kill, monkeypatch):
    X, y = coarse_table(4000, n_classes=2)
    data, workers = (cut(X, [0, 100, 2000, 2000]), cut(y, [0, 100, 2000, 2000])), set(client.nthreads())
    parameters = {"max_iter": 6, "max_leaf_nodes": 8, "subsample": 0.5, "early_stopping": True, "random_state": 0}
    undisturbed = on_cluster.DaskHistGradientBoostingClassifier(**parameters).fit(*data)
    hold_at_stage(monkeypatch, 3, lambda fit: kill(min(fit.workers)))
    disturbed = on_cluster.DaskHistGradientBoostingClassifier(**parameters).fit(*data)
    assert min(workers) not in client.nthreads()
    assert same_trees(undisturbed, disturbed)
    np.testing.assert_allclose(disturbed.validation_score_, undisturbed.validation_score_, rtol=1e-12)


def test_interrupted_boosting_leaves_nothing_on_the_workers(client, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    def is_busy():
        return any(client.run(lambda dask_worker: bool(dask_worker.state.actors or dask_worker.state.tasks)).values())

    X, y = coarse_table(300, n_classes=2)
    hold_at_stage(monkeypatch, 1, interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        on_cluster.DaskHistGradientBoostingClassifier().fit(cut(X, [150]), cut(y, [150]))
    deadline = time.monotonic() + 30
    while is_busy() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_busy()
    assert caught.traceback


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
