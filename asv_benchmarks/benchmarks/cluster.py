"""Training on two Dask workers of one thread, on loopback, beside one process of two threads.

The table is `dense`, with a seed for each partition. Times include binning. Boosting is that of boosting.py: 100 stages
of 31 leaves on 255 bins. A tree has depth 10.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from . import peers
from .measuring import THREADS, Figures, Measured, loss, peak_bytes, reset_peak, status_bytes, timed, tracked
from .workloads import dense

_N_PARTITIONS = 10
_HELD_OUT_SEED = 999

Probabilities = Callable[[Any], Any]


def _our_boosting(client: Any, X: Any, y: Any) -> Probabilities:
    model = peers.find("fasttree.dask", "DaskHistGradientBoostingClassifier")(early_stopping=False, random_state=0)
    return model.fit(X, y).predict_proba


def _our_tree(client: Any, X: Any, y: Any, max_bins: int | None = 255) -> Probabilities:
    model = peers.find("fasttree.dask", "DaskDecisionTreeClassifier")(max_depth=10, max_bins=max_bins, random_state=0)
    return model.fit(X, y).predict_proba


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


ON_CLUSTER = {
    "boosting": _our_boosting,
    "xgboost.dask": _xgboost,
    "lightgbm.dask": _lightgbm,
    "tree on 255 bins": _our_tree,
    "exact tree": partial(_our_tree, max_bins=None),
}
IN_ONE_PROCESS = {
    "boosting, one process": lambda: peers.ours("HistGradientBoostingClassifier", early_stopping=False),
    "tree on 255 bins, one process": lambda: peers.ours("DecisionTreeClassifier", max_depth=10, max_bins=255),
    "exact tree, one process": lambda: peers.ours("DecisionTreeClassifier", max_depth=10),
}


@contextmanager
def _local_cluster(**options: Any) -> Iterator[Any]:
    """Yield the client of a new cluster. The scheduler is in this process."""
    sys.path.append(str(Path(__file__).parents[1]))  # workers import this suite, which asv does not put on the path
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    cluster = peers.find("distributed", "LocalCluster")(n_workers=THREADS, threads_per_worker=1, **loopback, **options)
    with cluster, cluster.get_client() as client:
        yield client


def _dealt_out(client: Any, partition_rows: int) -> list[Any]:
    """Return X and y as Dask arrays, whose partitions the workers hold in turns."""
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
    with _local_cluster() as client:
        ON_CLUSTER[fit](client, *_dealt_out(client, 2))  # so that no import is timed
        X, y = _dealt_out(client, partition_rows)
        return timed(lambda: ON_CLUSTER[fit](client, X, y))


def _fit_in_one_process(fit: str, partition_rows: int) -> tuple[Probabilities, float]:
    parts = [dense(partition_rows, seed) for seed in range(_N_PARTITIONS)]
    X, y = map(np.concatenate, zip(*parts, strict=True))
    return timed(lambda: IN_ONE_PROCESS[fit]().fit(X, y).predict_proba)


class Cluster(Measured):
    """The table is in memory before the clock starts."""

    params = ([1_000_000, 10_000_000], [*ON_CLUSTER, *IN_ONE_PROCESS])
    param_names = ("rows", "fit")

    @staticmethod
    def measure(rows: int, fit: str) -> Figures:
        if fit in IN_ONE_PROCESS and rows == 1_000_000:
            raise NotImplementedError("boosting.py and trees.py time these fits")
        run = _fit_on_cluster if fit in ON_CLUSTER else _fit_in_one_process
        probabilities, seconds = run(fit, rows // _N_PARTITIONS)
        X, y = dense(200_000, _HELD_OUT_SEED)
        return {"seconds": seconds, "loss": loss(probabilities(X), y)}

    track_seconds = tracked("seconds", "seconds")
    track_loss = tracked("loss", "log loss")


def _write_parts(folder: str, n_parts: int) -> int:
    """Write uncompressed Parquet files of 200,000 rows each, and return their bytes."""
    for seed in range(n_parts):
        X, y = dense(200_000, seed)
        part = pd.DataFrame(X).add_prefix("x").assign(y=y)
        part.to_parquet(f"{folder}/{seed:03}.parquet", use_dictionary=False, compression=None)
    return sum(path.stat().st_size for path in Path(folder).iterdir())


class SmallWorkers(Measured):
    """A tree on 255 bins from Parquet files, on workers of 800 MB. The larger table is more than both can hold."""

    params = ([1, 16],)
    param_names = ("million rows",)

    @staticmethod
    def measure(millions: int) -> Figures:
        if sys.platform != "linux":
            raise NotImplementedError("the peaks are read from /proc")
        read_parquet = peers.find("dask.dataframe", "read_parquet")
        with TemporaryDirectory() as folder, _local_cluster(memory_limit="800MB") as client:
            size = _write_parts(folder, 5 * millions)
            _our_tree(client, *_dealt_out(client, 2))  # so that no import is counted
            workers = set(client.nthreads())
            frame = read_parquet(folder)
            before = reset_peak()
            _, seconds = timed(lambda: _our_tree(client, frame.drop(columns="y"), frame["y"]))
            if set(client.nthreads()) != workers:
                raise RuntimeError("A worker was restarted, so its peak is lost.")
            return {
                "size": size,
                "seconds": seconds,
                "client_rise": peak_bytes() - before,
                "worker_peak": max(client.run(status_bytes, "VmHWM").values()),
            }

    track_size = tracked("size", "bytes")
    track_seconds = tracked("seconds", "seconds")
    track_client_rise = tracked("client_rise", "bytes")
    track_worker_peak = tracked("worker_peak", "bytes")
