"""The measurements of docs/dask.md, each on a cluster of worker processes on loopback.

    python benchmarks/dask_speed.py speed|forest|larger|client|traffic

The table is `dense`, a million rows to a seed. `speed` needs the `bench` extra.
"""

import argparse
import logging
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, wait

import fasttree
from fasttree.dask import DaskDecisionTreeClassifier, DaskRandomForestClassifier

sys.path.append(str(Path(__file__).resolve().parents[1] / "asv_benchmarks"))
from workloads import dense

MILLION = 1_000_000
N_COLUMNS = 28
HOLD_OUT_SEED = 999
MB = 1e6


@contextmanager
def cluster_of(n_workers: int = 2, memory_limit: str = "auto") -> Iterator[Client]:
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, memory_limit=memory_limit, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def in_memory(client: Client, n_partitions: int, rows: int = MILLION) -> tuple[da.Array, da.Array]:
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


def write_parts(folder: Path, n_parts: int, rows: int) -> list[str]:
    paths = [str(folder / f"part-{seed:03}.parquet") for seed in range(n_parts)]
    for seed, path in enumerate(paths):
        X, y = dense(rows, seed)
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet(path, use_dictionary=False, compression=None)
    return paths


def fit_parquet(paths: list[str]) -> DaskDecisionTreeClassifier:
    frame = dd.read_parquet(paths)
    return DaskDecisionTreeClassifier(max_depth=10).fit(frame.drop(columns="y"), frame["y"])


def report(name: str, fit: Callable[[], Callable[[Any], Any]], repeats: int) -> None:
    """`fit` returns the function that predicts."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        predict = fit()
        seconds.append(time.perf_counter() - start)
    X, y = dense(200_000, HOLD_OUT_SEED)
    runs = " ".join(f"{run:.2f}" for run in seconds)
    print(f"{name}: median {statistics.median(seconds):.2f} s ({runs}), accuracy {np.mean(predict(X) == y):.2%}")


def xgboost_tree(client: Client, X: da.Array, y: da.Array) -> Callable[[Any], Any]:
    from xgboost import collective
    from xgboost import dask as xgboost_dask

    settings = {"objective": "binary:logistic", "tree_method": "hist", "max_depth": 10, "max_bin": 255, "eta": 1}
    matrix = xgboost_dask.DaskQuantileDMatrix(client, X, y, max_bin=255)
    loopback = collective.Config(tracker_host_ip="127.0.0.1")
    booster = xgboost_dask.train(client, settings, matrix, num_boost_round=1, coll_cfg=loopback)["booster"]
    return lambda rows: booster.inplace_predict(rows) > 0.5


def speed(options: argparse.Namespace) -> None:
    """One tree of depth 10, from a table in memory."""
    with cluster_of() as client:
        X, y = in_memory(client, options.millions * MILLION // options.partition_rows, options.partition_rows)
        report("cluster", lambda: DaskDecisionTreeClassifier(max_depth=10).fit(X, y).predict, options.repeats)
        if not options.alone:
            print("xgboost", __import__("xgboost").__version__)
            report("XGBoost on Dask", lambda: xgboost_tree(client, X, y), options.repeats)
        X, y = dask.compute(X, y)
    tree = fasttree.DecisionTreeClassifier(max_depth=10, max_bins=255, n_jobs=2)
    report("one machine, two threads", lambda: tree.fit(X, y).predict, options.repeats)


def forest(options: argparse.Namespace) -> None:
    """On a million rows: a forest, and a tree of unlimited depth."""
    cases = [
        ("RandomForestClassifier", {"n_estimators": 20, "max_depth": 10, "random_state": 0}),
        ("DecisionTreeClassifier", {}),
    ]
    with cluster_of() as client:
        X, y = in_memory(client, 2, MILLION // 2)
        for kind, (name, settings) in zip((DaskRandomForestClassifier, DaskDecisionTreeClassifier), cases, strict=True):
            report(f"cluster, {name}", lambda model=kind(**settings): model.fit(X, y).predict, options.repeats)
        X, y = dask.compute(X, y)
    for name, settings in cases:
        local = getattr(fasttree, name)(max_bins=255, n_jobs=2, **settings)
        report(f"one machine, {name}", lambda model=local: model.fit(X, y).predict, options.repeats)


def peak_memory() -> float:
    """Of this process, in bytes. Linux only."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return 1024 * float(line.split()[1])


