"""Opening a file of any format, and `read_table`."""

import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa

from fasttree.data.alerts import warn
from fasttree.data.messages import Message
from fasttree.data.schema import Column
from fasttree.files.arff import Arff, is_arff
from fasttree.files.arrow import read_arrow
from fasttree.files.charsets import as_utf8
from fasttree.files.delimited import Delimited
from fasttree.files.parquet import Parquet
from fasttree.files.paths import paths_of
from fasttree.files.read_options import ReadOptions
from fasttree.files.table_file import TYPED_SOURCES, FileSource, TableFile
from fasttree.files.unpacking import unpack
from fasttree.files.workbooks import Workbook


@contextmanager
def open_table(
    path: str | os.PathLike[str],
    options: ReadOptions,
    *,
    keep_blank_rows: bool = False,
    trained_encoding: str | None = None,
) -> Iterator[TableFile]:
    """Find a file's format and layout. Any unpacked or recoded copy of it lives until the block ends."""
    path = os.fsdecode(path)
    label = "standard input" if path == "-" else path
    paths, root = paths_of(os.path.expanduser(path))
    with ExitStack() as cleanup:
        plain, kind = unpack(paths[0], label, options, cleanup)
        source: FileSource
        encoding = None
        if kind == "parquet":
            source = Parquet([plain, *paths[1:]], label, root if plain == paths[0] else None)
        elif len(paths) > 1:
            raise ValueError(f"{label} matches {len(paths)} files, and only Parquet can be read in parts.")
        elif kind == "arrow":
            source = read_arrow(plain, label, options)
        elif kind == "workbook":
            source = Workbook(plain, label, options)
        else:
            plain, encoding, notices = as_utf8(plain, label, options, cleanup, trained_encoding)
            source = (Arff if is_arff(plain) else Delimited)(plain, label, options)
            source.notices += notices
            if encoding != "UTF-8":
                source.details.append(encoding)
        if options.sheet is not None and kind != "workbook":
            raise ValueError(Message("`sheet` is for workbooks, and {label} is not one.", label=label))
        if options.skip_lines and isinstance(source, TYPED_SOURCES):
            raise ValueError(Message("`skip_lines` is for CSV and workbooks, and {label} is neither.", label=label))
        file = TableFile(source, label, options, keep_blank_rows, encoding)
        file.cleanup = cleanup
        yield file


def _line_numbers(given: Any) -> tuple[int, ...] | None:
    """Return `skip_lines` as a tuple. What is not a whole number is passed on, for ReadOptions to refuse."""
    if given is None:
        return None
    lines = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(operator.index(line) if isinstance(line, np.integer) else line for line in lines)


def _words(given: str | Iterable[object]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


def as_options(arguments: Mapping[str, Any]) -> ReadOptions:
    """Return the options among the arguments of `read_table` or `scan_table`."""
    given = {field.name: arguments[field.name] for field in fields(ReadOptions)}
    given["missing"], given["not_missing"] = _words(given["missing"]), _words(given["not_missing"])
    given["skip_lines"] = _line_numbers(given["skip_lines"])
    return ReadOptions(**given)


def wanted_columns(file: TableFile, categorical: str | Iterable[str]) -> dict[str, Column | None]:
    """Return all of a file's columns, as `TableFile.read` takes them."""
    text = {file.find(name) for name in _words(categorical)}
    return {name: Column(name, "category") if name in text else None for name in file.names}


def read_table(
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
) -> pa.Table:
    """A CSV, TSV, Parquet, Arrow, Excel or ARFF file, compressed or not, as an Arrow table.

    The separator, encoding, header and each column's type are found from the file. Where it can be read
    in two ways, a ValueError names the line and the option that settles it. A warning says what was left out.

    Parameters
    ----------
    path : str or path
        A file, a folder or pattern of Parquet parts, or "-" for standard input.
    categorical : str or list of str, default=()
        Columns to keep as text, although they spell numbers or dates.
    missing : str or list of str, default=()
        Cells that mark a gap, besides an empty one, NA, N/A, ?, null and the like.
    not_missing : str or list of str, default=()
        Those of the usual ones that do not.
    separator : str, default=None
        "comma", "semicolon", "tab", "bar", "whitespace" or one character.
    decimal : {".", ","}, default=None
        The mark before a number's fraction.
    date_order : {"dmy", "mdy", "ymd"}, default=None
        How to read a date such as 01/02/03.
    encoding : str, default=None
        Any that Python knows.
    header_line : int, default=None
        The line with the column names, from 1; 0 if there is none.
    skip_lines : int or list of int, default=None
        Lines, or a workbook's rows, to leave out: counted from 1, or if negative from the last that is not blank.
        An empty list says that lines which might be totals are rows.
    sheet : str, default=None
        The name of a workbook's sheet. By default the first that holds a table.
    max_unpacked_mb : int, default=None
        How far a compressed file may grow. By default to 100 MB or 500 times its size.

    Returns
    -------
    pyarrow.Table

    Examples
    --------
    >>> import fasttree
    >>> with open("prices.csv", "w") as file:
    ...     print("item;price", file=file)
    ...     print("tea;3,50", file=file)
    >>> fasttree.read_table("prices.csv").to_pylist()
    [{'item': 'tea', 'price': 3.5}]
    """
    options = as_options(locals())
    with open_table(path, options) as file:
        table = file.read(wanted_columns(file, categorical))
        for notice in file.new_notices():
            warn(notice)
    return table
