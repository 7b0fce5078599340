"""Headers, rows, encodings and containers: the options that settle them, and the refusals."""

import bz2
import csv
import gzip
import io
import zipfile
from itertools import accumulate
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from saving import as_csv, read_quietly, read_with_notices, saved

from fasttree import read_table
from fasttree.files import delimited
from fasttree.files.read_options import ReadOptions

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
        ("age,0-4,5+\nPeru,7,9\n", {}, {"age": ["Peru"], "0-4": [7], "5+": [9]}),
        ("a,b\n1,2,\n3,4,\n", {}, PAIRS),
        ("a,b\n1,2\nNA,NA\n", {}, {"a": [1, None], "b": [2, None]}),
        ("a\n1\n2\n", {}, {"a": [1, 2]}),
        ("a,b\n", {}, {"a": [], "b": []}),
        ("k,n\nTotal,1\nPart,2\nTotal,3\n", {}, {"k": ["Total", "Part", "Total"], "n": [1, 2, 3]}),
        ("a  b\n1  2\n3 4\n", {"separator": " "}, PAIRS),
        ("a b c\n1  2\n", {"separator": " "}, {"a": [1], "b": [None], "c": [2]}),
        ("a b\nx y\n", {"separator": "whitespace"}, {"a": ["x"], "b": ["y"]}),
        ("  a    b\n  1    2 \n\n# a note\n  3 \t 4\n", {}, PAIRS),
        ("a\tb\n1\t\t2\n3\t4\n", {}, PAIRS),
        ("a\tb\tc\n1\t\t2\n\t4\t5\n", {}, {"a": [1, None], "b": [None, 4], "c": [2, 5]}),
        ("a b\n1,5 2\n3 4,5\n", {}, {"a": [1.5, 3], "b": [2, 4.5]}),
        (
            '18.0   8\t"ford torino"\n15.5   ?\t"fiat, 128"\n',
            {"header_line": 0},
            {"column_1": [18, 15.5], "column_2": [8, None], "column_3": ["ford torino", "fiat, 128"]},
        ),
        ("name\nAnn Lee\nBo Chan\n", {}, {"name": ["Ann Lee", "Bo Chan"]}),
        ("first name\tage\nAnn Lee\t3\nBo Chan\t4\n", {}, {"first name": ["Ann Lee", "Bo Chan"], "age": [3, 4]}),
        ("a,b\n1,2,,\n# note\n \n3,4\n", {}, PAIRS),
        (LONG + '2, "y, z"\n3, "w"\n', {}, {"a": [1] * 1000 + [2, 3], "b": ["x"] * 1000 + ["y, z", "w"]}),
        (LONG + '3, "w"\n', {}, {"a": [1] * 1000 + [3], "b": ["x"] * 1000 + ["w"]}),
    ],
)
def test_layouts(content, options, columns, tmp_path):
    assert read_quietly(tmp_path, content, **options) == columns


@pytest.mark.parametrize(
    "content", ["5.1,3.5,setosa\n4.9,3.0,setosa\n", "1,male,2\n7,female,3\n4,male,9\n", "Ann,31\nBo,45\n"]
)
def test_a_header_that_looks_like_data_is_refused(content, tmp_path):
    with pytest.raises(ValueError, match=r"line 1 looks like data.*header_line=0.*header_line=1"):
        read_quietly(tmp_path, content)
    assert len(read_quietly(tmp_path, content, header_line=0)["column_1"]) == content.count("\n")


@pytest.mark.parametrize(
    "content",
    [
        '"a" "b"\n"1" 1 "x, \\"y\\""\n"2" 3 "z"\n',
        'a\tb\nMazda RX4\t1\t"x, ""y"""\nFiat\t3\tz\n',
        'a,b\n4,1,"x, ""y"""\n9,3,z\n',
    ],
)
def test_the_row_names_that_r_writes_are_left_out(content, tmp_path):
    columns, notices = read_with_notices(tmp_path, content)
    assert columns == {"a": [1, 3], "b": ['x, "y"', "z"]}
    assert "R's row names" in notices


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("full name\nAnn Lee\nBo Chan\n", ["full name"]),
        ("day of sale\n5 Jan 2024\n6 Jan 2024\n", ["day of sale"]),
        ("sky wind play\nsunny weak no\nrain strong yes\n", ["sky", "wind", "play"]),
    ],
)
def test_spaces_that_may_or_may_not_separate_are_refused(content, names, tmp_path):
    with pytest.raises(ValueError, match="separator='comma' for one, or separator='whitespace' for several"):
        read_quietly(tmp_path, content)
    assert list(read_quietly(tmp_path, content, separator="comma" if len(names) == 1 else "whitespace")) == names


@pytest.mark.parametrize(
    ("text", "encoding", "said"),
    [
        ("sex,n\n男,a\n女,b\n", "gbk", "GB18030"),
        ("色,好\n青,是\n", "gb18030", "GB18030"),
        ("姓名,城市\n張三,台北\n李四,高雄\n王五,新竹\n", "big5", "BIG5"),
        ("名前,都市\n太郎,東京\nさくら,大阪\n", "shift_jis", "CP932"),
        ("이름,도시\n김철수,서울\n이영희,부산\n", "euc_kr", "CP949"),
        ("jméno,město\nJiří,Plzeň\nTomáš,České Budějovice\n", "cp1250", "Windows-1250"),
        ("имя,город\nИван,Москва\n", "cp1251", "Windows-1251"),
        ("Größe,Preis\ngroß,€ teuer\n", "cp1252", "Windows-1252"),
        ("name,band\nPeña,£5+\nMuñoz,£10+\n", "cp1252", "Windows-1252"),
        ("şehir,iş\nİstanbul,öğretmen\nEskişehir,işçi\nDiyarbakır,mühendis\n", "cp1254", "Windows-1254"),
        ("πόλη,χρώμα\nΚαλαμάτα,κόκκινο\nΙωάννινα,πράσινο\n", "cp1253", "Windows-1253"),
        ("город,цвет\nВладимир,красный\nОдесса,зелёный\n", "koi8-r", "KOI8-R"),
        ("עיר,צבע\nנתניה,אדום\nאשדוד,ירוק\n", "cp1255", "Windows-1255"),
    ],
)
def test_a_legacy_encoding_is_found_and_said(text, encoding, said, tmp_path):
    columns, notices = read_with_notices(tmp_path, text.encode(encoding))
    assert columns == read_quietly(tmp_path, text)
    assert f"is read as {said}" in notices


