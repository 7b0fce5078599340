"""A workbook holds every cell as it is, or is refused before any is written."""

import pyarrow as pa
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from fasttree.files.writing import encoded

LONGEST = "🌳" * 16383 + "a"  # 32,767 UTF-16 units


def workbook(*tables):
    return b"".join(encoded(iter(tables), "out.xlsx"))


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
@pytest.mark.parametrize("text", [LONGEST, "树" * 32767, "<r><t>a</t></r>", "<r>&</r>"], ids=len)
def test_text_comes_back_with_the_cell_beside_it(text, tmp_path):
    (tmp_path / "out.xlsx").write_bytes(workbook(pa.table({text: [text], "n": [1]})))
    with CalamineWorkbook.from_path(tmp_path / "out.xlsx") as book:
        assert book.get_sheet_by_index(0).to_python() == [[text, "n"], [text, 1]]


@pytest.mark.parametrize(
    "table",
    [
        pa.table({"note": ["", LONGEST + "a"]}),
        pa.table({"note": pa.array([LONGEST + "a"]).dictionary_encode()}),
        pa.table({"note": [b"a" * 32768]}),
        pa.table({LONGEST + "a": [1]}),
    ],
    ids=["text", "levels", "bytes", "heading"],
)
def test_text_that_is_too_long_is_refused(table):
    with pytest.raises(ValueError, match="over 32,767 characters"):
        workbook(table)


def test_too_many_rows_are_refused_before_the_first_is_written(monkeypatch):
    monkeypatch.delattr(xlsxwriter, "Workbook")
    with pytest.raises(ValueError, match="1,048,575 rows"):
        workbook(*[pa.table({"n": pa.nulls(2**18, pa.int8())})] * 4)
