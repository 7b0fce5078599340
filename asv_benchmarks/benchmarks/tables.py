"""Every table by name, split into training and held-out rows.

Real tables are read from the folder that FASTTREE_SHARED names. Without it, their benchmarks are skipped.
"""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

from . import workloads

CACHE = Path(__file__).parents[1] / ".asv" / "tables"
SEEDED = {
    "dense": (workloads.dense, 1_000_000),
    "dense_100k": (workloads.dense, 100_000),
    "dense_5k": (workloads.dense, 5_000),
    "noisy": (workloads.noisy, 100_000),
    "gappy": (workloads.gappy, 100_000),
    "regression": (workloads.regression, 500_000),
    "regression_100k": (workloads.regression, 100_000),
    "discrete": (workloads.discrete, 100_000),
    "wide": (workloads.wide, 10_000),
    "sparse": (workloads.sparse, 20_000),
}
# The suite, by whether a table had a part in choosing AutoBoosting's settings.
TUNED_ON = ["bank", "grid", "satellite", "wine", "concrete", "juice", "hotel", "crashes"]
NOT_TUNED_ON = ["card_default", "telescope", "bike", "insurance", "attrition", "lectures", "caravan"]
SUITE = NOT_TUNED_ON + TUNED_ON
SUITE_QUANTITIES = ["bike", "insurance", "lectures", "wine", "concrete", "hotel"]
LARGE = ["letter", "covertype_100k", "dense"]
# The public tables of classes that have 200 to 5,000 rows, by whether they had a part in choosing AutoTree's settings.
SMALL_TUNED_ON = [
    *("anneal", "autos", "breast_cancer", "car", "credit_g", "diabetes", "glass", "heart_c", "soybean", "titanic3")
]
SMALL_NOT_TUNED_ON = [
    *("audiology", "colic", "credit_a", "hypothyroid", "ionosphere", "kr_vs_kp", "segment", "sick", "titanic", "vote")
]
SMALL = SMALL_NOT_TUNED_ON + SMALL_TUNED_ON


class Split(NamedTuple):
    """Classes are the integers 0, 1, ..., a quantity is a float, and text is a pandas category."""

    X: Any
    y: Any
    X_test: Any
    y_test: Any

    @property
    def task(self) -> str:
        """The end of an estimator's name."""
        return "Regressor" if self.y.dtype.kind == "f" else "Classifier"


def splits(name: str) -> list[Split]:
    """Return a seeded table with fresh rows, or a real one with a quarter held out: three times, if it is small."""
    if name in SEEDED:
        workload, n_rows = SEEDED[name]
        generate = joblib.Memory(CACHE, verbose=0).cache(workload)
        n_held_out = 100_000 if workload is workloads.dense else min(n_rows, 100_000)
        return [Split(*generate(n_rows, seed=0), *generate(n_held_out, seed=1))]
    X, y = _real(name)
    quarter = np.random.default_rng(0).permutation(len(y)) % 4
    held_out = [quarter == k for k in range(3 if len(y) < 2500 else 1)]
    return [
        Split(X[~held].reset_index(drop=True), y[~held], X[held].reset_index(drop=True), y[held]) for held in held_out
    ]


def arrays(name: str) -> Split:
    """Return the first split of a table of numbers, as the float32 arrays that every library takes as they are."""
    X, y, X_test, y_test = splits(name)[0]
    if isinstance(X, pd.DataFrame):
        X, X_test = (np.ascontiguousarray(frame, dtype=np.float32) for frame in (X, X_test))
    return Split(X, y, X_test, y_test)


def _real(name: str) -> tuple[pd.DataFrame, Any]:
    folder = Path(os.environ.get("FASTTREE_SHARED", Path(__file__).parents[3] / "shared")) / "data"
    if name in SUITE:
        folder /= "suite"
    if not folder.exists():
        raise NotImplementedError(f"{folder} is absent")
    about = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))[name]
    if name in SUITE:
        X = pd.read_parquet(folder / f"{name}.parquet")
    else:
        text = dict.fromkeys(about["nominal"], str)
        X = pd.read_csv(folder / about["file"], dtype=text, keep_default_na=False, na_values=[""])
        X = X.drop(columns=about["ignore"])
    y = X.pop(about["target"])
    X = X.astype({column: "category" for column in X if not pd.api.types.is_numeric_dtype(X[column])})
    if about["task"] == "classification":
        return X, np.unique(y.to_numpy(dtype=object), return_inverse=True)[1]
    return X, y.to_numpy(float)