@pytest.mark.parametrize("cells", ["Genève", "Théâtre\nChâteau", "Simões\nBelém", "Tromsø\nÅrhus", "Lunedì\nCaffè"])
def test_a_few_accents_are_read_rightly_or_refused(cells, tmp_path):
    content = f"name\n{cells}\n".encode("cp1252")
    try:
        outcome = read_with_notices(tmp_path, content)[0]["name"]
    except ValueError as error:
        outcome = "encoding='cp1252'" in str(error) and "refused"
    assert outcome in (cells.split(), "refused")


def test_an_encoding_that_the_cells_do_not_tell_is_refused(tmp_path):
    content = ("price\n" + "".join(f"£{k}.25\n" for k in range(60))).encode("cp1252")
    with pytest.raises(ValueError, match=r"do not tell its encoding.*encoding='cp1252'"):
        read_quietly(tmp_path, content)
    assert read_with_notices(tmp_path, content, encoding="cp1252")[0] == {"price": [k + 0.25 for k in range(60)]}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"])
def test_wide_encodings(encoding, tmp_path):
    assert read_quietly(tmp_path, "a,b\n1,2\n3,4\n".encode(encoding)) == PAIRS


def test_an_accent_far_down_decides_the_encoding(tmp_path):
    content = ("a,b\n" + "1,plain words\n" * 40_000 + "2,café\n").encode("cp1252")
    assert read_with_notices(tmp_path, content)[0]["b"][-1] == "café"


def test_a_title_does_not_make_spaces_the_separator(tmp_path):
    content = "Staff of 2024\nfirst name\tage\nAnn Lee\t3\nBo Chan\t4\n"
    assert read_with_notices(tmp_path, content)[0] == {"first name": ["Ann Lee", "Bo Chan"], "age": [3, 4]}


def test_a_bomb_is_refused_and_the_limit_can_be_raised(tmp_path):
    megabyte = bz2.compress(b"1,0\n" * 250_000)
    with pytest.raises(ValueError, match=r"unpacks to over 100 MB.*max_unpacked_mb"):
        read_quietly(tmp_path, megabyte * 2000)
    content = bz2.compress(b"a,b\n") + megabyte * 2
    with pytest.raises(ValueError, match="unpacks to over 1 MB"):
        read_quietly(tmp_path, content, max_unpacked_mb=1)
    assert read_table(saved(tmp_path, content), max_unpacked_mb=3).num_rows == 500_000


def test_a_name_that_a_file_without_a_header_lacks(tmp_path):
    with pytest.raises(ValueError, match=r"has no column 'class'.*header_line=0"):
        read_quietly(tmp_path, "red,round,sweet\ngreen,long,sweet\n", categorical="class")


@given(
    st.lists(st.lists(st.text('a," \n\r', max_size=4), min_size=2, max_size=2), max_size=40),
    st.sampled_from(["\n", "\r\n", ",\n", "\n\n"]),
)
def test_blocks_give_the_rows_and_lines_that_were_written(tmp_path_factory, rows, end):
    rows = [["x" + first, second] for first, second in rows]
    texts = [as_csv([row], end=end, quoting=csv.QUOTE_ALL) for row in rows]
    starts = list(accumulate((len(text.splitlines()) for text in texts), initial=2))[:-1]
    path = saved(tmp_path_factory.getbasetemp(), "p,q\n" + "".join(texts))
    with mock.patch.object(delimited, "_BLOCK_CHARACTERS", 0):
        blocks = list(delimited.Delimited(str(path), "table", ReadOptions(",", header_line=1)).blocks())
    assert [list(row.values()) for block in blocks for row in block.cells.to_pylist()] == rows
    assert [line for block in blocks for line in block.lines] == starts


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
    (bytes(range(256)), "neither text, Parquet nor an Excel workbook"),
    ("1 3:0.5 7:1\n-1 2:1e-3\n0\n", "LIBSVM"),
    ("a b\n1 2\n3 4\n5 6\n7\n", "line 5: the row has 1 cell"),
    ("name,price\nfig,1,5\nplum,2,5\n", "line 2: the row has 3 cells"),
    (("a,b\n" + "青绿,乌黑\n" * 3000).encode() + b"\xff,1\n", "line 3,002: the text is not valid UTF-8"),
    (gzip.compress(LONG.encode())[:-12], "damaged, locked or incomplete archive"),
    (two_files(), "an archive of 2 files"),
    (b"<stata_dta><header><release>118", "Stata's format"),
    (b"$FL2@(#) SPSS DATA FILE", "SPSS's format"),
    (b"HEADER RECORD*******LIBRARY HEADER RECORD", "SAS's format"),
    (b"ARROW1\0\0 cut short", "not a whole Arrow file"),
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
        ({"skip_lines": [0]}, "skip_lines must be"),
        ({"skip_lines": "2"}, "skip_lines must be"),
        ({"skip_lines": [-3]}, "ends at line 2"),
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
