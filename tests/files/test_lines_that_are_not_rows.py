"""Headings, totals and notes are left out where the file proves them, and otherwise refused with their mend."""

from unittest import mock

import pytest
from saving import as_csv, read_quietly, read_with_notices

from fasttree.files import delimited
from fasttree.files.table_file import TableFile

NAMES = ["shop", "kind", "sold", "weight"]
ROWS = [[f"shop {k}", "ab"[k % 2], 3 + k * 7 % 11, 1.25 + k] for k in range(24)]
COLUMNS = {name: list(cells) for name, *cells in zip(NAMES, *ROWS, strict=True)}
CLEAN = as_csv([NAMES, *ROWS])


def sums(label, rows):
    return [label, "", sum(row[2] for row in rows), sum(row[3] for row in rows)]


@pytest.mark.parametrize("label", ["Total", "Итого", "Yhteensä", "전체", ""])
def test_a_last_row_of_sums_is_left_out_in_any_language(label, tmp_path):
    columns, notices = read_with_notices(tmp_path, CLEAN + as_csv([sums(label, ROWS)]))
    assert columns == COLUMNS
    assert "left out the last row" in notices


def test_sums_are_found_across_batches(tmp_path):
    with (
        mock.patch.object(delimited, "_BLOCK_CHARACTERS", 0),
        mock.patch.object(TableFile, "_whole_table", return_value=None),
    ):
        assert read_with_notices(tmp_path, CLEAN + as_csv([sums("Razem", ROWS)]))[0] == COLUMNS


@pytest.mark.parametrize(
    "content", ["k,n\nEsso,7\nAral,9\nTotal,4\n", "k,n\na,1\nb,2\nc,3\n", "k,n\nAnn,1\nBo,2\nCyrus,\n"]
)
def test_a_last_row_that_only_resembles_totals_or_a_note_is_kept(content, tmp_path):
    assert len(read_quietly(tmp_path, content)["k"]) == 3


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("k,n\n" + "".join(f"p{k},{2**k}\n" for k in range(14)), 15),
        (CLEAN + as_csv([sums("Somme", ROWS), ["Max", "", 13, 24.25]]), 26),
        ("k,a,b\np,1,10\nq,2,30\nr,4,20\ns,3,60\nMedia,2.5,30\n", 6),
    ],
    ids=["nearly the sum", "not the last row", "means"],
)
def test_a_row_that_may_sum_up_the_others_is_refused(content, line, tmp_path):
    with pytest.raises(ValueError, match=rf"skip_lines=\[{line}\]"):
        read_quietly(tmp_path, content)


def test_totals_that_do_not_add_up_need_the_users_word(tmp_path):
    content = CLEAN + "Total,,9000,9000.5\n"
    with pytest.raises(ValueError, match=r"line 26 may sum up.*skip_lines=\[26\].*skip_lines=\[\]"):
        read_quietly(tmp_path, content)
    assert read_quietly(tmp_path, content, skip_lines=[-1]) == COLUMNS
    assert read_quietly(tmp_path, content, skip_lines=[])["shop"][-1] == "Total"


@pytest.mark.parametrize(("are_above", "lines"), [(False, [10, 19, 28]), (True, [2, 11, 20])])
def test_subtotals_are_refused_with_their_lines(are_above, lines, tmp_path):
    rows = [NAMES]
    for start in 0, 8, 16:
        group = ROWS[start : start + 8]
        subtotal = [f"Zone {start}", "a", *sums("", group)[2:]]
        rows += [subtotal, *group] if are_above else [*group, subtotal]
    with pytest.raises(ValueError, match="may be a total") as refusal:
        read_quietly(tmp_path, as_csv(rows))
    assert f"skip_lines={lines}" in str(refusal.value)
    assert read_quietly(tmp_path, as_csv(rows), skip_lines=lines) == COLUMNS


@pytest.mark.parametrize(
    "notes",
    ["Quelle: Amt\n", "\nProvisional figures only\nAll rights reserved\n\n", "* geschätzt,,,\n", "出典：調査, 2020\n"],
)
def test_notes_below_the_table_are_left_out(notes, tmp_path):
    columns, notices = read_with_notices(tmp_path, CLEAN + notes)
    assert columns == COLUMNS
    assert "left out the notes below the table" in notices
    assert read_with_notices(tmp_path, CLEAN + as_csv([sums("Summa", ROWS)]) + notes)[0] == COLUMNS


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (CLEAN + "shop 24\n", 26),
        (as_csv([NAMES, ["Name of shop", "Kind of shop", "Items sold", "Weight"], *ROWS]), 2),
        (as_csv([NAMES, ["", "Antwort", "", ""], *ROWS]), 2),
        (as_csv([NAMES, *ROWS[:5], NAMES, *ROWS[5:]]), 7),
    ],
    ids=["cut short", "second heading", "survey", "joined files"],
)
def test_a_doubtful_line_is_refused_and_can_be_skipped(content, line, tmp_path):
    with pytest.raises(ValueError, match=rf"line {line}\b.*skip_lines=\[{line}\]"):
        read_quietly(tmp_path, content)
    assert read_quietly(tmp_path, content, skip_lines=line) == COLUMNS


def test_a_first_row_of_limits_is_not_taken_for_units(tmp_path):
    content = as_csv([NAMES, ["", "", "<1", "<0.5"], *ROWS])
    with pytest.raises(ValueError, match="line 2 is unlike the rows below it"):
        read_quietly(tmp_path, content)
    assert len(read_quietly(tmp_path, content, header_line=1, missing=["<1", "<0.5"])["sold"]) == 25


def test_skipped_lines_may_hold_anything_and_the_others_keep_their_numbers(tmp_path):
    assert read_quietly(tmp_path, '"open\nv\n1\nx;y;z\n2\nend\n\n', skip_lines=[1, 4, -1]) == {"v": [1, 2]}
    with pytest.raises(ValueError, match=r"line 5: the row has 1 cell.*skip_lines=\[3, 5\]"):
        read_quietly(tmp_path, "a,b\n1,2\n?\n3,4\n5\n", skip_lines=[3])
