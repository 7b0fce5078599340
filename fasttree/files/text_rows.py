"""Rows whose cells are still text, as a sheet or a text file gives them, and which of them are blank."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# Besides white space: a byte-order mark, a zero-width space, and what pads or ends old exports.
PADDING = " \t\r\n\v\f\xa0\u2009\u202f\u3000\ufeff\u200b\0\x1a"

_SIGN_STARTS = ~np.isin(np.arange(256), [sign.encode()[0] for sign in PADDING])


class Record(NamedTuple):
    line: int  # the first that it is on, counting from 1
    last_line: int
    cells: list[str]


class Block(NamedTuple):
    cells: pa.Table
    lines: NDArray[np.intp]  # where each row starts


def is_blank(cells: Iterable[str]) -> bool:
    return not any(cell.strip(PADDING) for cell in cells)


def text_table(rows: Iterable[list[str]], names: list[str]) -> pa.Table:
    return pa.table([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], names=names)


def offsets_and_bytes(cells: pa.StringArray) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Return views of Arrow's own memory. The array must have a cell."""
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
    """Return the rows with nothing in any cell."""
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
