"""Time `read_table` beside plain `pyarrow.csv.read_csv` on clean CSV files of a million rows.

python -m asv_benchmarks.read_speed [ROWS]
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from asv_benchmarks.timing import best_seconds, print_head, print_row, print_versions, shown
from fasttree import read_table


def tables(n_rows: int) -> dict[str, pa.Table]:
    generator = np.random.default_rng(0)

    def words(n_levels: int) -> pa.Array:
        return pa.array([f"level {k}" for k in range(n_levels)]).take(generator.integers(0, n_levels, n_rows))

    decimals = {f"x{c}": generator.normal(size=n_rows).round(5) for c in range(6)}
    integers = {f"n{c}": generator.integers(0, 1000, n_rows) for c in range(4)}
    mixed = {
        **{name: decimals[name] for name in ("x0", "x1", "x2")},
        "gappy": pa.array(decimals["x3"], mask=generator.random(n_rows) < 0.1),
        "count": integers["n0"],
        "day": np.datetime64("2020-01-01") + generator.integers(0, 1500, n_rows),
        "flag": generator.random(n_rows) < 0.5,
        "city": words(300),
        "kind": words(5),
        "label": words(2),
    }
    return {
        "numbers": pa.table(decimals | integers),
        "mixed": pa.table(mixed),
        "text": pa.table({f"t{c}": words(10 * c + 2) for c in range(10)}),
    }


def main() -> None:
    n_rows = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    print_versions("pyarrow")
    print_head("ten columns of", "`read_csv`", "`read_table`", "times as long")
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables(n_rows).items():
            path = Path(folder, f"{name}.csv")
            csv.write_csv(table, path)
            if not read_table(path).equals(table):
                raise SystemExit(f"read_table did not give back the {name} table")
            plain, ours = (best_seconds(partial(read, path)) for read in (csv.read_csv, read_table))
            print_row(name, shown(plain), shown(ours), f"{ours / plain:.2f}")


if __name__ == "__main__":
    main()
