"""The measurements of docs/dask.md, each on a cluster of worker processes on loopback. Linux only.

python -m asv_benchmarks.dask_speed speed|exact|xgboost|larger|client|traffic

The table is `dense`, with a seed for each partition. `xgboost` needs the `bench` extra.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, wait

import fasttree
import fasttree.dask
from asv_benchmarks.benchmarks.memory import peak_bytes, status_bytes
from asv_benchmarks.benchmarks.workloads import dense
from asv_benchmarks.timing import print_head, print_row, print_versions, shown
from fasttree.cli.cluster import LOOPBACK

MILLION = 1_000_000
N_COLUMNS = 28
HOLD_OUT_SEED = 999
MB = 1e6

Predict = Callable[[Any], Any]


@contextmanager
def cluster_of(n_workers: int = 2, memory_limit: str = "auto") -> Iterator[Client]:
    options = LOOPBACK | {"memory_limit": memory_limit}
    with LocalCluster(n_workers=n_workers, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def in_memory(client: Client, n_partitions: int, rows: int) -> tuple[da.Array, da.Array]:
    """The table, dealt out evenly to the workers."""
    workers, features, labels = sorted(client.nthreads()), [], []
    for seed in range(n_partitions):
        X, y = dask.delayed(dense, nout=2)(rows, seed)
        X, y = client.persist([X, y], workers=workers[seed % len(workers)])
        features.append(da.from_delayed(X, (rows, N_COLUMNS), np.float32))
        labels.append(da.from_delayed(y, (rows,), np.int64))
    table = client.persist([da.concatenate(features), da.concatenate(labels)])
    wait(table)
    return table[0], table[1]


def write_part(path: str, rows: int, seed: int) -> str:
    X, y = dense(rows, seed)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(path, use_dictionary=False, compression=None)
    return path


def write_parts(folder: str, n_parts: int, rows: int) -> list[str]:
    return [write_part(f"{folder}/part-{seed:03}.parquet", rows, seed) for seed in range(n_parts)]


def fit_parquet(paths: list[str]) -> Any:
    frame = dd.read_parquet(paths)
    return fasttree.dask.DaskDecisionTreeClassifier(max_depth=10).fit(frame.drop(columns="y"), frame["y"])


def report(name: str, fit: Callable[[], Predict], repeats: int) -> None:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        predict = fit()
        seconds.append(time.perf_counter() - start)
    X, y = dense(200_000, HOLD_OUT_SEED)
    runs = ", ".join(map(shown, seconds))
    print_row(name, shown(statistics.median(seconds)), runs, f"{np.mean(predict(X) == y):.2%}")


def speed(options: argparse.Namespace) -> None:
    """One tree of depth 10, from a table in memory."""
    print_head("fit", "median", "runs", "hold-out accuracy")
    spread = fasttree.dask.DaskDecisionTreeClassifier(max_depth=10)
    with cluster_of() as client:
        X, y = in_memory(client, options.partitions, options.rows // options.partitions)
        report("DaskDecisionTreeClassifier", lambda: spread.fit(X, y).predict, options.repeats)
    parts = [dense(options.rows // options.partitions, seed) for seed in range(options.partitions)]
    rows, labels = map(np.concatenate, zip(*parts, strict=True))
    local = fasttree.DecisionTreeClassifier(max_depth=10, max_bins=255, n_jobs=2)
    report("DecisionTreeClassifier, two threads", lambda: local.fit(rows, labels).predict, options.repeats)


def exact(options: argparse.Namespace) -> None:
    """The exact tree against the binned one, in turns, and whether it is the tree of one machine."""
    kind, size = fasttree.dask.DaskDecisionTreeClassifier, options.rows // options.partitions
    models = {max_bins: kind(max_depth=10, max_bins=max_bins) for max_bins in (255, None)}
    seconds: dict[int | None, list[float]] = {max_bins: [] for max_bins in models}
    print_head("fit", "median", "runs", "nodes", "hold-out accuracy", "between workers")
    with cluster_of() as client:
        X, y = in_memory(client, options.partitions, size)
        kind(max_depth=1, max_bins=None).fit(X[:1000], y[:1000])  # loads the modules
        sent = {}
        for max_bins in [*models] * options.repeats:
            client.run(_bytes_sent)
            start = time.perf_counter()
            models[max_bins].fit(X, y)
            seconds[max_bins].append(time.perf_counter() - start)
            sent[max_bins] = sum(client.run(_bytes_sent).values())
    for max_bins, model in models.items():
        times = shown(statistics.median(seconds[max_bins])), ", ".join(map(shown, seconds[max_bins]))
        accuracy = f"{model.score(*dense(200_000, HOLD_OUT_SEED)):.2%}"
        print_row(f"max_bins={max_bins}", *times, model.tree_.node_count, accuracy, f"{sent[max_bins] / MB:.0f} MB")
    table = map(np.concatenate, zip(*(dense(size, seed) for seed in range(options.partitions)), strict=True))
    local = fasttree.DecisionTreeClassifier(max_depth=10).fit(*table)
    print("The tree of one machine:", fasttree.export_nodes(local).equals(fasttree.export_nodes(models[None])))


def xgboost(options: argparse.Namespace) -> None:
    """The tree of `speed`, by XGBoost's Dask interface."""
    from xgboost import callback, collective
    from xgboost import dask as xgboost_dask

    rounds: list[float] = []

    class Clock(callback.TrainingCallback):
        """Times the round on the workers, apart from the binning before it."""

        def before_training(self, model: Any) -> Any:
            self.start = time.perf_counter()
            return model

        def after_training(self, model: Any) -> Any:
            model.set_attr(seconds=str(time.perf_counter() - self.start))
            return model

    def fit() -> Predict:
        settings = {"objective": "binary:logistic", "tree_method": "hist", "max_depth": 10, "max_bin": 255, "eta": 1}
        matrix = xgboost_dask.DaskQuantileDMatrix(client, X, y, max_bin=255)
        loopback = collective.Config(tracker_host_ip="127.0.0.1")
        booster = xgboost_dask.train(client, settings, matrix, 1, coll_cfg=loopback, callbacks=[Clock()])["booster"]
        rounds.append(float(booster.attr("seconds")))
        return lambda rows: booster.inplace_predict(rows) > 0.5

    print_head("fit", "median", "runs", "hold-out accuracy")
    with cluster_of() as client:
        X, y = in_memory(client, options.partitions, options.rows // options.partitions)
        report("xgboost.dask, one round", fit, options.repeats)
    print(f"Of which, after binning: {', '.join(map(shown, rounds))}.")


def larger(options: argparse.Namespace) -> None:
    """Parquet files that are larger than the memory of both workers."""
    with tempfile.TemporaryDirectory() as folder, cluster_of(memory_limit=options.memory_limit) as client:
        paths = write_parts(folder, options.partitions, options.rows // options.partitions)
        size, workers = sum(Path(path).stat().st_size for path in paths), set(client.nthreads())
        print_head("fit", "median", "runs", "hold-out accuracy")
        report(f"{size / MB:,.0f} MB on 2 workers of {options.memory_limit}", lambda: fit_parquet(paths).predict, 1)
        peaks = ", ".join(f"{peak / MB:.0f}" for peak in client.run(status_bytes, "VmHWM").values())
        print(f"The workers' peaks: {peaks} MB. Restarted: {len(workers - set(client.nthreads()))}.")


def _peak_of_a_client(address: str, paths: list[str]) -> int:
    with Client(address):
        fasttree.dask.DaskDecisionTreeClassifier()  # loads the modules
        return peak_bytes(lambda: fit_parquet(paths))


def client_memory(options: argparse.Namespace) -> None:
    """How far a fit raises the memory of a fresh client process, which does not hold the scheduler."""
    rows = options.rows // options.partitions
    print_head("rows", "the client's peak above its start")
    with tempfile.TemporaryDirectory() as folder, cluster_of() as client:
        paths = write_parts(folder, options.partitions, rows)
        for n in sorted({1, options.partitions // 3 or 1, options.partitions}):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                peak = pool.submit(_peak_of_a_client, client.scheduler.address, paths[:n]).result()
            print_row(f"{n * rows:,}", f"{peak / MB:.1f} MB")


def _bytes_sent(dask_worker: Any) -> int:
    """Since the last call: what this worker wrote to other workers' sockets."""
    sent = sum(message["compressed"] for message in dask_worker.transfer_outgoing_log)
    dask_worker.transfer_outgoing_log.clear()
    return sent


def traffic(options: argparse.Namespace) -> None:
    """The bytes between four workers for one more level of a tree, against the formula."""
    n_workers, n_bins = 4, N_COLUMNS * 255
    print_head("tree", "level", "formula", "measured")
    with cluster_of(n_workers) as client:
        X, y = in_memory(client, options.partitions, options.rows // options.partitions)

        def sent_to_reach(kind: Any, depth: int) -> int:
            client.run(_bytes_sent)
            kind(max_depth=depth).fit(X, y)
            return sum(client.run(_bytes_sent).values())

        for kind, senders, counted_share in [
            (fasttree.dask.DaskDecisionTreeClassifier, n_workers - 1, 1 / 2),
            (fasttree.dask.DaskDecisionTreeRegressor, options.partitions - 1, 1),
        ]:
            for level in 4, 6, 8:
                formula = senders * counted_share * 2**level * n_bins * (4 + 8 * 2)
                measured = sent_to_reach(kind, level + 1) - sent_to_reach(kind, level)
                print_row(kind.__name__, level, f"{formula / MB:.1f} MB", f"{measured / MB:.1f} MB")


if __name__ == "__main__":
    cases = {  # with their rows and partitions
        "speed": (speed, 10 * MILLION, 10),
        "exact": (exact, 10 * MILLION, 10),
        "xgboost": (xgboost, 10 * MILLION, 10),
        "larger": (larger, 12 * MILLION, 60),
        "client": (client_memory, 10 * MILLION, 10),
        "traffic": (traffic, 2 * MILLION, 8),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--partitions", type=int)
    parser.add_argument("--memory-limit", default="600MB", help="of each worker, for `larger`")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    measure, n_rows, n_partitions = cases[arguments.case]
    arguments.rows, arguments.partitions = arguments.rows or n_rows, arguments.partitions or n_partitions
    print_versions("dask", "distributed", "pandas", "pyarrow", "xgboost-cpu", "xgboost")
    measure(arguments)
