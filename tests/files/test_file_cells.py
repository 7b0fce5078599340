"""How cells become numbers, dates, booleans and levels."""

import re
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from saving import as_csv, read_quietly, read_with_notices, saved

from fasttree import read_table
from fasttree.cli import main
from fasttree.files.cell_column import CellColumn
from fasttree.files.spelled_numbers import where


def column(cells, separator=","):
    return as_csv([["k", "v"], *(["x", cell] for cell in cells)], separator)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2", "+3"], [1, -2, 3]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["12,34,567", "5"], [1234567, 5]),
        (["1,5", "1,234"], [1.5, 1.234]),
        (["−1.5", ".5", "2."], [-1.5, 0.5, 2]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["1", "none", "n.a.", "2"], [1, None, None, 2]),
        (["None", "Low", "NA"], ["None", "Low", None]),
        (["True", "FALSE", "tRue", ""], [True, False, True, None]),
        (["yes", "Yes", "yes", "no"], ["yes", "yes", "yes", "no"]),
        (["3G", "4G", "5G"], ["3G", "4G", "5G"]),
        (["1-2", "3-4"], ["1-2", "3-4"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["1 days 06:00:00", "-1 days +21:00:00.5"], [timedelta(hours=30), timedelta(hours=-3, seconds=0.5)]),
        (["+", "-"], ["+", "-"]),
        (["007", "07", "7"], ["007", "07", "7"]),
        (["401.1", "401.10", "042.0"], ["401.1", "401.10", "042.0"]),
        ([f"{amount:05}" for amount in range(0, 900, 7)], list(range(0, 900, 7))),
        (["0", "0.5", "10.05"], [0, 0.5, 10.05]),
        (['say "hi"', "two\nlines", "a\tb", "👩‍🔧"], ['say "hi"', "two\nlines", "a\tb", "👩‍🔧"]),
        (["", "NA"], [None, None]),
        (["01.02.2024", "03.04.2024"], [date(2024, 2, 1), date(2024, 4, 3)]),
        (["Mon, 5th Feb 2024", "Sept 1, 2023"], [date(2024, 2, 5), date(2023, 9, 1)]),
        (["2024-02-05", "2024-02-05 10:00"], [datetime(2024, 2, 5), datetime(2024, 2, 5, 10)]),
        (["2024-02-05T10:00:00+01:00", "2024-02-05T09:00:00Z"], [datetime(2024, 2, 5, 9, tzinfo=UTC)] * 2),
        (["5 Feb 2024 10:00 -0230"], [datetime(2024, 2, 5, 12, 30, tzinfo=UTC)]),
        (["9:30 PM", "12:05 am", "07:00:01.5"], [time(21, 30), time(0, 5), time(7, 0, 1, 500000)]),
    ],
)
def test_cells_that_speak_for_themselves(cells, values, tmp_path):
    found = read_quietly(tmp_path, column(cells))["v"]
    assert found == values
    assert [isinstance(value, bool) for value in found] == [isinstance(value, bool) for value in values]


@pytest.mark.parametrize(
    ("cells", "values", "notice"),
    [
        (["50%", "7.3%"], [0.5, 0.073], "per cent"),
        (["$1,200.50", "($3.00)", "4"], [1200.5, -3, 4], "'\\$' is left off; a number in brackets"),
        (["5 kg", "6.5 kg"], [5, 6.5], "'kg' is left off"),
        (["1", "#DIV/0!", "2"], [1, None, 2], "spreadsheet error #DIV/0!"),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"], "more digits than a number holds"),
        (["1", "2", "3", "many"], ["1", "2", "3", "many"], "line 5: column 'v' holds 'many'.*read as text"),
        (["5 kg", "6 kg", "7 lb"], ["5 kg", "6 kg", "7 lb"], "holds '7 lb'"),
        (["male", "Male"], ["male", "Male"], "both 'male' and 'Male'"),
        (["male", "male."], ["male", "male."], "both 'male' and 'male.'"),
        (["male", "ｍａｌｅ"], ["male", "ｍａｌｅ"], "count as different levels"),
        (["O'Neil", "O’Neil"], ["O'Neil", "O’Neil"], "count as different levels"),
        (["31/01/29", "01/02/69"], [date(2029, 1, 31), date(1969, 2, 1)], "two digits is from 1969 to 2029"),
        (["1/15/24", "12/3/23"], [date(2024, 1, 15), date(2023, 12, 3)], "a year of two digits"),
        (["15-Jan-24"], [date(2024, 1, 15)], "a year of two digits"),
        (["2024-01", "2023/12"], [date(2024, 1, 1), date(2023, 12, 1)], "a month stands for its first day"),
        (["Jan 2024", "03/2024", "2024年5月"], [date(2024, m, 1) for m in (1, 3, 5)], "a month stands for"),
    ],
)
def test_a_reading_that_is_not_plain_is_told(cells, values, notice, tmp_path):
    with pytest.warns(UserWarning, match=notice):
        assert read_table(saved(tmp_path, column(cells)))["v"].to_pylist() == values


