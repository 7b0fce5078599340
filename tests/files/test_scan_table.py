"""A scan has the rows, types, warnings and refusals of `read_table`."""

import gc
import gzip
import warnings

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from fasttree import read_table, scan_table
from fasttree.data import scan as scan_module
from fasttree.files import delimited, scanning


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(scan_module, "_MOST_ROWS_A_BATCH", 25)
    monkeypatch.setattr(scanning, "_STORED_ROWS", 10)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 300)


def outcome(read):
    """The table's types and rows, and the warnings; or the refusal."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            table = read()
        except ValueError as error:
            return str(error)
    return table.schema, table.to_pylist(), [str(warning.message) for warning in caught]


def assert_alike(path, **options):
    expected = outcome(lambda: read_table(path, **options))
    assert outcome(lambda: scan_table(path, **options).collect()) == expected
    return expected


def lines(form, n=120):
    return "".join(form.format(k=k, day=k % 12 + 1, few=k % 3) + "\n" for k in range(n))


SUBTOTALS = "".join(f"a,{k + 3}\nb,{2 * k + 5}\nc,{k * k + 1}\nall,{k * k + 3 * k + 9}\n" for k in range(30))


@pytest.mark.parametrize(
    ("text", "options", "is_refused"),
    [
        ("a,b\n" + lines("{k},{few}") + "0.5,NA\n", {}, False),  # a fraction, and a gap
        ("a,b\n" + lines("{k},") + "7,word\n", {}, False),
        ("a,b\n" + lines("{k},x") + "007,x\n", {}, False),  # it makes codes of all
        ("a,b\n" + lines("{k},x") + "unknown,x\n", {}, True),
        ("a,b\n" + lines("{k},x") + "unknown,x\n", {"missing": "unknown"}, False),
        ("a,b\n" + lines("{k},{few}"), {"categorical": "a"}, False),
        ("a,b\n" + lines("{day}/03/2024,x") + "25/03/2024,x\n", {}, False),  # the last row proves the order
        ("a,b\n" + lines("{day}/03/2024,x"), {}, True),
        ("a,b\n" + lines("{day}/03/2024,25/{day}/2024"), {}, False),  # a later column does
        ("a;b\n" + lines("1,{k:03};{k} kg") + "2,5;3 kg\n", {}, False),
        ("a,b\n" + lines("{k},yes") + "1,No\n2,YES\n3,no\n4,no\n", {}, False),
        ("name,amount\n" + lines("n{few},{k}") + "Total,7140\n", {}, False),
        ("name,amount\n" + SUBTOTALS, {}, True),
        ("name,amount\n" + SUBTOTALS, {"skip_lines": []}, False),
        ("a,b\n" + lines("{k},x") + "a,b\n" + lines("{k},x"), {}, True),
        ("a,b,\n" + lines("{k},x,"), {}, False),
        ("a,b\n" + lines("{k},x") + "1,2,3\n4,x\n", {}, True),
        ("a,b\n", {}, False),
    ],
    ids=lambda given: "text" if isinstance(given, str) else None,
)
def test_a_text_file(text, options, is_refused, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text(text)
    assert isinstance(assert_alike(path, **options), str) == is_refused


def test_parts_of_parquet_with_folders_as_columns_and_types_that_differ(tmp_path):
    for year, amounts in (2023, list(range(60))), (2024, [k / 2 for k in range(60)]):
        (tmp_path / f"year={year}").mkdir()
        pq.write_table(pa.table({"amount": amounts, "code": range(60)}), tmp_path / f"year={year}" / "0.parquet")
    schema, *_ = assert_alike(tmp_path, categorical="code")
    assert schema.types == [pa.float64(), pa.string(), pa.int64()]


def test_an_unpacked_copy_lives_as_long_as_a_scan_of_it(tmp_path):
    table, path = pa.table({"a": range(90), "b": ["x"] * 90}), tmp_path / "rows.parquet"
    pq.write_table(table, path)
    path.write_bytes(gzip.compress(path.read_bytes()))
    scan = scan_table(path).select("a")
    gc.collect()
    assert [batch.num_rows for batch in scan.batches()] == [25, 25, 25, 15]
    assert scan["a"].equals(table["a"])


def test_a_format_that_is_held_whole(tmp_path):
    pyarrow.feather.write_feather(pa.table({"a": range(90)}), tmp_path / "rows.arrow")
    assert len(assert_alike(tmp_path / "rows.arrow")[1]) == 90
