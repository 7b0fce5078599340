"""Which sheet is read, and the cells that CSV does not have."""

import io
from datetime import date, time, timedelta

import pytest
from saving import read_quietly, read_with_notices

pytest.importorskip("python_calamine")
openpyxl = pytest.importorskip("openpyxl")

ROWS, PAIRS = [["a", "b"], [1, 2], [3, 4]], {"a": [1, 3], "b": [2, 4]}


def workbook(sheets, cells=(), merged=()):
    """`cells` are (address, value, format) on the last sheet."""
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for address, value, form in cells:
        sheet[address], sheet[address].number_format = value, form
    for area in merged:
        sheet.merge_cells(area)
    book.save(content)
    return content.getvalue()


def test_of_several_sheets_the_first_is_read_and_all_are_named(tmp_path):
    content = workbook({"Sales": [["Title"], [], *ROWS], "Costs": [["c"], [1.234]], "Stock": ROWS})
    columns, notices = read_with_notices(tmp_path, content)
    assert columns == PAIRS
    assert "took row 3" in notices
    assert "read the sheet 'Sales'. For another, give sheet='Costs'. It also has 'Stock'." in notices
    assert read_quietly(tmp_path, content, sheet="Costs") == {"c": [1.234]}
    with pytest.raises(ValueError, match="Did you mean 'Costs'"):
        read_quietly(tmp_path, content, sheet="Cost")


@pytest.mark.parametrize(
    "cover", [{"Front": [["Survey"], [], ["Made in May"]]}, {"Read me": [["a", "the first"], ["b", "the second"]]}]
)
def test_a_cover_is_passed_over(cover, tmp_path):
    columns, notices = read_with_notices(tmp_path, workbook(cover | {"Data": ROWS}))
    assert columns == PAIRS
    assert "read the sheet 'Data'" in notices


def test_an_error_is_a_gap_and_is_said(tmp_path):
    columns, notices = read_with_notices(tmp_path, workbook({"S": [*ROWS, ["#N/A", "#DIV/0!"], [5, 6]]}))
    assert [columns["a"][-1], *filter(None, columns["b"])] == [5, 2, 4, 6]
    assert notices == "Column 'b' holds the spreadsheet error #DIV/0!, read as a gap."


def test_durations_are_not_times_of_day(tmp_path):
    waits, starts = [timedelta(hours=3), timedelta(hours=30, seconds=1.5)], [time(3), time(6)]
    content = workbook({"S": [["wait", "start"], *zip(waits, starts, strict=True)]})
    assert read_quietly(tmp_path, content) == {"wait": waits, "start": starts}


def test_a_typed_number_is_not_read_by_the_mark_of_text_beside_it(tmp_path):
    content = workbook({"S": [["v"], [2.125], [3.375], ["4,5"]]})
    assert read_quietly(tmp_path, content) == read_quietly(tmp_path, content, decimal=",") == {"v": [2.125, 3.375, 4.5]}
    with pytest.raises(ValueError, match="row 3: '4,500' in column 'v' is ambiguous"):
        read_quietly(tmp_path, workbook({"S": [["v"], [2.5], ["4,500"]]}))


def test_merged_cells_have_the_value_that_they_show(tmp_path):
    rows = [["team", "a", "b"], ["red", 1, 2], [None, 7, None], ["blue", 5, 6], ["Source: the club's own books"]]
    columns, notices = read_with_notices(tmp_path, workbook({"S": rows}, merged=["A2:A3", "B3:C3", "A5:C5"]))
    assert columns == {"team": ["red", "red", "blue"], "a": [1, 7, 5], "b": [2, 7, 6]}
    assert "notes below the table, from row 5 on" in notices


@pytest.mark.parametrize(("cell", "cause"), [("=A4+1", "never calculated"), (date(1850, 3, 1), "a date before")])
def test_a_cell_whose_value_is_lost_is_refused(cell, cause, tmp_path):
    content = workbook({"S": [*ROWS, [5, cell]]})
    with pytest.raises(ValueError, match=f"row 4: column 'b' holds .*{cause}"):
        read_quietly(tmp_path, content)
    assert read_quietly(tmp_path, content, skip_lines=-1) == PAIRS


@pytest.mark.parametrize("value", [0, 6])
def test_the_zero_that_stands_in_for_a_formula_is_not_its_value(value, tmp_path):
    content = io.BytesIO()
    with pytest.importorskip("xlsxwriter").Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        sheet.write(1, 0, 5)
        sheet.write_formula(1, 1, "=A2+1", None, value)
    if value:
        assert read_quietly(tmp_path, content.getvalue()) == {"a": [5], "b": [6]}
    else:
        with pytest.raises(ValueError, match="never calculated"):
            read_quietly(tmp_path, content.getvalue())


def test_an_impossible_date_is_named(tmp_path):
    with pytest.raises(ValueError, match="column 'b', row 3 is formatted as a date"):
        read_quietly(tmp_path, workbook({"S": ROWS}, [("A2", -4, "0"), ("B3", -1e20, "yyyy-mm-dd")]))


@pytest.mark.parametrize("address", ["BI1048576", "XFD1048576"])
def test_a_stray_cell_is_named_unless_it_is_empty(address, tmp_path):
    with pytest.raises(ValueError, match=f"the cell {address} lies far outside the table"):
        read_quietly(tmp_path, workbook({"S": ROWS}, [(address, "x", "@")]))
    assert read_quietly(tmp_path, workbook({"S": ROWS}, [(address, None, "@")])) == PAIRS