@pytest.mark.parametrize(
    ("content", "option", "readings"),
    [
        (column(["1,234", "5"]), "decimal", {".": [1234, 5], ",": [1.234, 5]}),
        (column(["1.234", "5"], ";"), "decimal", {".": [1.234, 5], ",": [1234, 5]}),
        (column(["01/02/2024"]), "date_order", {"dmy": [date(2024, 2, 1)], "mdy": [date(2024, 1, 2)]}),
        (column(["21/03/14"]), "date_order", {"dmy": [date(2014, 3, 21)], "ymd": [date(2021, 3, 14)]}),
    ],
)
def test_an_ambiguous_cell_names_its_line_and_the_option(content, option, readings, tmp_path):
    with pytest.raises(ValueError, match=r"line 2: .* in column 'v' is ambiguous") as refusal:
        read_quietly(tmp_path, content)
    for way, values in readings.items():
        assert f"{option}={way!r}" in str(refusal.value)
        assert read_with_notices(tmp_path, content, **{option: way})[0]["v"] == values


def test_another_column_settles_an_ambiguous_one(tmp_path):
    columns, notices = read_with_notices(tmp_path, "a,b\n01/02/2024,01/13/2024\n")
    assert columns == {"a": [date(2024, 1, 2)], "b": [date(2024, 1, 13)]}
    assert "month first" in notices


def test_years_first(tmp_path):
    assert read_with_notices(tmp_path, column(["24/02/03"]), date_order="ymd")[0]["v"] == [date(2024, 2, 3)]


def test_serial_dates_stay_numbers_with_a_notice(tmp_path):
    columns, notices = read_with_notices(tmp_path, "order_date,price\n45359,45359\n45300,45300\n")
    assert columns["order_date"] == [45359, 45300]
    assert "'order_date' may hold a spreadsheet's serial numbers" in notices
    assert "price" not in notices


def test_options_for_codes_and_gaps(tmp_path):
    content = "Zip Code,country,depth\n007,NA,-999.0\n010,DE,3.5\n"
    columns = read_quietly(tmp_path, content, categorical="zip_code", not_missing=["NA"], missing=[-999])
    assert columns == {"Zip Code": ["007", "010"], "country": ["NA", "DE"], "depth": [None, 3.5]}


MANY = 3000  # far more than the rows that the layout and the first guess are taken from
COUNTS = [str(row % 97) for row in range(MANY)]
DAYS = [f"2024-01-{row % 28 + 1:02}" for row in range(MANY)]


@pytest.mark.parametrize(
    ("early", "late", "value"),
    [
        (COUNTS, "1.5", 1.5),
        (COUNTS, "1,5", 1.5),
        (COUNTS, "1,234,567", 1234567),
        (COUNTS, " NA ", None),
        ([""] * MANY, "word", "word"),
        ([""] * MANY, "7", 7),
        (DAYS, "2024-02-03 10:00", datetime(2024, 2, 3, 10)),
        (DAYS, "3 Feb 2024", date(2024, 2, 3)),
        (["true", "false"] * MANY, "tRUE", True),
        (["true", "false"] * MANY, "1", "1"),
    ],
)
def test_a_late_change_of_spelling_is_followed(early, late, value, tmp_path):
    values = read_quietly(tmp_path, column([*early, late]))["v"]
    assert (len(values), values[-1]) == (len(early) + 1, value)


