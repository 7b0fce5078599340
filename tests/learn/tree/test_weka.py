"""C4.5 against a live J48, on generated tables. Not in the default run: `pytest -m weka`."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from generate import as_classes, random_table
from j48 import assert_same_tree

from fasttree import C45Classifier

WEKA = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
pytestmark = [
    pytest.mark.weka,
    pytest.mark.skipif(not WEKA.exists(), reason="Weka 3.6 is not installed; set WEKA_JAR"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


def write_arff(path, frame, weights):
    lines = ["@relation generated"]
    for name, column in frame.items():
        kind = "numeric" if column.dtype.kind == "f" else "{" + ",".join(sorted(column.dropna().unique())) + "}"
        lines.append(f"@attribute {name} {kind}")
    rows = frame.to_csv(header=False, index=False, na_rep="?").splitlines()
    path.write_text("\n".join([*lines, "@data", *(f"{row},{{{w}}}" for row, w in zip(rows, weights, strict=True))]))


@pytest.mark.parametrize("seed", range(int(os.environ.get("FASTTREE_EXAMPLES", "60"))))
def test_matches_live_j48(seed, tmp_path):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([40, 300, 1500, 6000]))
    kinds = rng.choice(["continuous", "ties", "binary", "text"], rng.integers(2, 8))
    X, signal = random_table(rng, n, kinds, rng.choice([0, 0.1, 0.4]), rng.choice([0, 0, 15]))
    X = X.round(3)  # J48 differs on purpose where values are within 1e-6 of each other
    y = np.array([f"k{k:02}" for k in as_classes(signal, rng.choice([2, 3, 7, 20]))], dtype=object)
    weights = rng.choice([0.5, 1, 2.25], n) if seed % 3 == 0 else np.ones(n)
    least = int(rng.choice([1, 2, 2, 5, 30]))
    options, parameters = [
        (["-U"], {"pruning": None}),
        ([], {}),
        (["-C", "0.1"], {"confidence": 0.1}),
        (["-S", "-C", "0.4"], {"subtree_raising": False, "confidence": 0.4}),
    ][seed % 4]
    write_arff(tmp_path / "table.arff", X.assign(target=y), weights)
    command = ["java", "-cp", WEKA, "weka.classifiers.trees.J48", "-t", tmp_path / "table.arff", "-no-cv", "-v"]
    printed = subprocess.run([*command, "-M", str(least), *options], capture_output=True, text=True, check=True).stdout
    assert_same_tree(C45Classifier(min_samples_leaf=least, **parameters).fit(X, y, weights), printed)
