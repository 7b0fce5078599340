"""Where the table is among the rows of a sheet or a text file: below any title, above any totals."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fasttree.data.tables import repeated
from fasttree.files.read_options import ReadOptions, shown

# Besides white space: a byte-order mark, a zero-width space, and what pads or ends old exports.
PADDING = " \t\r\n\v\f\xa0\u2009\u202f\u3000\ufeff\u200b\0\x1a"
HEAD_ROWS = 200

_SIGN_STARTS = ~np.isin(np.arange(256), [sign.encode()[0] for sign in PADDING])
_MOST_TITLE_ROWS = 50
_FIGURES = re.compile(r"[-+−(]?[$€£¥]?[-+]?[.,]?\d[\d\s.,:/'T+-]*(?:[eE][-+]?\d+)?[)%]?")
_TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|totale|totaal|合计|总计|合計|總計", re.IGNORECASE)


class Record(NamedTuple):
    line: int  # the first that it is on, counting from 1
    last_line: int
    cells: list[str]


class Block(NamedTuple):
    cells: pa.Table
    lines: NDArray[np.intp]  # where each row starts


@dataclass(frozen=True)
class Layout:
    names: list[str]
    named: list[bool]  # otherwise the name is made up
    last_header_line: int
    notices: list[str]
    may_be_data: bool = False  # the row that was taken for the header


def is_blank(cells: Iterable[str]) -> bool:
    return not any(cell.strip(PADDING) for cell in cells)


def is_figure(cell: str) -> bool:
    return len(cell) < 40 and _FIGURES.fullmatch(cell) is not None


def _cell(row: Sequence[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _data_like_cells(row: Sequence[str], below: Sequence[Sequence[str]]) -> Iterator[bool]:
    return (
        bool(cell) and (is_figure(cell) or any(cell == _cell(other, c) for other in below))
        for c, cell in enumerate(row)
    )


def _heads_figures(row: Sequence[str], above: Sequence[Sequence[str]], below: Sequence[Sequence[str]]) -> bool:
    """Whether some column has figures all the way down from this row, but nowhere else."""
    return bool(below) and any(
        all(is_figure(_cell(other, c)) for other in below[:5]) and not any(is_figure(_cell(o, c)) for o in above)
        for c in range(len(row))
    )


def _header_position(rows: list[list[str]], lines: list[int]) -> int:
    """The first row that names every column in use, or failing that most of them."""
    filled = Counter(c for row in rows[len(rows) // 2 :] for c, cell in enumerate(row) if cell)
    used = sorted(filled)
    top = range(min(len(rows), _MOST_TITLE_ROWS))
    broad = [r for r in top if 2 * sum(bool(_cell(rows[r], c)) for c in used) > len(used)]
    if len(used) == 2 and len(rows[0]) == 2 and not rows[0][0]:  # a data frame's index has no name
        return 0
    first = next((r for r in broad if not rows[r][0].startswith(("# ", "```"))), broad[0] if broad else 0)
    for r in (r for r in broad if r >= first):
        row, below = rows[r], rows[r + 1 :]
        if not all(_cell(row, c) for c in used[1:]) or any(_data_like_cells(row, below)):
            continue
        above = rows[first]
        incomplete = not all(_cell(above, c) for c in used[1:]) or repeated([cell for cell in above if cell])
        set_apart = r > 0 and lines[r] > lines[r - 1] + 1
        if r > first and (set_apart or (incomplete and r <= first + 2)) and _heads_figures(row, [], below):
            return r if incomplete or _heads_figures(row, rows[:r], below) or len(used) < 4 else first
    is_data = first > 0 and 2 * sum(_data_like_cells(rows[first], rows[first + 1 :])) >= len(used)
    return 0 if is_data and not _is_numbered_header(rows[first], rows[first + 1 :]) else first


def _is_units_row(rows: list[list[str]], options: ReadOptions) -> bool:
    """Whether the first row has short words above columns of figures, and nothing that the rows below have."""
    if len(rows) < 4 or options.header_line is not None or any(_data_like_cells(rows[0], rows[1:])):
        return False
    filled = [c for c, cell in enumerate(rows[0]) if cell not in options.gap_words]
    below = {c: [cell for row in rows[1:9] if (cell := _cell(row, c)) not in options.gap_words] for c in filled}
    over_figures = {c for c in filled if len(below[c]) > 2 and all(map(is_figure, below[c]))}
    units = {rows[0][c] for c in over_figures}
    only_units = all(c in over_figures or rows[0][c] == "-" for c in filled) and len(filled) < len(rows[0])
    return bool(units) and max(map(len, units)) <= 12 and (len(units) > 1 or only_units)


def _is_numbered_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Years or positions, and no word that the rows below have too."""
    figures = [cell for cell in row if is_figure(cell)]
    whole = 1 < len(figures) == sum(_data_like_cells(row, below)) and all(cell.isdecimal() for cell in figures)
    return whole and len({int(b) - int(a) for a, b in pairwise(figures)} - {1, 5, 10}) == 0


