"""Derived columns on the command line."""

import numpy as np
import pandas as pd

import fasttree


def test_a_model_with_derived_columns_takes_the_files_own(cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.lognormal(size=(300, 2)), columns=["debt", "income"])
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, 300), "D")
    risky = np.where((table["debt"] / table["income"] > 0.5) & (table["day"].dt.day_of_week < 5), "yes", "no")
    table.assign(risky=risky).to_csv("loans.csv", index=False)
    table.to_csv("new.csv", index=False)
    cli.ok("train loans.csv --target risky --derived-features calendar,pairs --folds 2 --repeats 1 --model m.ftree")
    assert fasttree.load("m.ftree").get_n_leaves() == 3
    rows = cli.rows("predict m.ftree new.csv --explain")
    assert [row["prediction"] for row in rows] == risky.tolist()
    assert any("weekday(day)" in row["explanation"] for row in rows)
