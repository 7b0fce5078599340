import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from datasets import shared_path

import fasttree


def found(X, y):
    table = fasttree.check_columns(X, y)
    assert table.column_names == ["column", "finding", "advice"]
    return dict(zip(table["column"].to_pylist(), table["finding"].to_pylist(), strict=True))


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table])
def test_each_kind_of_finding(convert):
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.1
    columns = {
        "honest": y + rng.normal(size=600),
        "refund": np.where(y, rng.random(600), np.nan),
        "status": np.where(y ^ (np.arange(600) == 7), "closed", rng.choice(["open", "new"], 600)),
        "band": np.where(y, 0.5, rng.integers(0, 2, 600)) + rng.random(600) / 10,
        "customer_id": rng.permutation(600),
        "remark": [f"spoke with the client for {row % 200} minutes" for row in range(600)],
        "town": [f"t{row // 2}" for row in range(600)],
        "year": [2024] * 600,
        "sometimes": [1.0, np.nan] * 300,
        "blank": [np.nan] * 600,
    }
    assert found(convert(columns), y) == {
        **dict.fromkeys(["refund", "status", "band"], "possible leak"),
        **{"customer_id": "identifier", "remark": "free text", "town": "too many levels"},
        **{"year": "constant", "blank": "empty"},
    }


def test_a_leak_of_a_quantity_is_also_a_warning_of_evaluate():
    X = np.random.default_rng(0).random((300, 3))
    assert found(X, X.sum(axis=1)) == {}
    assert found(X, np.exp(X[:, 1])) == {"feature_1": "possible leak"}
    (warning,) = fasttree.evaluate(fasttree.DecisionTreeRegressor(max_depth=3), X, np.exp(X[:, 1]), cv=2).warnings
    assert warning.startswith("Column 'feature_1': possible leak. Alone it gets an R² of 0.99")


def test_the_lifeboat_gives_the_titanic_away():
    frame = pd.read_csv(shared_path("data", "titanic3.csv")).dropna(subset="survived")
    findings = found(frame.drop(columns="survived"), frame["survived"])
    assert (findings["boat"], findings["name"], "sex" in findings) == ("possible leak", "identifier", False)
