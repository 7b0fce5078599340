"""Other libraries behind scikit-learn's interface. Making one that is not installed raises ImportError."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

THREADS = 2  # for both sides
WEKA = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))


class XGBoostTree:
    """One exact tree of depth 10, on squared error."""

    def __init__(self) -> None:
        import xgboost

        self.library = xgboost

    def fit(self, X: Any, y: Any) -> Self:
        parameters = {"tree_method": "exact", "max_depth": 10, "eta": 1, "nthread": THREADS}
        self.booster = self.library.train(parameters, self.library.DMatrix(X, y, nthread=THREADS), 1)
        self.n_nodes = self.booster.get_dump()[0].count("\n")
        return self

    def score(self, X: Any, y: Any) -> float:
        return float(np.mean((self.booster.inplace_predict(X) > 0.5) == y))


class LightGBMTree:
    """One binned tree of depth 10, on squared error."""

    def __init__(self) -> None:
        import lightgbm

        self.library = lightgbm

    def fit(self, X: Any, y: Any) -> Self:
        parameters = {"objective": "l2", "num_leaves": 1024, "max_depth": 10, "min_data_in_leaf": 1}
        parameters |= {"learning_rate": 1, "num_threads": THREADS, "verbose": -1}
        self.booster = self.library.train(parameters, self.library.Dataset(X, y), 1)
        return self

    @property
    def n_nodes(self) -> int:
        return 2 * self.booster.dump_model()["tree_info"][0]["num_leaves"] - 1

    def score(self, X: Any, y: Any) -> float:
        return float(np.mean((self.booster.predict(X) > 0.5) == y))


def onedal_forest() -> Any:
    from sklearnex.ensemble import RandomForestClassifier

    return RandomForestClassifier(50, n_jobs=THREADS, random_state=0)


def j48(train: tuple[pd.DataFrame, pd.Series], test: tuple[pd.DataFrame, pd.Series]) -> tuple[float, int, float]:
    """The build time that Weka reports, the tree's nodes, and its accuracy on `test`."""
    if not (WEKA.exists() and shutil.which("java")):
        raise ImportError("Weka is not installed")
    frames = [X.assign(target=y.astype(str)) for X, y in (train, test)]
    header = ["@relation table"]
    for name, column in pd.concat(frames).items():
        levels = None if column.dtype.kind in "if" else ",".join(map(repr, sorted(column.dropna().unique())))
        header.append(f"@attribute {name!r} {'numeric' if levels is None else '{' + levels + '}'}")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("train.arff", "test.arff")]
        for path, frame in zip(paths, frames, strict=True):
            path.write_text("\n".join([*header, "@data", frame.to_csv(header=False, index=False, na_rep="?")]))
        command = ["java", "-cp", WEKA, "weka.classifiers.trees.J48", "-t", paths[0], "-T", paths[1]]
        reports = [subprocess.run(command, capture_output=True, text=True, check=True).stdout for _ in range(3)]

    def figure(pattern: str, report: str) -> float:
        return float(re.findall(pattern, report)[-1])

    seconds = min(figure(r"build model: ([\d.]+)", report) for report in reports)
    accuracy = figure(r"\nCorrectly Classified Instances\s+\d+\s+([\d.]+)", reports[0]) / 100
    return seconds, int(figure(r"Size of the tree :\s+(\d+)", reports[0])), accuracy


def count_nodes(model: Any) -> int:
    if hasattr(model, "n_nodes"):
        return model.n_nodes
    return sum(member.tree_.node_count for member in getattr(model, "estimators_", [model]))
