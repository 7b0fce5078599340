"""A saved model reads later files as its training file was read."""

import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fasttree

DAYS = [datetime.date(2021, 1, 1) + datetime.timedelta(3 * step) for step in range(120)]


def train(cli, cells, flags="", encoding="utf-8"):
    """The first half of the cells are low, and the rest high."""
    rows = (f"{cell}\t{'low' if 2 * at < len(cells) else 'high'}\n" for at, cell in enumerate(cells))
    Path("old.tsv").write_text("v\ty\n" + "".join(rows), encoding=encoding)
    cli.ok(f"train old.tsv --target y --model m --no-score --algorithm cart {flags}")


def write_new(*cells, encoding="utf-8"):
    Path("new.tsv").write_text("v\ty\n" + "".join(f"{cell}\thigh\n" for cell in cells), encoding=encoding)


def predicted(cli, flags=""):
    return [row["prediction"] for row in cli.rows(f"predict m new.tsv {flags}")]


def test_the_decimal_mark_is_kept(cli):
    train(cli, [f"{20 * step},25" for step in range(100)])
    write_new("1.800", "1,800")
    assert predicted(cli) == ["high", "low"]
    assert predicted(cli, "--decimal .") == ["low", "high"]
    write_new("1.800")
    assert cli.json("evaluate m new.tsv")["accuracy"] == 1


def test_another_mark_is_taken_only_where_no_cell_depends_on_it(cli):
    train(cli, [f"{20 * step}.25" for step in range(100)])
    write_new("1800,5", "3,25")
    assert predicted(cli) == ["high", "low"]
    write_new("1800,5", "3,250")
    assert "line 3: '3,250' in column 'v' is ambiguous" in cli.error("predict m new.tsv")
    assert predicted(cli, "--decimal ,") == ["high", "low"]


@pytest.mark.parametrize(("form", "flags"), [("%m/%d/%Y", ""), ("%d/%m/%Y", ""), ("%y-%m-%d", "--date-order ymd")])
def test_the_date_order_is_kept(form, flags, cli):
    train(cli, [day.strftime(form) for day in DAYS], flags)
    write_new(datetime.date(2021, 11, 2).strftime(form), datetime.date(2021, 2, 11).strftime(form))
    assert predicted(cli) == ["high", "low"]


@pytest.mark.parametrize(("unit", "other"), [(" km", "70 m"), (" km", "70"), ("", "70%"), ("%", "0.7"), (" €", "70 $")])
def test_only_the_unit_of_training_is_taken(unit, other, cli):
    train(cli, [f"{step}.5{unit}" for step in range(100)])
    write_new(f"70{unit.strip()}", f"7{unit}")
    assert predicted(cli) == ["high", "low"]
    write_new(other)
    for line in "predict m new.tsv", "evaluate m new.tsv", "show m --data new.tsv", "rank new.tsv --model m":
        assert "unit" in cli.error(line)


def test_typed_numbers_lack_the_unit(cli):
    train(cli, [f"{step}.5 km" for step in range(100)])
    pq.write_table(pa.table({"v": [70.0]}), "new.parquet")
    assert "with the unit 'km'" in cli.error("predict m new.parquet")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_the_encoding_is_kept_unless_the_file_is_unicode(encoding, cli):
    train(cli, ["Paris"] * 30 + ["Sète"] * 20 + ["Nîmes"] * 10, "--encoding cp1252", "cp1252")
    write_new("Sète", encoding=encoding)
    assert (predicted(cli), cli.notes) == (["high"], "")


def test_a_guessed_encoding_must_give_the_models_levels(cli):
    train(cli, ["Paris"] * 30 + ["Genève"] * 30)
    write_new("Genève", encoding="mac_roman")
    assert "--encoding" in cli.error("predict m new.tsv")
    assert predicted(cli, "--encoding mac_roman") == ["high"]


def test_hours_are_those_of_the_files_own_clock(cli):
    zone = ZoneInfo("Australia/Sydney")
    times = [datetime.datetime.combine(day, datetime.time(hour), zone) for hour in (8, 9) for day in DAYS]
    train(cli, [moment.isoformat() for moment in times], "--derived-features calendar")
    assert fasttree.load("m").get_n_leaves() == 2
    write_new("2021-01-05T08:00:00+11:00", "2021-07-05T09:00:00+10:00")
    assert predicted(cli) == ["low", "high"]
    write_new("2021-01-05T08:00:00-05:00")
    assert "line 2: the time in column 'v' has an offset" in cli.error("predict m new.tsv")


def test_lines_can_be_skipped_from_the_end(cli):
    train(cli, [f"{step}.5" for step in range(100)])
    write_new("90", "what?", "3", "so", "long")
    assert predicted(cli, "--skip-lines -2,-1 --skip-lines 3") == ["high", "low"]
    assert "must be line numbers" in cli.error("predict m new.tsv --skip-lines 0")


def test_a_model_that_has_no_spellings_reads_a_file_by_its_cells(cli):
    fasttree.DecisionTreeClassifier().fit({"v": [1.0, 9.0]}, ["low", "high"]).save("m")
    write_new("8,5", "1,250")
    assert predicted(cli) == ["high", "low"]
