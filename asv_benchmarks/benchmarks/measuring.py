"""The clock, the memory gauge, and the base of benchmarks that take several figures from one fit.

asv runs each benchmark in a process of its own, so a `time_` and a `track_` of one model would fit it twice, and some
peers take minutes. A `Measured` class fits once for each set of parameters, and its `track_` methods share the figures.
"""

import ctypes
import gc
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

THREADS = 2  # for every library
Figures = dict[str, float]
Result = TypeVar("Result")


class Measured:
    """A subclass names its `params`, a static `measure` that turns them into figures, and each figure to track.

    `measure` raises NotImplementedError, which is asv's way to skip, where a table or a library is absent.
    """

    measure: Callable[..., Figures]

    def setup_cache(self) -> None:
        """Make asv run these benchmarks in one working folder, which it deletes after the run."""

    def setup(self, *parameters: Any) -> None:
        self.figures = joblib.Memory(Path.cwd(), verbose=0).cache(self.measure)(*parameters)


def tracked(figure: str, unit: str) -> Callable[..., float]:
    """Return a `track_` method that reports one figure, or NaN where that figure does not apply."""

    def track(self: Measured, *parameters: Any) -> float:
        return float(self.figures.get(figure, math.nan))

    track.unit = unit
    return track


def timed(work: Callable[[], Result], budget: float = 0.0) -> tuple[Result, float]:
    """Return the result, and the least time of the first run and of those that start within `budget` seconds."""
    with threadpool_limits(THREADS, "openmp"):  # scikit-learn's boosting has no n_jobs
        best = math.inf
        deadline = time.perf_counter() + budget
        while True:
            start = time.perf_counter()
            result = work()
            end = time.perf_counter()
            best = min(best, end - start)
            if end >= deadline:
                return result, best


def fit_figures(model: Any, X: Any, y: Any) -> Figures:
    """Fit the model, and return the time and, on Linux, how far memory rose as a multiple of the array X."""
    gauged = sys.platform == "linux" and isinstance(X, np.ndarray)
    before = reset_peak() if gauged else 0
    figures = {"seconds": timed(lambda: model.fit(X, y), budget=0.4)[1]}
    if gauged:
        figures["memory"] = (peak_bytes() - before) / X.nbytes
    return figures


def prediction_figures(predict: Callable[[Any], Result], X: Any) -> tuple[Result, Figures]:
    """Return the predictions, and the times for all the rows and for one."""
    predictions, seconds = timed(lambda: predict(X), budget=0.1)
    row = X[:1]
    return predictions, {"predict": seconds, "predict_row": timed(lambda: predict(row), budget=0.02)[1]}


def predictor(model: Any) -> Callable[[Any], Any]:
    """Return the method whose answers `loss` judges."""
    return model.predict_proba if hasattr(model, "predict_proba") else model.predict


def loss(predictions: Any, y: Any) -> float:
    """Return the log loss of probabilities, or the RMSE of quantities."""
    if predictions.ndim == 1:
        return float(np.sqrt(np.mean((predictions - y) ** 2)))
    of_true_class = predictions[np.arange(len(y)), y].astype(float)
    return float(-np.log(np.clip(of_true_class, 1e-15, 1)).mean())


def mean_figures(of_splits: list[Figures]) -> Figures:
    return {name: float(np.mean([figures[name] for figures in of_splits])) for name in of_splits[0]}


def status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def peak_bytes() -> int:
    """Return the peak without the libraries' code, which becomes resident as it is first run."""
    return status_bytes("VmHWM") - status_bytes("RssFile")


def reset_peak() -> int:
    """Start the peak again from the resident bytes, and return them. asv's `peakmem_` counts the set-up too."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # freed memory that is still resident would hide later use
    Path("/proc/self/clear_refs").write_text("5")
    return peak_bytes()
