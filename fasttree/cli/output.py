"""Tables as CSV or Parquet, written batch by batch and never left half-written."""

import io
import os
import zlib
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fasttree.cli.arguments import UsageError
from fasttree.cli.console import Console
from fasttree.files.reader import is_text
from fasttree.model.atomic import write_atomically

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_HARMLESS = r"^ *([+-]|[+-](\d[\d.,']*|[.,]\d+)([eE][+-]?\d+)?%?) *$"


def check_destination(path: str | None, inputs: Iterable[str | None]) -> None:
    """Before the work, so that none is wasted and no input is lost."""
    if path is None or path == "-":
        return
    if not path or os.path.isdir(path):
        raise IsADirectoryError(f"Cannot write {path!r}: give the name of a file, not of a folder.")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {os.path.dirname(path)}.")
    if os.path.isfile(path) and any(
        given and os.path.exists(given) and os.path.samefile(given, path) for given in inputs
    ):
        raise UsageError(f"Writing {path} would overwrite an input. Choose another name.")


def write(path: str | None, pieces: Iterable[bytes], console: Console) -> None:
    if path is not None and path != "-":
        write_atomically(path, pieces)
        return
    for piece in pieces:
        console.write(piece)


def _csv_cells(name: str, values: pa.ChunkedArray, alone: bool) -> pa.ChunkedArray:
    """Text that a spreadsheet would run gets an apostrophe in front, which makes it text there."""
    try:
        cells = values.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        raise ValueError(f"Column {name!r} has the type {values.type}, which CSV cannot hold. Write Parquet.") from None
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


def encoded(tables: Iterator[pa.Table], path: str | None) -> Iterator[bytes]:
    """In the format that the file's extension names. There must be at least one table."""
    name = (path or "").lower()
    if name.endswith((".xlsx", ".xls", ".ods", ".json", ".zip", ".bz2", ".xz")):
        raise UsageError(f"Cannot write {path}: the output can be .csv, .tsv, either with .gz, or .parquet.")
    if name.endswith((".parquet", ".pq")):
        return _parquet(tables)
    pieces = _csv(tables, "\t" if name.removesuffix(".gz").endswith(".tsv") else ",")
    return _gzipped(pieces) if name.endswith(".gz") else pieces