@pytest.mark.parametrize(
    ("early", "late"),
    [
        (COUNTS, "oops"),
        (COUNTS, "-"),
        (COUNTS, "0x1F"),
        (DAYS, "2024-02-30"),
        (DAYS, "0000-01-01"),
        (DAYS, "2024-02-03T10:00:00Z"),
    ],
)
def test_a_late_stray_is_refused_with_its_line(early, late, tmp_path):
    with pytest.raises(ValueError, match=f"line 3,002: column 'v' holds '{late}' among 3,000"):
        read_quietly(tmp_path, column([*early, late]))


def test_a_stray_beyond_the_first_blocks_is_refused_with_its_line(tmp_path):
    content = "a,b\n" + "".join(f"{row},{'some words ' * 9}\n" for row in range(30_000)) + "\noops,x\n"
    with pytest.raises(ValueError, match="line 30,003: column 'a' holds 'oops'"):
        read_quietly(tmp_path, content)


@pytest.mark.parametrize(("early", "late"), [(COUNTS, "02134"), ([f"{cell}.5" for cell in COUNTS], "042.1")])
def test_a_late_code_with_leading_zeros_keeps_the_column_text(early, late, tmp_path):
    assert read_quietly(tmp_path, column([*early, late]))["v"] == [*early, late]


@pytest.mark.parametrize("cell", ["28/02/47", "28 Feb 47", "28/02/47 20:15"])
def test_a_year_of_either_century_is_refused(cell, tmp_path):
    with pytest.raises(ValueError, match=r"line 3: the year of .* either century.*categorical="):
        read_quietly(tmp_path, column(["28/02/2047", cell]))


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/Denver", "Europe/London"])
def test_times_with_offsets_keep_their_own_clock(zone, tmp_path):
    start = datetime(2023, 1, 1, tzinfo=UTC)
    times = [(start + timedelta(hours=7 * step)).astimezone(ZoneInfo(zone)).isoformat() for step in range(1200)]
    assert [moment.isoformat() for moment in read_quietly(tmp_path, column(times))["v"]] == times


@pytest.mark.parametrize(("classes", "word"), [(("EU", "NA", "AS"), "NA"), (("1", "None", "2"), "None")])
def test_a_class_that_is_spelt_like_a_gap_must_be_settled(classes, word, tmp_path, capsys):
    path = str(saved(tmp_path, "x,y\n" + "".join(f"{k},{label}\n" for k, label in enumerate(classes)) * 10))
    command = ["train", path, "--target", "y", "--no-score"]
    assert main(command)
    assert re.search(f"--not-missing {word} if that is a class, or --missing {word} to", capsys.readouterr().err)
    assert not main([*command, "--missing", word])
    assert "Dropped 10 rows" in capsys.readouterr().err
    assert not main([*command, "--not-missing", word])
    assert "3 leaves" in capsys.readouterr().out


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20), st.sampled_from(".,"))
def test_doubles_come_back_to_the_last_bit(tmp_path_factory, numbers, mark):
    content = column([repr(number).replace(".", mark) for number in numbers], ";")
    assert read_quietly(tmp_path_factory.getbasetemp(), content, decimal=mark)["v"] == numbers


ALIKE = st.builds(str.__add__, st.sampled_from(["", "a" * 7, "a" * 15, "é" * 12]), st.text("ab\0é", max_size=12))


@given(st.lists(st.lists(st.none() | ALIKE, max_size=30), min_size=1, max_size=3), st.integers(0, 3))
def test_the_spellings_of_a_column_are_its_distinct_cells_in_order(chunks, skipped):
    cells = pa.chunked_array(chunks, pa.string())[skipped:]
    assert CellColumn("v", cells, [], 0).spellings.to_pylist() == list(dict.fromkeys(cells.to_pylist()))


@pytest.mark.parametrize("count", [2048, 2049])
def test_spellings_at_the_kernels_limit(count):
    words = [f"a long common beginning {k}" for k in range(count)]
    assert CellColumn("v", pa.chunked_array([words, words]), [], 0).spellings.to_pylist() == words


def test_blanking_cells_of_a_slice_keeps_the_others():
    cells = pa.array([str(row) for row in range(1000)])[997:]
    kept = where(pa.array([True, False, None]), cells)
    kept.validate(full=True)
    assert kept.to_pylist() == ["997", None, None]
