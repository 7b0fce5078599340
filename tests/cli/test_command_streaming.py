"""`fasttree train` says of a file that it scans what it says of one that it holds."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import write_loans

from fasttree import read_table
from fasttree.cli import console, streaming, training_table
from fasttree.data import scan


@pytest.fixture
def loans(cli, tmp_path):
    """Every column that is used has fewer values than bins. Some rows have no target, and some no weight."""
    write_loans(tmp_path / "loans.csv", 400, noise=0.2)
    write_loans(tmp_path / "new.csv", 80, seed=1)
    table = read_table("loans.csv")
    risks = [None if row % 50 == 0 else risk for row, risk in enumerate(table["risk"].to_pylist())]
    table = table.set_column(7, "risk", pa.array(risks)).append_column("w", pa.array([row % 4 for row in range(400)]))
    table = table.append_column("key", pa.array([f"k{row}" for row in range(400)]))
    pq.write_table(table, "loans.parquet", row_group_size=90)
    return cli


def scan_everything(monkeypatch, rows_a_batch):
    """Returns a list that gets an entry for each fit on a scan."""
    fits, prepared_copy = [], streaming.prepared_copy
    monkeypatch.setattr(streaming, "LARGE_CELLS", 0)
    monkeypatch.setattr(streaming, "LARGE_TEXT_BYTES", 0)
    monkeypatch.setattr(scan, "_MOST_ROWS_A_BATCH", rows_a_batch)
    monkeypatch.setattr(streaming, "prepared_copy", lambda *a, **k: fits.append(1) or prepared_copy(*a, **k))
    return fits


@pytest.mark.parametrize(
    ("command", "n_fits"),
    [
        ("loans.csv --target risk --ignore loss --algorithm boosting --trees 5 --folds 2 --repeats 1", 3),
        ("loans.csv --target risk --ignore loss --max-bins 255 --test new.csv", 1),
        ("loans.csv --target loss --algorithm boosting --trees 5 --validation new.csv --no-score", 1),
        ("loans.parquet --target risk --ignore loss --weight w --group client --max-bins 255 --holdout 0.3", 2),
        ("loans.parquet --target income --ignore loss --algorithm boosting --trees 5 --split-by-time date", 2),
        ("loans.parquet --target w --task classification --ignore loss --max-bins 255 --holdout 0.3", 2),
        ("loans.parquet --target risk --max-bins 255 --derived-features pairs --holdout 0.3", 0),
        ("loans.parquet --target risk --algorithm cart --holdout 0.3", 0),
    ],
)
def test_the_report_is_that_of_the_table_in_memory(command, n_fits, loans, monkeypatch):
    expected = loans.json(f"train {command}")
    fits = scan_everything(monkeypatch, 130)
    found = loans.json(f"train {command}")
    assert len(fits) == n_fits
    for report in found, expected:
        (report["score"] or {}).pop("one_split", None)  # that of a scan is fitted on a sample
    assert found == expected


def test_the_default_tree_counts_all_rows_and_the_bar_moves(loans, monkeypatch):
    counts = []
    monkeypatch.setattr(console.Console, "count_cells", lambda _, n_cells: counts.append(n_cells))
    scan_everything(monkeypatch, 100)
    report = loans.json("train loans.parquet --target risk --holdout 0.2 --report page.html")
    assert (report["rows"], report["dropped_rows"], report["model"]["rows_set_aside"]) == (392, 8, 0)
    assert report["score"]["accuracy"] > 0.7
    assert len(counts) > 20


def test_text_that_never_repeats_is_judged_by_a_sample(loans, monkeypatch):
    from fasttree import scan_table

    scan_everything(monkeypatch, 100)
    table = scan_table("loans.parquet")
    assert [len(training_table._to_judge(table, name)) for name in ("key", "client")] == [100, 400]
