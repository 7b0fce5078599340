"""`scan_table`: a file as a table that is never held whole.

Parquet is read where it lies. What a column of text cells holds can hang on its last cell, and parsing is slow. So a
file of separated values is parsed once into a temporary copy, and each of its columns is then converted whole, one at
a time, by the code that `read_table` uses.
"""

import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import pyarrow as pa

from fasttree.data.alerts import warn
from fasttree.data.scan import Scan, TemporaryFolder
from fasttree.data.schema import Column
from fasttree.files.delimited import Delimited
from fasttree.files.parquet import Parquet
from fasttree.files.reader import as_options, open_table, wanted_columns
from fasttree.files.table_file import TableFile

_STORED_ROWS = 2**14  # in one record batch of a stored column


class _StoredColumns:
    """Columns of equal length, each in a temporary file of its own."""

    def __init__(self) -> None:
        self.folder, self.n_rows = TemporaryFolder(), 0
        self.types: dict[str, pa.DataType] = {}
        self._paths: dict[str, str] = {}

    def add(self, name: str, values: pa.ChunkedArray) -> None:
        path = self._paths[name] = os.path.join(self.folder.path, f"{len(self._paths)}.arrow")
        self.types[name], self.n_rows = values.type, len(values)
        column = pa.table({name: values})
        with pa.OSFile(path, "wb") as file, pa.ipc.new_file(file, column.schema) as writer:
            for start in range(0, len(values), _STORED_ROWS):
                writer.write_table(column.slice(start, _STORED_ROWS).combine_chunks())

    def _stretch(self, name: str, stored_batches: range) -> pa.ChunkedArray:
        with pa.OSFile(self._paths[name]) as file:  # a wide table has more columns than a process may have open files
            reader = pa.ipc.open_file(file)
            return pa.chunked_array([reader.get_batch(k).column(0) for k in stored_batches])

    def read(self, names: list[str], n_rows: int) -> Iterator[pa.Table]:
        stored_batches, step = range(-(-self.n_rows // _STORED_ROWS)), max(n_rows // _STORED_ROWS, 1)
        for first in stored_batches[::step]:
            stretch = pa.table({name: self._stretch(name, stored_batches[first : first + step]) for name in names})
            yield from _slices(stretch, n_rows)


def _slices(table: pa.Table, n_rows: int) -> Iterator[pa.Table]:
    return (table.slice(start, n_rows) for start in range(0, table.num_rows, n_rows))


def _scan_text(file: TableFile, wanted: Mapping[str, Column | None], on_cells: Callable[[int], object]) -> Scan:
    stored, names = _StoredColumns(), list(wanted)
    positions = {name: c for c, name in enumerate(names)}
    path = os.path.join(stored.folder.path, "cells.arrow")
    with pa.OSFile(path, "wb") as copy, pa.ipc.new_file(copy, pa.schema(dict.fromkeys(names, pa.string()))) as writer:
        for batch in file.batches(names):
            writer.write_table(batch.combine_chunks())
            on_cells(batch.num_rows * batch.num_columns)

    def cells_of(name: str) -> pa.ChunkedArray:
        with pa.OSFile(path) as copy:
            only_this = pa.ipc.IpcReadOptions(included_fields=[positions[name]])
            return pa.ipc.open_file(copy, options=only_this).read_all().column(0)

    for name, values in file.convert_apart(cells_of, wanted):
        stored.add(name, values)
        on_cells(len(values))
    os.remove(path)
    schema = pa.schema({name: stored.types[name] for name in names if name in stored.types})
    return Scan(file.label, schema, stored.n_rows, stored.read)


def _scan_parquet(file: TableFile, source: Parquet, wanted: Mapping[str, Column | None]) -> Scan:
    def read(names: list[str], n_rows: int) -> Iterator[pa.Table]:
        for batch in source.batches(names, n_rows):
            yield file.convert(batch, {name: wanted[name] for name in names})

    weakref.finalize(read, file.cleanup.pop_all().close)  # an unpacked copy must last as long as the scan
    schema = file.convert(source.schema(list(wanted)).empty_table(), wanted).schema
    return Scan(file.label, schema, source.n_rows, read, source.stamp, source.first_stamp)


def scan_file(
    file: TableFile, wanted: Mapping[str, Column | None], on_cells: Callable[[int], object] = lambda _: None
) -> Scan:
    """Return the scan of what `file.read(wanted)` returns. It can be read after the file is closed."""
    if isinstance(file.source, Delimited):
        scan = _scan_text(file, wanted, on_cells)
    elif isinstance(file.source, Parquet):
        scan = _scan_parquet(file, file.source, wanted)
    else:  # the other formats are held whole once they are open
        table = file.read(wanted)
        scan = Scan(file.label, table.schema, table.num_rows, lambda names, n: _slices(table.select(names), n))
    return replace(scan, on_cells=on_cells)


def scan_table(
    path: str | os.PathLike[str],
    *,
    categorical: str | Iterable[str] = (),
    missing: str | Iterable[str] = (),
    not_missing: str | Iterable[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    skip_lines: int | Iterable[int] | None = None,
    sheet: str | None = None,
    max_unpacked_mb: int | None = None,
) -> Scan:
    """A file or folder as a table that is read in batches, for one that is larger than memory.

    It has the rows, types, warnings and refusals of `read_table`. `fit`, `predict`, `score` and `evaluate` take it
    as X, and then take the names of its columns for the target, the weights, the groups and the times. A text file
    is parsed now, into a temporary copy that is deleted with the scan.

    Parameters
    ----------
    path : str or path
        A file, a folder or pattern of Parquet parts, or "-" for standard input.
    categorical, missing, not_missing, separator, decimal, date_order, encoding : optional
        How cells are read, as for `read_table`.
    header_line, skip_lines, sheet, max_unpacked_mb : optional
        Which are read, as for `read_table`.

    Returns
    -------
    Scan
        Like an Arrow table, it has `schema`, `column_names`, `num_rows`, `select`, `drop_columns` and `scan[name]`.
        `batches()` yields its rows as Arrow tables.

    Examples
    --------
    >>> import fasttree
    >>> with open("loans.csv", "w") as file:
    ...     print("debt,late", *(f"{k % 10},{k % 10 > 6}" for k in range(100)), sep="\\n", file=file)
    >>> scan = fasttree.scan_table("loans.csv")
    >>> fasttree.HistGradientBoostingClassifier().fit(scan, "late").score(scan, "late")
    1.0
    """
    options = as_options(locals())
    with open_table(path, options) as file:
        scan = scan_file(file, wanted_columns(file, categorical))
        for notice in file.new_notices():
            warn(notice)
    return scan
