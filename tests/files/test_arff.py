"""Weka's format."""

from datetime import date, datetime

import pytest
from saving import read_quietly, saved
from scipy.io import arff

from fasttree import read_table
from fasttree.cli import main

HEADER = """% A comment
@RELATION 'my table'

@attribute 'sepal length' REAL % in cm
@attribute grade{1, 2,'n/a, late'}
@attribute "note" string
@attribute day date "dd/MM/yyyy"
@attribute at DATE
@data
"""


def test_dense_and_sparse_rows_have_the_declared_types(tmp_path):
    rows = [
        r"5.1, 2, 'it\'s 100%\n{ok}', 01/02/2024, 2024-02-01T10:30:00 % why",
        "?,'n/a, late',\"?\",?,?",
        "{2 NA, 3 ?, 4 ?}",
        "{0 -1e3,1 ?, 2 '', 4 ?}",
    ]
    assert read_quietly(tmp_path, HEADER + "\r\n".join(rows)) == {
        "sepal length": [5.1, None, 0, -1000],
        "grade": ["2", "n/a, late", "1", None],
        "note": ["it's 100%\n{ok}", "?", "NA", ""],
        "day": [date(2024, 2, 1), None, None, date(1970, 1, 1)],
        "at": [datetime(2024, 2, 1, 10, 30), None, None, None],
    }


def test_sparse_rows_may_not_unpack_without_limit(tmp_path):
    header = "@relation r\n" + "".join(f"@attribute w{c} real\n" for c in range(1000)) + "@data\n"
    with pytest.raises(ValueError, match=r"unpacks to over 100 MB\. .* max_unpacked_mb"):
        read_table(saved(tmp_path, header + "{}\n" * 13_000))
    path = saved(tmp_path, header + "{}\n" * 200)
    with pytest.raises(ValueError, match="unpacks to over 1 MB"):
        read_table(path, max_unpacked_mb=1)
    assert read_table(path, max_unpacked_mb=2).shape == (200, 1000)


def test_the_text_that_sparse_rows_leave_out_counts_towards_the_limit(tmp_path):
    content = f"@relation r\n@attribute a {{{'w' * 5000},z}}\n@data\n" + "{}\n" * 300
    with pytest.raises(ValueError, match="unpacks to over 1 MB"):
        read_quietly(tmp_path, content, max_unpacked_mb=1)


def test_cells_are_read_as_java_reads_them(tmp_path):
    year = date.today().year - 70
    forms = {"lap": "mm:ss", "born": "yy-MM-dd", "at": "yyyy-MM-dd HH:mmZ"}
    header = "".join(f"@attribute {name} date '{form}'\n" for name, form in forms.items())
    row = f"12:34,{year % 100:02}-05-06,'2024-01-01 01:00+0900',a\xa0b"
    columns = read_quietly(tmp_path, f"@relation r\n{header}@attribute s string\n@data\n{row}\n")
    lap, born, at, text = (cells[0] for cells in columns.values())
    assert (lap.minute, lap.second, born, text) == (12, 34, date(year, 5, 6), "a\xa0b")
    assert at.isoformat() == "2024-01-01T01:00:00+09:00"


def test_agrees_with_scipy_and_trains(tmp_path, capsys):
    rows = "".join(f"{row / 7},{'ab'[row % 2]},{int(row > 20)}\n" for row in range(40))
    content = "@relation r\n@attribute x numeric\n@attribute c {a,b}\n@attribute class {0,1}\n@data\n" + rows
    path = saved(tmp_path, content, "r.arff")
    expected = arff.loadarff(path)[0]
    levels = {name: expected[name].astype(str).tolist() for name in ("c", "class")}
    assert read_quietly(tmp_path, content) == {"x": expected["x"].tolist(), **levels}
    assert not main(["train", str(path), "--target", "class", "--model", str(tmp_path / "m")])
    capsys.readouterr()
    assert not main(["predict", str(tmp_path / "m"), str(path)])
    assert capsys.readouterr().out.split()[1:] == levels["class"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "1,3,x,?,?", "line 10: column 'grade' holds '3'"),
        (HEADER + "tall,1,x,?,?", "line 10: column 'sepal length' holds 'tall'"),
        (HEADER + "1,1,x,31/02/2024,?", "line 10: column 'day' holds '31/02/2024'"),
        (HEADER + "1,1,x", "line 10: the row does not fit"),
        (HEADER + "{9 1}", "line 10: the row does not fit"),
        (HEADER + "1,1,x,?,?,{5}", "line 10: the row has a weight"),
        ("@relation r\n@attribute bag relational\n", "line 2: expected @data, or an @attribute"),
        ("@relation r\n@attribute a real\n@attribute a real\n@data\n", "a name of its own"),
    ],
)
def test_a_fault_is_named_with_its_line(content, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read_quietly(tmp_path, content)
