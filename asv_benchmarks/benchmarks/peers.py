"""Makes the estimators of every library. One that is not installed skips its benchmarks."""

import shutil
import subprocess
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import fasttree

from .measuring import THREADS
from .tables import Split

# asv forks each benchmark from a process that has imported this module, so no import is repeated or timed.
for _name in fasttree.__all__:
    getattr(fasttree, _name)
for _module in ("catboost", "lightgbm", "xgboost", "sklearn.ensemble"):
    with suppress(ImportError):
        import_module(_module)


def find(module: str, name: str) -> Any:
    """Return a class or function, or skip the benchmark if its library, or this version of it, lacks it."""
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise NotImplementedError(error) from None


def ours(name: str, **options: Any) -> Any:
    return find("fasttree", name)(**{"n_jobs": THREADS, "random_state": 0, **options})


def lightgbm(task: str, **options: Any) -> Any:
    return find("lightgbm", f"LGBM{task}")(n_jobs=THREADS, verbose=-1, **options)


def xgboost(task: str, **options: Any) -> Any:
    return find("xgboost", f"XGB{task}")(n_jobs=THREADS, **options)


def catboost(task: str, **options: Any) -> Any:
    return find("catboost", f"CatBoost{task}")(thread_count=THREADS, verbose=0, allow_writing_files=False, **options)


def for_catboost(split: Split) -> tuple[Split, list[str]]:
    """Return the split with a missing level as a string, which CatBoost demands, and the columns of levels."""
    if not isinstance(split.X, pd.DataFrame):
        return split, []
    columns = list(split.X.select_dtypes("category"))

    def filled(X: pd.DataFrame) -> pd.DataFrame:
        return X.assign(**{name: X[name].astype(object).fillna("(missing)").astype("category") for name in columns})

    return split._replace(X=filled(split.X), X_test=filled(split.X_test)), columns


def rpart(split: Split) -> tuple[Any, int]:
    """Return the held-out probabilities or quantities of R's rpart at its defaults, and the leaves of its tree."""
    if not shutil.which("Rscript"):
        raise NotImplementedError("R is not installed")
    classifies = split.task == "Classifier"
    table = pd.concat([split.X, split.X_test])
    table = table.astype(dict.fromkeys(table.select_dtypes(bool), int))
    kinds = "".join("c" if dtype == "category" else "n" for dtype in table.dtypes) + ("c" if classifies else "n")
    table = table.set_axis(range(table.shape[1]), axis=1).assign(target=np.concatenate([split.y, split.y_test]))
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        table.to_csv(path, index=False)
        command = ["Rscript", Path(__file__).with_name("rpart.R"), path, kinds, str(len(split.y))]
        lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return np.loadtxt(lines[1:]), int(lines[0])
