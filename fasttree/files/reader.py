"""Reading a table from a file, whole or in batches."""

import operator
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasttree.data.alerts import counted, did_you_mean, first_few, warn
from fasttree.data.schema import Column
from fasttree.files.arff import Arff, is_arff
from fasttree.files.arrow import HeldTable, read_arrow
from fasttree.files.casting import as_text
from fasttree.files.cells import CellReader
from fasttree.files.charsets import as_utf8, is_unicode
from fasttree.files.delimited import Delimited
from fasttree.files.parquet import Parquet
from fasttree.files.paths import paths_of
from fasttree.files.read_options import ReadOptions, shown
from fasttree.files.spelled_dates import has_year_zero
from fasttree.files.spelling import Spelling
from fasttree.files.table_bounds import HEAD_ROWS, blank_rows
from fasttree.files.totals import judge_last_row, subtotal_rows
from fasttree.files.unpacking import unpack
from fasttree.files.workbooks import Workbook

Source = Delimited | Workbook | Parquet | HeldTable
_TYPED = (Parquet, HeldTable)  # the others give cells of text
_MOST_LINES_LISTED = 100


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


class TableFile:
    """An open file, whose column names are known and whose rows are still to be read.

    With `keep_blank_rows`, a row of empty cells between others is a row, so that results line up with the file.
    """

    def __init__(
        self, source: Source, label: str, options: ReadOptions, keep_blank_rows: bool, encoding: str | None = None
    ) -> None:
        self.encoding = encoding  # of a text file
        self.source, self.label, self._options, self._keep_blank_rows = source, label, options, keep_blank_rows
        self.names, self.unreadable = source.names, source.unreadable if isinstance(source, Parquet) else []
        self._by_folded: dict[str, list[str]] = {}
        # An unnamed index is left out, but a model that was trained on it still finds it.
        for name in self.names + (source.index_names if isinstance(source, Parquet) else []):
            self._by_folded.setdefault(_folded(name), []).append(name)
        # Semicolons are the sign of a region in which 1.234 may well be a thousand and more.
        usual_decimal = None if isinstance(source, Delimited) and source.separator == ";" else "."
        self._cells = CellReader(
            options, self.locate, usual_decimal, source.typed_fractions if isinstance(source, Workbook) else {}
        )
        self._n_taken = 0
        for notice in source.notices:
            self._notify(notice)
        for name in self.unreadable:
            self._notify(f"{label}: left out {name!r}, a column of 128-bit integers.", name)

    def _notify(self, message: str, column: str = "") -> None:
        self._cells.notices[column, message] = None

    def new_notices(self, skip: Collection[str] = ()) -> list[str]:
        """What the user should know and has not been given yet, except about the columns to `skip`."""
        notices = list(self._cells.notices)[self._n_taken :]
        self._n_taken += len(notices)
        return [message for column, message in notices if column not in skip]

    def remarks(self, name: str) -> list[str]:
        return self._cells.remarks.get(name, [])

    def spelled_gaps(self, name: str) -> list[str]:
        """The words, such as NA, that were read as gaps but could be levels of the column."""
        return self._cells.spelled_gaps.get(name, [])

    def spelling(self, name: str) -> Spelling:
        """Return how the column was spelled in the rows that have been read."""
        return self._cells.spelling(name)

    def follow(self, name: str, spelling: Spelling) -> None:
        """Read the column as another file spelled it, except where an option says otherwise."""
        self._cells.trained[name] = spelling

    def foreign_clock(self, name: str) -> int | None:
        """Return the first row whose offset from UTC is not that of the column's zone, if there is one."""
        return self._cells.foreign_clocks.get(name)

    def has_guessed_encoding(self, trained: str | None) -> bool:
        encoding = self.encoding or "UTF-8"
        return self._options.encoding is None and encoding != trained and not is_unicode(encoding)

    def match(self, name: str) -> str | None:
        """The column of this name, or the only one that differs from it just in letter case, spaces or underscores."""
        alike = self._by_folded.get(_folded(name), [])
        return name if name in alike else alike[0] if len(alike) == 1 else None

    def find(self, name: str, role: str = "") -> str:
        found = self.match(name)
        if found is not None:
            return found
        if name in self.unreadable:
            raise ValueError(f"{self.label}: cannot read {name!r}{role}: it holds 128-bit integers. Save it as Int64.")
        listed = first_few(self.names, 12, shown)
        hint = did_you_mean(name, self.names) or f" Its columns are {listed}."
        if len(self.names) == 1 and isinstance(self.source, Delimited):
            hint = f" Its only column is {listed}; if there should be more, give {self._options.hint('separator')}."
        if not isinstance(self.source, _TYPED) and self.source.layout.may_be_data:
            hint += (
                f" If the file has no row of names, give {self._options.hint('header_line', 0)}, which names the "
                f"columns column_1 to column_{len(self.names)}."
            )
        raise ValueError(f"{self.label} has no column {name!r}{role}.{hint}")

    def locate(self, row: int) -> str:
        """Where a row of the table is in the file. This reads the file again, so it is for messages only."""
        if isinstance(self.source, Arff):
            return f"{self.label}, line {self.source.lines[row]:,}"
        if isinstance(self.source, _TYPED) or not (lines := self._lines_of([row])):
            return f"{self.label}, data row {row + 1:,}"
        return f"{self.label}, {'row' if isinstance(self.source, Workbook) else 'line'} {lines[0]:,}"

    def _lines_of(self, rows: Sequence[int]) -> list[int]:
        """Return the lines on which these rows, which are in rising order, start."""
        found, n_above = list[int](), 0
        for cells, lines in () if isinstance(self.source, _TYPED) else self.source.blocks():
            lines = lines if self._keep_blank_rows else np.delete(lines, blank_rows(cells))
            found += [int(lines[row - n_above]) for row in rows if n_above <= row < n_above + len(lines)]
            n_above += len(lines)
            if len(found) == len(rows):
                break
        return found

    def _refuse_doubtful(self, rows: Sequence[int], finding: str) -> None:
        """Rows that may not be data need the user's word. An empty `skip_lines` says that they are."""
        if self._options.skip_lines == ():
            return
        mend = self._options.skip_hint(self._lines_of(rows[:_MOST_LINES_LISTED]))
        if len(rows) > _MOST_LINES_LISTED:
            mend += f" and the other {len(rows) - _MOST_LINES_LISTED:,} such lines"
        raise ValueError(
            f"{self.locate(rows[0])} {finding}. Give {mend} to leave out what is not data, or "
            f"{replace(self._options, skip_lines=None).skip_hint([])} if every line is a row."
        )

    def _refuse_repeated_header(self, batch: pa.Table, first_row: int) -> None:
        """Joining files leaves their headers among the rows."""
        if isinstance(self.source, _TYPED) or len(self.names) < 2 or set(batch.schema.types) != {pa.string()}:
            return
        rows = np.arange(batch.num_rows)
        for name in compress(self.names, self.source.layout.named):
            cells = batch[name] if len(rows) == batch.num_rows else batch[name].take(rows)
            rows = rows[pc.equal(cells, name).to_numpy()]
            if not len(rows):
                return
        if any(self.source.layout.named):
            self._refuse_doubtful((first_row + rows).tolist(), "repeats the column names")

    def _body(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Without blank rows and a last row of totals. The last filled row is held back until more follow."""
        last = above = None
        n_blanks = 0  # since the last filled row
        n_given, given = 0, list[pa.Table]()  # of the rows that were yielded, the number and the last few
        for batch in batches:
            blanks = blank_rows(batch)
            if len(blanks):
                filled = np.delete(np.arange(batch.num_rows), blanks)
                end = int(filled[-1]) + 1 if len(filled) else 0
                n_after, batch = batch.num_rows - end, batch[:end] if self._keep_blank_rows else batch.take(filled)
            else:
                n_after = 0
            if batch.num_rows:
                parts = [] if last is None else [last]
                if self._keep_blank_rows and (n_blanks or len(blanks) > n_after):
                    self._notify(f"{self.label} has rows with nothing in them, which are kept as rows of gaps.")
                    parts.append(pa.table([pa.repeat("", n_blanks)] * batch.num_columns, schema=batch.schema))
                rows = pa.concat_tables([*parts, batch])
                if above is not None:
                    n_given, given = n_given + above.num_rows, [above[max(above.num_rows - HEAD_ROWS, 0) :]]
                    yield above
                self._refuse_repeated_header(rows, n_given)
                above, last, n_blanks = rows[:-1], rows[-1:], 0
            n_blanks += n_after
        if above is None or last is None:
            return
        if n_blanks and self._keep_blank_rows:
            self._notify(f"{self.label} ends with {counted(n_blanks, 'empty row')}, left out.")
        rows = pa.concat_tables([above, last])

        def all_rows() -> Iterable[pa.Table]:
            if n_given == 0 or isinstance(self.source, _TYPED):
                return [rows]
            return (block.cells for block in self.source.blocks())

        verdict = judge_last_row(last, pa.concat_tables([*given, above]), all_rows, self._options)
        if verdict == "totals":
            self._notify(f"{self.label}: left out the last row, which holds the sums of the others.")
        elif verdict == "doubtful":
            self._refuse_doubtful([n_given + above.num_rows], "may sum up the rows above it")
        yield above if verdict == "totals" else rows

    def _whole_table(self, source: Delimited, wanted: Mapping[str, Column | None]) -> pa.Table | None:
        """The fast way, in which pyarrow converts the columns that start plainly and hide no 007 or offset."""
        gaps, rows = set(self._options.gap_words), [r.cells for r in source.head if len(r.cells) == len(self.names)]
        types = {
            name: self._cells.plain_type([cell for row in rows if (cell := row[c].strip()) not in gaps])
            for c, name in enumerate(self.names)
            if name in wanted and wanted[name] is None and not self._options.numbers_mark_gaps
        }
        kept_as_text = [None, pa.int64(), pa.timestamp("us", "UTC")]
        if pa.float64() in types.values() and source.has_padded_digits():
            kept_as_text.append(pa.float64())
        types = {name: kind for name, kind in types.items() if kind not in kept_as_text}
        table = source.table(types)
        if table is None or any(has_year_zero(table[name]) for name in types):
            return None
        return None if types and len(blank_rows(table)) else table  # only text tells a blank row from a row of NA

    def _no_rows(self, names: list[str]) -> pa.Table:
        typed = self.source.schema(names) if isinstance(self.source, _TYPED) else None
        return (typed or pa.schema(dict.fromkeys(names, pa.string()))).empty_table()

    def read(self, wanted: Mapping[str, Column | None] | None = None) -> pa.Table:
        """All rows. Each wanted column is read as its Column says, or where that is None as its cells suggest."""
        wanted = dict.fromkeys(self.names) if wanted is None else wanted
        if isinstance(self.source, _TYPED):
            return self.convert(self.source.table(list(wanted)), wanted)
        whole = self._whole_table(self.source, wanted) if isinstance(self.source, Delimited) else None
        parts = list(self.batches(wanted) if whole is None else self._body([whole]))
        table = self.convert(pa.concat_tables(parts) if parts else self._no_rows(list(wanted)), wanted)
        for name in table.column_names:
            if rows := subtotal_rows(table[name]):
                self._refuse_doubtful(rows, f"may be a total: in column {name!r} it holds the sum of other rows")
        unnamed = {name for name, named in zip(self.names, self.source.layout.named, strict=True) if not named}
        void = [name for name in unnamed & set(wanted) if not wanted[name] and table[name].null_count == len(table) > 0]
        return table.drop_columns(void)

    def batches(self, names: Collection[str]) -> Iterator[pa.Table]:
        """The rows as they are in the file, a bounded number at a time; at least one batch, if an empty one."""
        names, source, empty = list(dict.fromkeys(names)), self.source, True
        for name in names:
            if isinstance(source, Workbook) and name in source.faults:
                raise ValueError(source.faults[name])
        for batch in (
            source.batches(names) if isinstance(source, _TYPED) else self._body(b.cells for b in source.blocks())
        ):
            if batch.num_rows:
                empty = False
                yield batch.select(names)
        if empty:
            yield self._no_rows(names)

    def convert(self, batch: pa.Table, wanted: Mapping[str, Column | None], first_row: int = 0) -> pa.Table:
        if not isinstance(self.source, _TYPED):
            return self._cells.read(batch, wanted, first_row)
        columns = {}
        for name, column in wanted.items():
            values = batch[name]
            if column is not None and column.is_text != is_text(values.type) and not pa.types.is_nested(values.type):
                values = as_text(values)
                values = self._cells.read(pa.table({name: values}), {name: column}, first_row)[name]
            elif _is_number(values.type) and values.null_count < len(values):
                self._cells.take_typed_numbers(name)
            columns[name] = values
        return pa.table(columns)


@contextmanager
def open_table(
    path: str | os.PathLike[str],
    options: ReadOptions,
    *,
    keep_blank_rows: bool = False,
    trained_encoding: str | None = None,
) -> Iterator[TableFile]:
    path = os.fsdecode(path)
    label = "standard input" if path == "-" else path
    paths, root = paths_of(os.path.expanduser(path))
    with ExitStack() as cleanup:
        plain, kind = unpack(paths[0], label, options, cleanup)
        source: Source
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
            source.details += [] if encoding == "UTF-8" else [encoding]
        if options.sheet is not None and kind != "workbook":
            raise ValueError(f"{options.hint('sheet')} is for workbooks, and {label} is not one.")
        if options.skip_lines and isinstance(source, _TYPED):
            raise ValueError(f"{options.hint('skip_lines')} is for CSV and workbooks, and {label} is neither.")
        yield TableFile(source, label, options, keep_blank_rows, encoding)


def _line_numbers(given: Any) -> tuple[int, ...] | None:
    """What is not a whole number is passed on, for ReadOptions to refuse."""
    if given is None:
        return None
    lines = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(operator.index(line) if isinstance(line, np.integer) else line for line in lines)


def _words(given: str | Iterable[object]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(map(str, given))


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
    options = ReadOptions(
        separator,
        decimal,
        encoding,
        header_line,
        date_order,
        sheet,
        _words(missing),
        _words(not_missing),
        max_unpacked_mb,
        _line_numbers(skip_lines),
    )
    with open_table(path, options) as file:
        text = {file.find(name) for name in _words(categorical)}
        table = file.read({name: Column(name, "category") if name in text else None for name in file.names})
        for notice in file.new_notices():
            warn(notice)
    return table
