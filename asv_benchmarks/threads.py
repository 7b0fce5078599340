"""How much of a fit only one thread can do, and how soon Ctrl-C stops it.

python -m asv_benchmarks.threads
"""

import signal
import threading
import time
from typing import Any
from unittest.mock import patch

import fasttree
from asv_benchmarks.benchmarks.workloads import dense, discrete
from asv_benchmarks.timing import best_seconds, print_head, print_row, print_versions, shown
from fasttree.kernels.base.team import Team

MANY = 16


def serial_seconds(model: Any, X: Any, y: Any) -> float:
    """With work divided as for 16 cores. With fewer, waiting threads take some of this time too."""
    team = Team(MANY)
    with patch("fasttree.model.threads.Team", lambda size: team):
        start = time.perf_counter()
        model.fit(X, y)
        return time.perf_counter() - start - team.shared_seconds


def seconds_to_stop(model: Any, X: Any, y: Any, after: float) -> float:
    timer = threading.Timer(after, signal.raise_signal, [signal.SIGINT])
    start = time.perf_counter()
    timer.start()
    try:
        model.fit(X, y)
        timer.join()
        raise RuntimeError("the fit ended before Ctrl-C")
    except KeyboardInterrupt:
        return time.perf_counter() - start - after


def main() -> None:
    print_versions()
    print_head("fit", "one thread", "two threads", "serial", "serial share")
    tree = fasttree.DecisionTreeClassifier
    for title, model, (X, y) in (
        ("tree, `dense`, depth 10", tree(max_depth=10), dense()),
        ("tree, `dense`, no limit", tree(), dense()),
        ("binned tree, `dense`, depth 10", tree(max_depth=10, max_bins=255), dense()),
        ("tree, `discrete`, no limit", tree(), discrete()),
        ("forest, `dense`", fasttree.RandomForestClassifier(50), dense(100_000)),
    ):
        one, two = (best_seconds(lambda: model.set_params(n_jobs=n).fit(X, y), 3) for n in (1, 2))  # noqa: B023
        serial = min(serial_seconds(model, X, y) for _ in range(2))
        print_row(title, shown(one), shown(two), shown(serial), f"{serial / one:.1%}")
    X, y = dense(10_000_000)
    models = tree(), fasttree.C45Classifier(), fasttree.RandomForestClassifier()
    slowest = max(seconds_to_stop(model, X, y, after) for model in models for after in (0.2, 1, 3, 7))
    print(f"\nOn ten million rows, Ctrl-C stopped a tree, C4.5 and a forest within {shown(slowest)}.")


if __name__ == "__main__":
    main()
