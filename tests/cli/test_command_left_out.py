"""`train` leaves a column out only if it says nothing of the target."""

from pathlib import Path

import numpy as np
import pytest

AMOUNTS = np.random.default_rng(0).permutation(900)[:200].tolist()


def write(name, cells, answers):
    rows = (f"{cell},{k % 3},{answer}\n" for k, (cell, answer) in enumerate(zip(cells, answers, strict=True)))
    Path("t.csv").write_text(f"{name},shift,y\n" + "".join(rows), encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "cells", "answers"),
    [
        ("heat_index", AMOUNTS, [v > 400 for v in AMOUNTS]),
        ("heat_index", AMOUNTS, [v / 7 for v in AMOUNTS]),
        ("day", range(200), [k > 80 for k in range(200)]),
        ("dose", [f"~{v}" if v % 2 else v for v in AMOUNTS], [v > 400 for v in AMOUNTS]),
        ("dose", [f"about {v}.5 to {v + 9}" for v in AMOUNTS], [v > 400 for v in AMOUNTS]),
        ("client", [f"c{k // 2}" for k in range(400)], [AMOUNTS[k // 2] % 2 for k in range(400)]),
    ],
)
def test_a_column_that_predicts_the_target_is_not_dropped(cli, name, cells, answers):
    write(name, cells, answers)
    assert f"predicts 'y'. Give --keep {name} to use it" in cli.error("train t.csv --target y --no-score")
    for flag in ("--keep", "--ignore"):
        cli.ok(f"train t.csv --target y --no-score {flag} {name}")


@pytest.mark.parametrize(
    ("cells", "answers"), [(AMOUNTS, [k % 2 for k in range(200)]), (range(200), [0] * 90 + [1] * 110)]
)
def test_an_identifier_is_left_out_even_of_a_sorted_file(cli, cells, answers):
    write("id", cells, answers)
    assert cli.json("train t.csv --target y --no-score")["columns"][0]["role"] == "unused"
