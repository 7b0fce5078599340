"""Headers, rows, encodings and containers: the options that settle them, and the refusals."""

import gzip
import io
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from saving import read_quietly, read_with_notices, saved

from fasttree import read_table

PAIRS = {"a": [1, 3], "b": [2, 4]}
LONG = "a,b\n" + "1,x\n" * 1000


@pytest.mark.parametrize(
    ("content", "options", "columns"),
    [
        ("a b\n1 2\n3 4\n", {"separator": " "}, PAIRS),
        ("a;b,c\n1;2,5\n", {"separator": "semicolon"}, {"a": [1], "b,c": [2.5]}),
        ("Report, final\na,b\n1,2\n3,4\n", {"header_line": 2}, PAIRS),
        ("1,2\n3,4\n", {"header_line": 0}, {"column_1": [1, 3], "column_2": [2, 4]}),
        ("名前\n太郎\n".encode("shift_jis"), {"encoding": "shift_jis"}, {"名前": ["太郎"]}),
        (",a\n0,5\n1,6\n", {}, {"column_1": [0, 1], "a": [5, 6]}),
        ("land,2020,2021\nPeru,7,9\n", {}, {"land": ["Peru"], "2020": [7], "2021": [9]}),
        ('"two\nlines",b\n1,2\n', {}, {"two\nlines": [1], "b": [2]}),
        ("a,b\n1,2,\n3,4,\n", {}, PAIRS),
        ("a,b\n1,2\nNA,NA\n", {}, {"a": [1, None], "b": [2, None]}),
        ("a\n1\n2\n", {}, {"a": [1, 2]}),
        ("a,b\n", {}, {"a": [], "b": []}),
        ("k,n\nTotal,1\nPart,2\nTotal,3\n", {}, {"k": ["Total", "Part", "Total"], "n": [1, 2, 3]}),
        ("Größe,Preis\n5,€ teuer\n".encode("cp1252"), {}, {"Größe": [5], "Preis": ["€ teuer"]}),
        ("色,好\n青,是\n".encode("gb18030"), {}, {"色": ["青"], "好": ["是"]}),
    ],
)
def test_layouts(content, options, columns, tmp_path):
    assert read_quietly(tmp_path, content, **options) == columns


@pytest.mark.parametrize("content", ["5.1,3.5,setosa\n4.9,3.0,setosa\n", "1,male,2\n7,female,3\n4,male,9\n"])
def test_a_header_that_looks_like_data_is_announced(content, tmp_path):
    assert "looks like data. If the file has no names, give header_line=0" in read_with_notices(tmp_path, content)[1]


def test_an_accent_far_down_decides_the_encoding(tmp_path):
    content = ("a,b\n" + "1,plain words\n" * 40_000 + "2,café\n").encode("cp1252")
    assert read_quietly(tmp_path, content)["b"][-1] == "café"


def test_line_breaks_within_cells_far_down(tmp_path):
    content = LONG + '2,"many\nshort\nlines\nin\none\ncell"\n' * 80_000
    assert read_quietly(tmp_path, content)["b"] == ["x"] * 1000 + ["many\nshort\nlines\nin\none\ncell"] * 80_000


def two_files():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("one.csv", "a\n1\n")
        archive.writestr("two.csv", "a\n2\n")
    return content.getvalue()


REFUSALS = [
    ("", "is empty"),
    ("\n , \n", "is empty"),
    ("a,b\n1,2\n\n3\n", "line 4: the row has 1 cell, but the header has 2"),
    (LONG + "1,x,y\n", "line 1,002: the row has 3 cells, but the header has 2"),
    ('a,b\n1,"two\nlines"\n1,2,3\n', "line 4: the row has 3 cells"),
    (LONG + '2,"open\n3,y\n', "line 1,002: a quotation mark opens a cell and is not closed"),
    ("Title\n\na,b, a\n1,2,3\n", "line 3: columns 1 and 3 have the same name, 'a'"),
    ('{"a": 1}\n', "not a table of separated values"),
    ("<html><table>", "not a table of separated values"),
    (bytes(range(1, 256)), "neither text, Parquet nor an Excel workbook"),
    ("имя,город\nИван,Москва\n".encode("cp1251"), "Name its encoding, such as encoding="),
    ("姓名,城市,職業\n張三,台北,教師\n李四,高雄,醫師\n王五,新竹,工程師\n".encode("big5"), "Name its encoding"),
    ("a,b\n青绿,乌黑\n浅白,青绿\n".encode() + b"\xff,1\n", "line 4: the text is not valid UTF-8"),
    (gzip.compress(LONG.encode())[:-12], "damaged, locked or incomplete archive"),
    (two_files(), "an archive of 2 files"),
    (b"PAR1\x15\x04 cut short", "not a whole Parquet file"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_a_refusal_names_the_file_and_the_cause(content, cause, tmp_path):
    with pytest.raises(ValueError, match=rf"table\.csv.*{cause}"):
        read_quietly(tmp_path, content)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"separator": "::"}, "separator must be"),
        ({"decimal": ";"}, "decimal must be"),
        ({"date_order": "ydm"}, "date_order must be"),
        ({"header_line": -1}, "header_line must be"),
        ({"header_line": 9}, "empty from line 9 on"),
        ({"encoding": "hex"}, "encoding must be"),
        ({"sheet": "One"}, "sheet is for workbooks"),
        ({"categorical": ["colur"]}, "Did you mean 'colour'"),
    ],
)
def test_a_wrong_option_is_named(options, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read_quietly(tmp_path, "colour,b\n1,2\n", **options)


def test_a_misspelt_file_suggests_the_near_one(tmp_path):
    saved(tmp_path, "a\n1\n", "titanic.csv")
    with pytest.raises(FileNotFoundError, match=r"Did you mean 'titanic\.csv'"):
        read_table(tmp_path / "titanik.csv")


@pytest.mark.parametrize("name", ["DATA.CSV", "my data [1].txt", "数据.xlsx", "table"])
def test_content_decides_and_not_the_name(name, tmp_path):
    assert read_table(saved(tmp_path, "a,b\n1,2\n3,4\n", name)).to_pydict() == PAIRS


def test_parquet_in_parts(tmp_path):
    for part in range(2):
        pq.write_table(pa.table(PAIRS)[part : part + 1], tmp_path / f"part{part}.parquet")
    assert read_table(tmp_path).to_pydict() == read_table(tmp_path / "part*.parquet").to_pydict() == PAIRS
    assert read_table(tmp_path, categorical="a")["a"].to_pylist() == ["1", "3"]
    pq.write_table(pa.table({"a": [5]}), tmp_path / "part2.parquet")
    with pytest.raises(ValueError, match=r"part2\.parquet lacks the column 'b'"):
        read_table(tmp_path)


def test_the_sheets_of_a_workbook(tmp_path):
    pytest.importorskip("python_calamine")
    book, path = pytest.importorskip("openpyxl").Workbook(), tmp_path / "book.xlsx"
    for name, rows in {"Sales": [["Title"], [], ["a", "b"], [1, 2], [3, 4]], "Costs": [["c"], [1.234]]}.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    columns, notices = read_with_notices(tmp_path, path.read_bytes())
    assert columns == PAIRS
    assert "took row 3" in notices
    assert "read the sheet 'Sales'. For another, give sheet='Costs'" in notices
    assert read_table(path, sheet="Costs").to_pydict() == {"c": [1.234]}
    with pytest.raises(ValueError, match="Did you mean 'Costs'"):
        read_table(path, sheet="Cost")
