"""Ordered columns on the command line."""

from pathlib import Path

import pandas as pd
import pytest

import fasttree


@pytest.mark.parametrize("levels", [["low", "medium", "high"], [3, 1, 2], ["none", 1, 2]])
def test_a_saved_order_is_followed(cli, levels):
    model = fasttree.DecisionTreeClassifier(ordered_features={"size": levels}).fit({"size": levels}, ["a", "b", "c"])
    model.save("sizes.ftree")
    Path("new.csv").write_text("size,id\n" + "".join(f"{level},1\n" for level in levels))
    pd.read_csv("new.csv").to_parquet("new.parquet")
    for file in ("new.csv", "new.parquet"):
        assert [row["prediction"] for row in cli.rows(f"predict sizes.ftree {file}")] == ["a", "b", "c"]
