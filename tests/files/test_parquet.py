"""Parquet as other programs write it."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fasttree import DecisionTreeClassifier, read_table
from fasttree.cli import main


def written(folder, *parts):
    for number, part in enumerate(parts):
        pq.write_table(pa.table(part), folder / f"part-{number}.parquet")
    return folder


def test_parts_are_read_in_their_numeric_order(tmp_path):
    written(tmp_path, *({"a": [number]} for number in range(12)))
    assert read_table(tmp_path).to_pydict() == read_table(tmp_path / "part*").to_pydict() == {"a": list(range(12))}
    assert read_table(tmp_path, categorical="a")["a"].to_pylist() == list(map(str, range(12)))


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"a": [5]}, r"part-1\.parquet lacks the column 'b'"),
        ({"a": [5], "b": ["y"], "c": [1]}, r"part-0\.parquet lacks the column 'c'"),
        ({"a": [5], "b": [1.5]}, r"column 'b' is double in .*part-1\.parquet, not string"),
        ({"a": ["five"], "b": ["y"]}, r"column 'a' is string in .*part-1\.parquet, not int64"),
    ],
)
def test_a_part_that_does_not_fit_is_named(second, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read_table(written(tmp_path, {"a": [1], "b": ["x"]}, second))


def test_parts_of_different_types(tmp_path, capsys):
    def levels(start):
        return pa.DictionaryArray.from_arrays(np.arange(100, dtype=np.int8), [f"c{start + k}" for k in range(100)])

    first = {"c": levels(0), "note": [np.nan] * 100, "x": [1] * 100, "k": pa.nulls(100)}
    second = {"c": levels(100), "note": ["late"] * 100, "x": [2.5] * 100, "k": levels(0)}
    table = read_table(written(tmp_path, first, second))
    assert table.to_pydict() == {
        "c": [f"c{k}" for k in range(200)],
        "note": [None] * 100 + ["late"] * 100,
        "x": [1] * 100 + [2.5] * 100,
        "k": [None] * 100 + [f"c{k}" for k in range(100)],
    }
    DecisionTreeClassifier().fit(table.select(["x", "note"]), [0] * 100 + [1] * 100).save(tmp_path / "m")
    out = str(tmp_path / "out.pq")
    assert not main(["predict", str(tmp_path / "m"), str(tmp_path), "--keep", "c,k", "-o", out])
    assert pq.read_table(out).select(["c", "k"]).to_pydict() == table.select(["c", "k"]).to_pydict()


def test_only_a_named_index_is_a_column(tmp_path, capsys):
    frame, path = pd.DataFrame({"x": [1, 1, 1, 1], "y": list("aabb")}).iloc[[2, 0, 3, 1]], tmp_path / "t.parquet"
    frame.rename_axis("id").to_parquet(path)
    assert read_table(path).column_names == ["x", "y", "id"]
    frame.to_parquet(path)
    assert read_table(path).column_names == ["x", "y"]
    DecisionTreeClassifier().fit(pa.table({"__index_level_0__": frame.index}), frame["y"]).save(tmp_path / "m")
    assert not main(["predict", str(tmp_path / "m"), str(path)])
    assert capsys.readouterr().out.split()[1:] == list("baba")


@pytest.mark.parametrize("pattern", ["", "*", "*/*/*/*.parquet", "**/*.parquet", "year=*/city=*"])
def test_hive_folders_give_columns(pattern, tmp_path):
    columns = {
        "x": [1, 2, 3],
        "year": [999, 2024, 2024],
        "city": ["São Paulo/SP", "007", None],
        "day": [date(2024, 1, k) for k in (1, 2, 3)],
    }
    root = tmp_path / "run=1"
    pq.write_to_dataset(pa.table(columns), root, partition_cols=["year", "city", "day"])
    assert read_table(root / pattern).to_pydict() == columns


@pytest.mark.parametrize("pattern", ["", "**/*.parquet"])
def test_the_parts_of_a_folder_are_at_any_depth_and_not_hidden(pattern, tmp_path):
    for number, folder in enumerate(["", "k=1", "k=2/more", "_temporary", ".trash"]):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        written(tmp_path / folder, {"a": [number]})
    pq.write_table(pa.table({"a": [9]}), tmp_path / "_partial.parquet")
    (tmp_path / "README").write_text("About these files")
    assert read_table(tmp_path / pattern).sort_by("a").to_pydict() == {"a": [0, 1, 2], "k": [None, 1, 2]}


@pytest.mark.parametrize("pattern", ["", "k=1", "*/*.parquet"])
def test_a_table_with_a_log_is_refused(pattern, tmp_path):
    for folder in "_delta_log", "k=1":
        (tmp_path / folder).mkdir()
    written(tmp_path / "k=1", {"a": [1]})
    with pytest.raises(ValueError, match="Delta Lake's format"):
        read_table(tmp_path / pattern)


@pytest.mark.parametrize("writer", ["write_ipc", "write_ipc_stream"])
def test_arrow_files_are_read(writer, tmp_path):
    pl = pytest.importorskip("polars")
    columns = {"x": [1.5, None] * 10, "word": ["a", "b"] * 10, "y": ["p", "q"] * 10}
    getattr(pl.DataFrame(columns, schema_overrides={"y": pl.Categorical}), writer)(tmp_path / "t")
    if int(pa.__version__.partition(".")[0]) < 18:
        with pytest.raises(ValueError, match="Upgrade pyarrow"):
            read_table(tmp_path / "t")
        return
    assert read_table(tmp_path / "t").to_pydict() == columns
    assert not main(["train", str(tmp_path / "t"), "--target", "y", "--no-score"])


def test_a_column_in_both_the_folders_and_the_files(tmp_path):
    (tmp_path / "code=07").mkdir()
    written(tmp_path / "code=07", {"code": [7], "x": [1]})
    assert read_table(tmp_path).to_pydict() == {"code": [7], "x": [1]}


def test_int96_reaches_the_year_9999(tmp_path):
    columns = {"until": [datetime(9999, 12, 31), datetime(1500, 1, 1)]}
    pq.write_table(pa.table(columns), tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_table(tmp_path).to_pydict() == columns


def test_the_types_that_duckdb_writes(tmp_path):
    duckdb, path, key = pytest.importorskip("duckdb"), tmp_path / "t.parquet", "c5c0f446-d0c5-41b0-a1f0-718fe943621e"
    duckdb.sql(f"copy (from (values (interval '2 days 30 hours', uuid '{key}'), (null, null)) t(wait, id)) to '{path}'")
    assert read_table(path).to_pydict() == {"wait": [timedelta(hours=78), None], "id": [key, None]}
    duckdb.sql(f"copy (select interval 1 month as term) to '{path}'")
    with pytest.raises(ValueError, match="Column 'term' holds intervals of months"):
        read_table(path)


def test_128_bit_integers_are_read_exactly(tmp_path):
    pl = pytest.importorskip("polars")
    signed, unsigned = [1, -2, None, 2**127 - 1, -(2**127)], [0, 2**64, 2**127, None, 2**128 - 1]
    columns = {"i": pl.Series(signed, dtype=pl.Int128), "b": list("vwxyz"), "u": pl.Series(unsigned, dtype=pl.UInt128)}
    pl.DataFrame(columns).write_parquet(tmp_path / "t.parquet", row_group_size=2)
    assert read_table(tmp_path).to_pydict() == {"i": signed, "b": list("vwxyz"), "u": unsigned}


def test_training_on_string_views(tmp_path, capsys):
    try:
        written(
            tmp_path,
            {"v": pa.array(list("ab") * 10, pa.string_view()), "y": pa.array(list("pq") * 10, pa.string_view())},
        )
    except pa.ArrowNotImplementedError:
        pytest.skip("this pyarrow cannot write string views")
    assert not main(["train", str(tmp_path), "--target", "y"])
    assert "2 leaves" in capsys.readouterr().out


def test_a_column_that_cannot_be_read_can_be_ignored(tmp_path, capsys):
    pl = pytest.importorskip("polars")
    columns = {"big": pl.Series(range(20), dtype=pl.Int128), "list": [[1]] * 20, "x": [0, 1] * 10, "y": ["p", "q"] * 10}
    pl.DataFrame(columns).write_parquet(tmp_path / "t.parquet")
    assert not main(["train", str(tmp_path), "--target", "y", "--ignore", "big,list", "--no-score"])
    printed = capsys.readouterr()
    assert ("2 leaves" in printed.out, printed.err) == (True, "")


def test_a_model_learns_from_128_bit_integers(tmp_path, capsys):
    pl = pytest.importorskip("polars")
    data, model = str(tmp_path / "t.parquet"), str(tmp_path / "m")
    pl.DataFrame({"big": pl.Series([-5, 7] * 10, dtype=pl.Int128), "y": ["p", "q"] * 10}).write_parquet(data)
    assert not main(["train", data, "--target", "y", "--no-score", "--model", model])
    capsys.readouterr()
    assert not main(["predict", model, data, "--keep", "big"])
    assert capsys.readouterr().out.splitlines()[:3] == ["big,prediction", "-5,p", "7,q"]