def larger(options: argparse.Namespace) -> None:
    """Parquet files that are larger than the memory of both workers."""
    with tempfile.TemporaryDirectory() as folder, cluster_of(memory_limit=options.memory_limit) as client:
        paths = write_parts(Path(folder), 4 * options.millions, MILLION // 4)
        print(f"{sum(Path(path).stat().st_size for path in paths) / MB:,.0f} MB, 2 workers of {options.memory_limit}")
        workers = set(client.nthreads())
        report("cluster", lambda: fit_parquet(paths).predict, 1)
        peaks = ", ".join(f"{peak / MB:.0f}" for peak in client.run(peak_memory).values())
        print(f"workers' peaks: {peaks} MB; restarted: {len(workers - set(client.nthreads()))}")


def _peak_of_a_client(address: str, paths: list[str]) -> tuple[float, float]:
    with Client(address):
        before = peak_memory()
        fit_parquet(paths)
        return before, peak_memory()


def client_memory(options: argparse.Namespace) -> None:
    """The peak memory of a fresh client process, apart from the scheduler's, by rows."""
    with tempfile.TemporaryDirectory() as folder, cluster_of() as client:
        paths = write_parts(Path(folder), options.millions, MILLION)
        for n in sorted({1, options.millions // 3 or 1, options.millions}):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                before, after = pool.submit(_peak_of_a_client, client.scheduler.address, paths[:n]).result()
            print(f"{n} million rows: {before / MB:.0f} MB before the fit, {after / MB:.0f} MB at its peak")


def _bytes_sent(dask_worker: Any) -> int:
    """Since the last call: what this worker wrote to other workers' sockets."""
    sent = sum(message["compressed"] for message in dask_worker.transfer_outgoing_log)
    dask_worker.transfer_outgoing_log.clear()
    return sent


def traffic(options: argparse.Namespace) -> None:
    """The bytes between workers for one more level, against the formula. Each worker has one partition."""
    n_partitions, n_bins, bin_width = 4, N_COLUMNS * 255, 2
    with dask.config.set({"distributed.scheduler.work-stealing": False}), cluster_of(n_partitions) as client:
        X, y = in_memory(client, n_partitions)

        def sent_to_reach(depth: int) -> int:
            client.run(_bytes_sent)
            DaskDecisionTreeClassifier(max_depth=depth).fit(X, y)
            return sum(client.run(_bytes_sent).values())

        for depth in 5, 7, 9:
            formula = (n_partitions - 1) * 2 ** (depth - 1) * n_bins * (4 + 8 * bin_width)
            measured = sent_to_reach(depth + 1) - sent_to_reach(depth)
            print(f"nodes at depth {depth}: formula {formula / MB:.1f} MB, measured {measured / MB:.1f} MB")


if __name__ == "__main__":
    cases = {"speed": speed, "forest": forest, "larger": larger, "client": client_memory, "traffic": traffic}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--millions", type=int, default=10, help="of rows")
    parser.add_argument("--partition-rows", type=int, default=MILLION, help="for `speed`")
    parser.add_argument("--alone", action="store_true", help="leave XGBoost out of `speed`")
    parser.add_argument("--memory-limit", default="600MB", help="of each worker, for `larger`")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print(", ".join(f"{name} {version(name)}" for name in ("dask", "distributed", "numpy", "pyarrow")))
    cases[arguments.case](arguments)
