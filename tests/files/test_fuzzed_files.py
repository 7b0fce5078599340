"""Any content gives a table or a refusal in our own words, and the fast way of reading agrees with the careful one."""

from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from saving import read_with_notices

from fasttree.files.table_file import TableFile

PIECES = [
    *("1", "-2", "007", "1.5", "1,5", "1.234", '"1,234"', "1e5", "1e999", "inf", "9" * 19, "5%", "$3", "(4)"),
    *(
        "2024-01-31",
        "2024-01-31 10:00",
        "2024-01-31T10:00:00Z",
        "31/01/2024",
        "9999-12-31 23:59:59",
        "10:30",
        "2024-01",
    ),
    *("true", "FALSE", "a", "Total", "青", "NA", "", " ", '"', '""', '"x\ny"', "#", "\0", "\ufeff", "\r", ";", "\t"),
]
FINDINGS = [
    "p\n" + "2024-01-31\n" * 210 + "0000-01-01\n",
    "p\n" + "2024-01-31 10:00\n" * 210 + "0000-01-01\n",
]


def outcome(folder, content):
    try:
        return read_with_notices(folder, content)[0]
    except ValueError as error:
        if type(error) is not ValueError or "table.csv" not in str(error):
            raise
        return str(error)


def check(folder, content):
    fast = outcome(folder, content)
    with mock.patch.object(TableFile, "_whole_table", return_value=None):
        assert fast == outcome(folder, content)


@st.composite
def tables(draw):
    """Columns that start evenly, beyond the rows that are looked at first, and end in anything."""
    pieces = st.sampled_from(PIECES)
    usual = draw(st.lists(pieces, min_size=1, max_size=3))
    last = st.tuples(*(st.just(cell) | pieces | st.builds(str.__add__, pieces, pieces) for cell in usual))
    rows = [list("pqr"[: len(usual)]), *[usual] * draw(st.sampled_from([0, 2, 210])), *draw(st.lists(last, max_size=3))]
    separator = draw(st.sampled_from(",;"))
    return "".join(separator.join(row) + "\n" for row in rows)


@given(tables())
def test_generated_tables(tmp_path_factory, content):
    check(tmp_path_factory.getbasetemp(), content)


@pytest.mark.parametrize("content", FINDINGS, ids=range(len(FINDINGS)))
def test_findings(tmp_path, content):
    check(tmp_path, content)