def find_layout(head: Sequence[Record], label: str, unit: str, options: ReadOptions) -> Layout:
    """`head` is the first records, from the header on if the options say where that is."""
    records = [record for record in head if not is_blank(record.cells)]
    if not records:
        after = f" from {unit} {options.header_line} on" if options.header_line else ""
        raise ValueError(f"{label} is empty{after}.")
    rows = [[cell.strip(PADDING) for cell in record.cells] for record in records[:HEAD_ROWS]]
    if options.header_line == 0:
        width = len(rows[0])
        return Layout([f"column_{c + 1}" for c in range(width)], [False] * width, records[0].line - 1, [])
    at = 0 if options.header_line else _header_position(rows, [record.line for record in records])
    header, line = [unicodedata.normalize("NFC", cell).replace("\0", "") for cell in rows[at]], records[at].line
    twice = repeated([name for name in header if name])
    if twice:
        first, second = [c + 1 for c, name in enumerate(header) if name == twice[0]][:2]
        raise ValueError(
            f"{label}, {unit} {line}: columns {first} and {second} have the same name, {shown(twice[0])}. Rename the "
            f"duplicate; or give {options.hint('header_line')} if the names are elsewhere, and "
            f"{options.hint('header_line', 0)} if there are none."
        )
    notices = []
    may_be_data = options.header_line is None and any(_data_like_cells(header, rows[at + 1 :]))
    if at:
        notices.append(
            f"{label}: took {unit} {line} for the column names, and skipped what is above it, from "
            f"{shown(next(filter(None, rows[0])))} on. {options.hint('header_line')} chooses another."
        )
    elif (
        options.header_line is None
        and 2 * sum(_data_like_cells(header, rows[1:])) > len(header)
        and not _is_numbered_header(header, rows[1:])
    ):
        notices.append(
            f"{label}: {unit} {line} was taken for the column names, but looks like data. If the file has no "
            f"names, give {options.hint('header_line', 0)}."
        )
    if _is_units_row(rows[at + 1 :], options):
        at += 1
        notices.append(f"{label}: skipped {unit} {records[at].line}, which looks like a row of units, not of data.")
    taken = set(header)
    names = []
    for c, name in enumerate(header):
        while not name or (not header[c] and name in taken):
            name = f"{name}_" if name else f"column_{c + 1}"
        names.append(name)
    return Layout(names, list(map(bool, header)), records[at].last_line, notices, may_be_data)


def text_table(rows: Iterable[list[str]], names: list[str]) -> pa.Table:
    return pa.table([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], names=names)


def offsets_and_bytes(cells: pa.StringArray) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Arrow's own memory, not a copy. The array must have a cell."""
    _, offsets, text = cells.buffers()
    return np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset), np.frombuffer(text or b"", np.uint8)


def _all_start_with_signs(column: pa.ChunkedArray) -> bool:
    """A quick proof that no cell of text is blank: none starts with a byte that padding starts with."""
    for cells in filter(len, column.chunks):
        starts, text = offsets_and_bytes(cells)
        if cells.null_count or np.any(starts[1:] == starts[:-1]) or not _SIGN_STARTS.take(text.take(starts[:-1])).all():
            return False
    return True


def blank_rows(table: pa.Table) -> NDArray[np.intp]:
    """The rows with nothing in any cell."""
    rows = None
    for column in sorted(table.columns, key=lambda column: (column.null_count, pa.types.is_string(column.type))):
        cells = column if rows is None else column.take(rows)
        is_text = pa.types.is_string(cells.type)
        if _all_start_with_signs(cells) if is_text else cells.null_count == 0:
            return np.empty(0, np.intp)
        empty = pc.equal(pc.utf8_trim(cells, PADDING), "").fill_null(True) if is_text else cells.is_null()
        found = np.flatnonzero(empty.to_numpy())
        rows = found if rows is None else rows[found]
    return np.empty(0, np.intp) if rows is None else rows


def totals_label(last_row: pa.Table, above: pa.Table) -> str | None:
    """The word that marks the last row as sums, if it has such a word and otherwise only figures."""
    cells = [column[0].as_py() for column in last_row.columns]
    filled = [(c, text) for c, cell in enumerate(cells) if cell is not None and (text := str(cell).strip(PADDING))]
    if len(filled) < 2 or above.num_rows < 2:
        return None
    (c, word), *others = filled
    if not _TOTAL.fullmatch(word.rstrip(":：")) or not all(is_figure(text) for _, text in others):
        return None
    return None if pc.any(pc.equal(above.column(c), cells[c])).as_py() else word
