"""Peak memory, growth with the number of rows, and a forest's bytes a node. Linux only.

python -m asv_benchmarks.memory
"""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import fasttree
from asv_benchmarks.benchmarks.memory import peak_bytes, resident_bytes
from asv_benchmarks.benchmarks.workloads import dense, gappy
from asv_benchmarks.peers import count_nodes
from asv_benchmarks.timing import best_seconds, print_head, print_row, print_versions, shown


def _megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def fit_tree(n_rows: int, max_bins: int | None, mapped: bool = False) -> tuple[float, int, int]:
    """The time, the peak above the input, and the input's size."""
    X, y = dense(n_rows)
    model = fasttree.DecisionTreeClassifier(max_depth=10, max_bins=max_bins, n_jobs=2)
    model.fit(X[:1000], y[:1000])  # loads the modules
    with tempfile.TemporaryDirectory() as folder:
        if mapped:
            np.save(Path(folder, "X.npy"), X)
            X = np.load(Path(folder, "X.npy"), mmap_mode="r")
            X.sum()  # so that the file's own pages count as input
        peak = peak_bytes(lambda: model.fit(X, y))
        return best_seconds(lambda: model.fit(X, y), 3 + n_rows / 1e6), peak, X.nbytes


def fit_once(table: str, model: Any) -> tuple[float, int, int]:
    if table == "sparse":
        rng = np.random.default_rng(0)
        X = scipy.sparse.random(20_000, 100_000, 0.001, "csr", np.float32, rng)
        y, size = X @ rng.standard_normal(100_000) > 0, X.data.nbytes + X.indices.nbytes
    else:
        X, y = dense() if table == "dense" else gappy()
        size = X.nbytes
    model.set_params(n_jobs=2).fit(X[:1000], y[:1000])  # loads the modules
    start = time.perf_counter()
    peak = peak_bytes(lambda: model.fit(X, y))
    return time.perf_counter() - start, peak, size


def forest_bytes_a_node() -> tuple[float, float]:
    """On disk; and in memory, once it has predicted."""
    X, y = dense(100_000)
    fasttree.RandomForestClassifier(2).fit(X[:1000], y[:1000]).predict(X[:1000])
    before = resident_bytes()
    forest = fasttree.RandomForestClassifier(50, random_state=0, n_jobs=2).fit(X, y)
    forest.predict(X[:1000])
    held = resident_bytes() - before
    with tempfile.TemporaryDirectory() as folder:
        forest.save(Path(folder, "forest"))
        return Path(folder, "forest").stat().st_size / count_nodes(forest), held / count_nodes(forest)


def apart(function: Any, *arguments: Any) -> Any:
    """In a fresh process, whose heap has no past."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    tree = fasttree.DecisionTreeClassifier
    print_versions()
    print_head("fit", "time", "peak above the input", "times X")
    for title, *call in (
        ("exact, `dense`, depth 10", fit_tree, 10**6, None),
        ("the same, ten million rows", fit_tree, 10**7, None),
        ("`max_bins=255`", fit_tree, 10**6, 255),
        ("the same, memory-mapped", fit_tree, 10**6, 255, True),
        ("the same, ten million rows in memory", fit_tree, 10**7, 255),
        ("boosting, `dense`", fit_once, "dense", fasttree.HistGradientBoostingClassifier(early_stopping=False)),
        ("lookahead, `dense`, 16 leaves", fit_once, "dense", tree(splitter="lookahead", max_leaf_nodes=16)),
        ("ID3, `dense` with a tenth of its cells missing", fit_once, "gappy", fasttree.ID3Classifier()),
        ("C4.5, the same", fit_once, "gappy", fasttree.C45Classifier()),
        ("sparse, 20,000 by 100,000 at 0.1%, no limit", fit_once, "sparse", tree()),
    ):
        seconds, peak, size = apart(*call)
        print_row(title, shown(seconds), _megabytes(peak), f"{peak / size:.2f}")
    print("\nA forest takes {:.1f} bytes a node on disk, and {:.1f} in memory.".format(*apart(forest_bytes_a_node)))


if __name__ == "__main__":
    main()
