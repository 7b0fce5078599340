"""The examples of docs/dask.md, against the tree of one machine."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from cluster_tools import assert_same_model, coarse_table
from datasets import ROOT

import fasttree

MANUAL = (ROOT / "docs" / "dask.md").read_text(encoding="utf-8")
X, Y = coarse_table(900)
X = X.drop(columns="day")
LABELS = np.array(["low", "middle", "high"], dtype=object)[Y]


@pytest.fixture(autouse=True)
def folder_of_parts(tmp_path, monkeypatch):
    (tmp_path / "parts").mkdir()
    for start in 0, 300, 600:
        X.assign(y=LABELS)[start : start + 300].to_parquet(tmp_path / "parts" / f"{start}.parquet", index=False)
    monkeypatch.chdir(tmp_path)


def test_the_python_example(cluster):
    (code,) = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    names = {}
    try:
        exec(code.replace("tcp://127.0.0.1:8786", cluster.scheduler_address), names)
    finally:
        if "client" in names:
            names["client"].close()
    local = fasttree.DecisionTreeClassifier(max_depth=6, max_bins=255).fit(X, LABELS)
    assert_same_model(fasttree.load("model.ft"), local)
    assert names["accuracy"] == pytest.approx(local.score(X, LABELS))
    assert pd.read_parquet("scored")["predicted"].tolist() == local.predict(X).tolist()


def test_the_command_starts_and_stops_a_cluster():
    (command,) = re.findall(r"^fasttree .*--scheduler local.*", MANUAL, re.MULTILINE)
    ended = subprocess.run([sys.executable, "-m", *shlex.split(command)], capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stderr
    assert "distributed" not in ended.stderr
    assert "900 rows" in ended.stdout
    local = fasttree.DecisionTreeClassifier(max_depth=5, max_bins=255).fit(X, LABELS)
    assert_same_model(fasttree.load("model.ft"), local)
