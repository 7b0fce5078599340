"""Training on two Dask workers of one thread, on loopback, beside one process of two threads.

The table is `dense`, with a seed for each partition. It is in memory before the clock starts. Times include binning.
Boosting is that of boosting.py: 100 stages of 31 leaves on 255 bins.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import peers
from .measuring import THREADS, Figures, Measured, loss, timed, tracked
from .workloads import dense

_N_PARTITIONS = 10
_HELD_OUT_SEED = 999

Probabilities = Callable[[Any], Any]


def _our_boosting(client: Any, X: Any, y: Any) -> Probabilities:
    model = peers.find("fasttree.dask", "DaskHistGradientBoostingClassifier")(early_stopping=False, random_state=0)
    return model.fit(X, y).predict_proba


def _our_tree(client: Any, X: Any, y: Any) -> Probabilities:
    return peers.find("fasttree.dask", "DaskDecisionTreeClassifier")(max_depth=10).fit(X, y).predict_proba


def _xgboost(client: Any, X: Any, y: Any) -> Probabilities:
    matrix = peers.find("xgboost.dask", "DaskQuantileDMatrix")(client, X, y, max_bin=255)
    settings = {"objective": "binary:logistic", "eta": 0.1, "max_bin": 255}
    settings |= {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide"}
    loopback = peers.find("xgboost.collective", "Config")(tracker_host_ip="127.0.0.1")
    booster = peers.find("xgboost.dask", "train")(client, settings, matrix, 100, coll_cfg=loopback)["booster"]

    def probabilities(rows: Any) -> Any:
        positive = booster.inplace_predict(rows)
        return np.column_stack([1 - positive, positive])

    return probabilities


def _lightgbm(client: Any, X: Any, y: Any) -> Probabilities:
    model = peers.find("lightgbm", "DaskLGBMClassifier")(client=client, verbose=-1)
    return model.fit(X, y).to_local().predict_proba


ON_CLUSTER = {"boosting": _our_boosting, "xgboost.dask": _xgboost, "lightgbm.dask": _lightgbm, "tree": _our_tree}
IN_ONE_PROCESS = {
    "boosting, one process": lambda: peers.ours("HistGradientBoostingClassifier", early_stopping=False),
    "tree, one process": lambda: peers.ours("DecisionTreeClassifier", max_depth=10, max_bins=255),
}


def _dealt_out(client: Any, partition_rows: int) -> list[Any]:
    """Returns X and y as Dask arrays, whose partitions the workers hold in turns."""
    import dask
    import dask.array as da
    from distributed import wait

    workers, features, labels = sorted(client.nthreads()), [], []
    for seed in range(_N_PARTITIONS):
        X, y = dask.delayed(dense, nout=2)(partition_rows, seed)
        X, y = client.persist([X, y], workers=workers[seed % len(workers)])
        features.append(da.from_delayed(X, (partition_rows, 28), np.float32))
        labels.append(da.from_delayed(y, (partition_rows,), np.int64))
    table = client.persist([da.concatenate(features), da.concatenate(labels)])
    wait(table)
    return table


def _fit_on_cluster(fit: str, partition_rows: int) -> tuple[Probabilities, float]:
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    cluster = peers.find("distributed", "LocalCluster")(n_workers=THREADS, threads_per_worker=1, **options)
    with cluster, cluster.get_client() as client:
        ON_CLUSTER[fit](client, *_dealt_out(client, 2))  # so that no import is timed
        X, y = _dealt_out(client, partition_rows)
        return timed(lambda: ON_CLUSTER[fit](client, X, y))


def _fit_in_one_process(fit: str, partition_rows: int) -> tuple[Probabilities, float]:
    parts = [dense(partition_rows, seed) for seed in range(_N_PARTITIONS)]
    X, y = map(np.concatenate, zip(*parts, strict=True))
    return timed(lambda: IN_ONE_PROCESS[fit]().fit(X, y).predict_proba)


class Cluster(Measured):
    params = ([1_000_000, 10_000_000], [*ON_CLUSTER, *IN_ONE_PROCESS])
    param_names = ("rows", "fit")

    @staticmethod
    def measure(rows: int, fit: str) -> Figures:
        run = _fit_on_cluster if fit in ON_CLUSTER else _fit_in_one_process
        probabilities, seconds = run(fit, rows // _N_PARTITIONS)
        X, y = dense(200_000, _HELD_OUT_SEED)
        return {"seconds": seconds, "loss": loss(probabilities(X), y)}

    track_seconds = tracked("seconds", "seconds")
    track_loss = tracked("loss", "log loss")
