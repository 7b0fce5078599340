"""What differs between systems: NumPy's default integer, time zones, paths, consoles and open files.

These run everywhere, and ci/windows runs them under Wine.
"""

import datetime
import io
import os
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fasttree
from fasttree.cli import main
from fasttree.files.casting import as_text
from fasttree.learn import bins, holdout, pairs

WINDOWS = sys.platform == "win32"
# An hour before and after Berlin's clocks went forward, and a gap.
MOMENTS = [1_711_843_200, 1_711_850_400, None]


def fitted():
    return fasttree.DecisionTreeClassifier().fit([[0], [1]], ["青绿", "é"])


def test_samples_of_large_tables_stay_evenly_spread():
    """A row's number times the size of the sample is beyond 32 bits."""
    rows = bins.sample_rows(2_000_000_000, 255)
    np.testing.assert_array_equal(rows // 40_000, np.arange(50_000))
    np.testing.assert_array_equal(pairs._sample(np.zeros(200_000, np.intp), 50_000), np.arange(0, 200_000, 4))


def test_a_large_table_holds_out_its_share_of_each_class(monkeypatch):
    held, set_aside = [], holdout.set_aside

    def recorded(*arguments):
        held.extend(set_aside(*arguments))
        return holdout.Fold(*held)

    monkeypatch.setattr(holdout, "set_aside", recorded)
    X, y = np.arange(200_000)[:, None], np.arange(200_000) // 50_000
    fasttree.DecisionTreeClassifier(max_depth=1, pruning="reduced_error", validation_fraction=0.25).fit(X, y)
    assert np.bincount(y[held[1]]).tolist() == [12_500] * 4


@pytest.mark.parametrize(
    ("zone", "unit", "expected"),
    [
        ("UTC", "s", ["2024-03-31 00:00:00Z", "2024-03-31 02:00:00Z"]),
        ("Europe/Berlin", "ms", ["2024-03-31 01:00:00.000+0100", "2024-03-31 04:00:00.000+0200"]),
        ("-03:30", "us", ["2024-03-30 20:30:00.000000-0330", "2024-03-30 22:30:00.000000-0330"]),
    ],
)
def test_times_in_a_zone_as_text(zone, unit, expected):
    values = pa.chunked_array([MOMENTS[:1], MOMENTS[1:]], pa.timestamp("s", zone)).cast(pa.timestamp(unit, zone))
    assert as_text(values).to_pylist() == [*expected, None]
    assert as_text(values.combine_chunks().dictionary_encode()).to_pylist() == [*expected, None]
    assert as_text(values[:0]).to_pylist() == []


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_times_in_a_zone_through_the_command_line(tmp_path, capsys, kind):
    seconds = MOMENTS[0] + 3600 * np.arange(-30, 30, dtype=np.int64)
    labels = np.where(seconds > MOMENTS[0], "after", "before").tolist()
    data, model, out = (str(tmp_path / name) for name in (f"data.{kind}", "model.ft", "out.csv"))
    if kind == "parquet":
        pq.write_table(pa.table({"when": pa.array(seconds, pa.timestamp("s", "Europe/Berlin")), "y": labels}), data)
    else:
        times = [datetime.datetime.fromtimestamp(second, datetime.UTC).isoformat() for second in seconds.tolist()]
        (tmp_path / "data.csv").write_text("\n".join(["when,y", *map(",".join, zip(times, labels, strict=True))]))
    assert not main(["train", data, "--target", "y", "--model", model, "--derived-features", "calendar"])
    assert ("+01:00" if kind == "parquet" else "+00:00") in capsys.readouterr().out
    assert not main(["predict", model, data, "--keep", "when", "--output", out])
    written = fasttree.read_table(out)
    assert written["when"].cast(pa.timestamp("s", "UTC")).cast(pa.int64()).to_pylist() == seconds.tolist()
    assert written.column(1).to_pylist() == labels


def test_paths_with_spaces_brackets_and_other_scripts(tmp_path, capsys):
    folder = tmp_path / "西瓜 [é] 100%"
    (folder / "parts").mkdir(parents=True)
    table = pa.table({"色泽": ["青绿", "乌黑"] * 10, "y": ["是", "否"] * 10})
    (folder / "数据.csv").write_bytes(("色泽,y\r\n" + "青绿,是\r\n乌黑,否\r\n" * 10).encode())
    for number in range(2):
        with open(folder / "parts" / f"第{number}.parquet", "wb") as file:
            pq.write_table(table.slice(10 * number, 10), file)
    for data in folder / "数据.csv", folder / "parts":
        assert not main(["train", str(data), "--target", "y", "--model", str(folder / "模型.ft")])
        assert fasttree.load(folder / "模型.ft").predict(table).tolist() == table["y"].to_pylist()
    (folder / "数据.csv").unlink()  # which Windows refuses while it is open


@pytest.mark.parametrize(
    ("encoding", "is_terminal", "shown"),
    [
        ("cp437", True, rb"\u9752\u7eff"),
        ("cp936", True, "青绿".encode("gbk")),
        ("cp1252", False, "青绿".encode()),
    ],
)
def test_consoles_of_any_code_page(tmp_path, monkeypatch, encoding, is_terminal, shown):
    fitted().save(tmp_path / "model.ft")
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(stream, "isatty", lambda: is_terminal)
    monkeypatch.setattr(sys, "stdout", stream)
    assert not main(["show", str(tmp_path / "model.ft")])
    assert shown in stream.buffer.getvalue()


def test_a_loaded_model_does_not_hold_its_file(tmp_path):
    fitted().save(tmp_path / "model.ft")
    loaded = fasttree.load(tmp_path / "model.ft")
    fasttree.DecisionTreeClassifier().fit([[0]], ["other"]).save(tmp_path / "model.ft")
    assert loaded.predict([[0]]).tolist() == ["青绿"]
    assert fasttree.load(tmp_path / "model.ft").predict([[0]]).tolist() == ["other"]


def test_saving_over_a_file_that_is_open(tmp_path):
    """Windows refuses, and the old file stays whole. Elsewhere its reader keeps the old one."""
    path = tmp_path / "model.ft"
    path.write_bytes(b"old")
    with open(path, "rb") as reader:
        if WINDOWS:
            with pytest.raises(PermissionError, match=r"another program.*model\.ft"):
                fitted().save(path)
        else:
            fitted().save(path)
        assert reader.read() == b"old"
    assert (path.read_bytes() == b"old") == WINDOWS
    assert os.listdir(tmp_path) == ["model.ft"]
