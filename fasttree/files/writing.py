"""Tables as the bytes of a CSV, Parquet or Excel file, batch by batch. No cell becomes a formula."""

import codecs
import io
import math
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fasttree.files.casting import as_text, is_text

_PIECE = 2**20
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH, _EXACT_DIGITS = 2**20, 2**14, 2**15 - 1, 15  # Excel's limits
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_HARMLESS = r"^ *([+-]|[+-](\d[\d.,']*|[.,]\d+)([eE][+-]?\d+)?%?) *$"


def _as_text(name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return as_text(values)
    except pa.ArrowException:
        raise ValueError(f"Column {name!r} has the type {values.type}, which only Parquet can hold.") from None


def _csv_cells(name: str, values: pa.ChunkedArray, alone: bool) -> pa.ChunkedArray:
    """Return the cells as they stand in a line. `alone` says that the table has no other column.

    Text that a spreadsheet would run gets an apostrophe in front, which makes it text there.
    """
    cells = _as_text(name, values).fill_null("")
    if is_text(values.type) or "binary" in str(values.type):
        formulas = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _HARMLESS))
        cells = pc.if_else(formulas, pc.binary_join_element_wise("'", cells, ""), cells)
        # Semicolons and tabs too: a spreadsheet that splits on them would start a new cell there.
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(pc.match_substring_regex(cells, '[",;\t\r\n]'), quoted, cells)
    return pc.if_else(pc.equal(cells, ""), '""', cells) if alone else cells  # an empty line would be no row


def _csv_lines(table: pa.Table, separator: str) -> bytes:
    cells = [_csv_cells(name, table.column(c), table.num_columns == 1) for c, name in enumerate(table.column_names)]
    return "".join(f"{line}\n" for line in pc.binary_join_element_wise(*cells, separator).to_pylist()).encode()


def _csv(tables: Iterable[pa.Table], separator: str) -> Iterator[bytes]:
    for number, table in enumerate(tables):
        lines = _csv_lines(table, separator)
        if number == 0:
            yield _csv_lines(pa.table({name: [name] for name in table.column_names}), separator)
        yield lines


def _gzipped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(wbits=31)
    yield from map(compressor.compress, pieces)
    yield compressor.flush()


def _parquet(tables: Iterator[pa.Table]) -> Iterator[bytes]:
    def drained() -> bytes:
        content = sink.getvalue()
        sink.seek(0)
        sink.truncate()
        return content

    sink, first = io.BytesIO(), next(tables)
    with pq.ParquetWriter(sink, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            yield drained()
            writer.write_table(table.cast(first.schema))
    yield drained()


def _with_byte_order_mark(pieces: Iterator[bytes], folder: str) -> Iterator[bytes]:
    """Excel reads UTF-8 only after a byte order mark, which other programs stumble on, so plain ASCII gets none."""
    with tempfile.SpooledTemporaryFile(_PIECE, dir=folder) as held:
        for piece in pieces:
            held.write(piece)
            if not piece.isascii():
                yield codecs.BOM_UTF8
                break
        held.seek(0)
        yield from iter(lambda: held.read(_PIECE), b"")
    yield from pieces


def _sheet_float(number: float | None) -> float | str | None:
    if number is None or math.isnan(number):
        return None
    return str(number) if math.isinf(number) else number


def _sheet_cells(name: str, values: pa.ChunkedArray) -> list[Any]:
    """Return numbers and booleans as they are; the rest, and whole numbers that Excel would round, as text."""
    kind = values.type
    if pa.types.is_boolean(kind):
        return values.to_pylist()
    if pa.types.is_floating(kind):
        return list(map(_sheet_float, values.to_pylist()))
    if pa.types.is_integer(kind):
        return [x if x is None or abs(x) < 10**_EXACT_DIGITS else str(x) for x in values.to_pylist()]
    return _as_text(name, values).to_pylist()


def _fits_a_cell(text: str) -> bool:
    """Excel counts UTF-16 units, of which an emoji takes two."""
    return len(text.encode("utf-16-le")) // 2 <= _CELL_LENGTH


def _check_texts(name: str, values: pa.ChunkedArray) -> None:
    limit = f"over {_CELL_LENGTH:,} characters, Excel's limit, in which an emoji counts as two. Write CSV or Parquet."
    if not _fits_a_cell(name):
        raise ValueError(f"The name of column {name[:40]!r}... has {limit}")
    if pa.types.is_primitive(values.type):
        return
    cells = _as_text(name, values)
    long_cells = cells.filter(pc.greater(pc.binary_length(cells), _CELL_LENGTH))  # no text has more units than bytes
    if not all(map(_fits_a_cell, long_cells.to_pylist())):
        raise ValueError(f"Column {name!r} has a text of {limit}")


def _checked_for_sheet(tables: Iterable[pa.Table]) -> list[pa.Table]:
    """Return all tables, once it is known that one sheet holds them. Writing is far slower than making them."""
    held, n_rows = [], 1
    for table in tables:
        n_rows += table.num_rows
        if n_rows > _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
            raise ValueError(f"A sheet holds {_SHEET_ROWS - 1:,} rows of {_SHEET_COLUMNS:,} columns. Write CSV.")
        for name, values in zip(table.column_names, table.columns, strict=True):
            _check_texts(name, values)
        held.append(table)
    return held


def _fill_sheet(book: Any, tables: Iterable[pa.Table]) -> None:
    sheet, n_rows = book.add_worksheet(), 0
    sheet.add_write_handler(str, lambda _, *cell: sheet.write_string(*cell))  # or "=1" and "{=1}" would be formulas
    sheet.freeze_panes(1, 0)
    for table in tables:
        columns = list(map(_sheet_cells, table.column_names, table.columns))
        if n_rows == 0:
            for c, (name, cells) in enumerate(zip(table.column_names, columns, strict=True)):
                longest = max([len(name.encode()), *(len(x.encode()) for x in cells[:100] if isinstance(x, str))])
                sheet.set_column(c, c, min(max(longest + 2, 10), 80))
            sheet.write_row(0, 0, table.column_names, book.add_format({"bold": True}))
            n_rows = 1
        for row in zip(*columns, strict=True):
            sheet.write_row(n_rows, 0, row)
            n_rows += 1


def _workbook(tables: Iterable[pa.Table]) -> Iterator[bytes]:
    try:
        import xlsxwriter
    except ImportError as error:
        raise ImportError('Writing .xlsx needs XlsxWriter. Run `pip install ".[excel]"` in a clone.') from error
    content, checked = io.BytesIO(), _checked_for_sheet(tables)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        with xlsxwriter.Workbook(content, settings) as book:
            _fill_sheet(book, checked)
    yield content.getvalue()


def encoded(tables: Iterator[pa.Table], path: str | None) -> Iterator[bytes]:
    """Encode the tables in the format that the file's extension names, or else as CSV. There must be at least one."""
    name = (path or "").lower()
    if name.endswith((".xls", ".xlsm", ".ods", ".json", ".zip", ".bz2", ".xz")):
        raise ValueError(f"Cannot write {path}: the output can be .csv, .tsv, either with .gz, .xlsx or .parquet.")
    if name.endswith((".parquet", ".pq")):
        return _parquet(tables)
    if name.endswith(".xlsx"):
        return _workbook(tables)
    pieces = _csv(tables, "\t" if name.removesuffix(".gz").endswith(".tsv") else ",")
    if path and name.endswith((".csv", ".tsv")):
        return _with_byte_order_mark(pieces, os.path.dirname(os.path.realpath(path)))
    return _gzipped(pieces) if name.endswith(".gz") else pieces
