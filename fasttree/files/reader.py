"""Reading a table from a file, whole or in batches."""

import glob
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasttree.data.alerts import did_you_mean, warn
from fasttree.data.schema import Column
from fasttree.files.cells import CellReader
from fasttree.files.delimited import Delimited
from fasttree.files.layout import blank_rows, is_blank, shown, totals_label
from fasttree.files.parquet import Parquet
from fasttree.files.read_options import ReadOptions
from fasttree.files.spelled_dates import has_year_zero
from fasttree.files.unpacking import unpack
from fasttree.files.workbooks import Workbook


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


class TableFile:
    """An open file, whose column names are known and whose rows are still to be read.

    With `keep_blank_rows`, a row of empty cells between others is a row, so that results line up with the file.
    """

    def __init__(
        self, source: Delimited | Workbook | Parquet, label: str, options: ReadOptions, keep_blank_rows: bool
    ) -> None:
        self.source, self.label, self._options, self._keep_blank_rows = source, label, options, keep_blank_rows
        self.names: list[str] = source.schema.names if isinstance(source, Parquet) else source.layout.names
        self._by_folded: dict[str, list[str]] = {}
        for name in self.names:
            self._by_folded.setdefault(_folded(name), []).append(name)
        # Semicolons are the sign of a region in which 1.234 may well be a thousand and more.
        usual_decimal = None if isinstance(source, Delimited) and source.separator == ";" else "."
        self._cells = CellReader(options, self.locate, usual_decimal)
        self._n_taken = 0
        for notice in [] if isinstance(source, Parquet) else source.layout.notices:
            self._notify(notice)

    def _notify(self, message: str) -> None:
        self._cells.notices["", message] = None

    def new_notices(self, skip: Collection[str] = ()) -> list[str]:
        """What the user should know and has not been given yet, except about the columns to `skip`."""
        notices = list(self._cells.notices)[self._n_taken :]
        self._n_taken += len(notices)
        return [message for column, message in notices if column not in skip]

    def remarks(self, name: str) -> list[str]:
        return self._cells.remarks.get(name, [])

    def match(self, name: str) -> str | None:
        """The column of this name, or the only one that differs from it just in letter case, spaces or underscores."""
        alike = self._by_folded.get(_folded(name), [])
        return name if name in alike else alike[0] if len(alike) == 1 else None

    def find(self, name: str, role: str = "") -> str:
        found = self.match(name)
        if found is not None:
            return found
        listed = ", ".join(map(shown, self.names[:12])) + (", ..." if len(self.names) > 12 else "")
        hint = did_you_mean(name, self.names) or f" Its columns are {listed}."
        if len(self.names) == 1 and isinstance(self.source, Delimited):
            hint = f" Its only column is {listed}; if there should be more, give {self._options.hint('separator')}."
        raise ValueError(f"{self.label} has no column {name!r}{role}.{hint}")

    def locate(self, row: int) -> str:
        """Where a row of the table is in the file. This reads the file again, so it is for messages only."""
        if not isinstance(self.source, Parquet):
            records = (r for r in self.source.records() if self._keep_blank_rows or not is_blank(r.cells))
            for record in islice(records, row, None):
                return f"{self.label}, {self.source.unit} {record.line:,}"
        return f"{self.label}, data row {row + 1:,}"

    def _body(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Without blank rows and a last row of totals. The last filled row is held back until more follow."""
        last = above = None
        n_blanks = 0  # since the last filled row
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
                    yield above
                above, last, n_blanks = rows[:-1], rows[-1:], 0
            n_blanks += n_after
        if above is None or last is None:
            return
        if n_blanks and self._keep_blank_rows:
            self._notify(f"{self.label} ends with {n_blanks:,} empty row{'s' * (n_blanks > 1)}, left out.")
        yield self._without_totals(above, last)

    def _without_totals(self, above: pa.Table, last: pa.Table) -> pa.Table:
        word = totals_label(last, above)
        if word:
            self._notify(f"{self.label}: left out the last row, which holds totals ({word!r}).")
        return above if word else pa.concat_tables([above, last])

    def _inferred_table(self, source: Delimited, wanted: Mapping[str, Column | None]) -> pa.Table | None:
        """The fast way: pyarrow converts the columns that start plainly. None if the rest casts doubt on that."""
        if self._options.numbers_mark_gaps:
            return None
        gaps, rows = set(self._options.gap_words), [r.cells for r in source.head if len(r.cells) == len(self.names)]
        heads = {
            name: [row[c] for row in rows if row[c] not in gaps]
            for c, name in enumerate(self.names)
            if name in wanted and wanted[name] is None
        }
        kinds = {name: kind for name, cells in heads.items() if (kind := self._cells.plain_type(cells))}
        # Looking for gaps in every cell of text takes time, and a model's level may be spelt like one.
        has_levels = any(column and column.levels for column in wanted.values())
        table = source.inferred_table(kinds, gaps_as_null=any(map(gaps.intersection, rows)) and not has_levels)
        if table is None or len(blank_rows(table)):  # only text tells a blank row from a row of NA
            return None
        points_are_decimal = source.separator == "," and self._options.decimal != ","
        for name, kind in kinds.items():
            column, widths = table[name], set(map(len, heads[name]))
            if has_year_zero(column):
                return None
            if pa.types.is_timestamp(column.type):
                microseconds = column.cast(pa.timestamp("us", column.type.tz), safe=False)
                table = table.set_column(self.names.index(name), name, microseconds)
            elif kind != pa.int64() or pa.types.is_string(column.type):
                continue
            elif column.type != kind:
                if not points_are_decimal or pc.max(pc.abs(column)).as_py() >= 2**63:
                    return None
            elif len(widths) == 1 and min(widths) > 1 and 0 <= pc.min(column).as_py() < 10 ** (min(widths) - 1):
                return None  # codes of one width, later ones of which may be padded with zeros
        return table

    def _no_rows(self, names: Iterable[str]) -> pa.Table:
        if isinstance(self.source, Parquet):
            return self.source.schema.empty_table().select(list(names))
        return pa.table({name: pa.array([], pa.string()) for name in names})

    def read(self, wanted: Mapping[str, Column | None] | None = None) -> pa.Table:
        """All rows. Each wanted column is read as its Column says, or where that is None as its cells suggest."""
        wanted = dict.fromkeys(self.names) if wanted is None else wanted
        if isinstance(self.source, Parquet):
            return self.convert(self.source.table(list(wanted)), wanted)
        whole = self._inferred_table(self.source, wanted) if isinstance(self.source, Delimited) else None
        if whole is None:
            parts = list(self._body(self.source.batches()))
        else:
            parts = [self._without_totals(whole[:-1], whole[-1:])] if whole.num_rows else []
        table = self.convert(pa.concat_tables(parts) if parts else self._no_rows(wanted), wanted)
        unnamed = {name for name, named in zip(self.names, self.source.layout.named, strict=True) if not named}
        void = [name for name in unnamed & set(wanted) if not wanted[name] and table[name].null_count == len(table) > 0]
        return table.drop_columns(void)

    def batches(self, names: Collection[str]) -> Iterator[pa.Table]:
        """The rows as they are in the file, a bounded number at a time; at least one batch, if an empty one."""
        names = list(dict.fromkeys(names))
        batches = self.source.batches(names) if isinstance(self.source, Parquet) else self._body(self.source.batches())
        empty = True
        for batch in batches:
            if batch.num_rows:
                empty = False
                yield batch.select(names)
        if empty:
            yield self._no_rows(names)

    def convert(self, batch: pa.Table, wanted: Mapping[str, Column | None], first_row: int = 0) -> pa.Table:
        if not isinstance(self.source, Parquet):
            return self._cells.read(batch, wanted, first_row)
        columns = {}
        for name, column in wanted.items():
            values, levels = batch[name], () if column is None else column.levels
            as_text = column is not None and column.kind == "category" and (not levels or isinstance(levels[-1], str))
            if column is not None and as_text != is_text(values.type) and not pa.types.is_nested(values.type):
                values = values.cast(pa.string())
                values = self._cells.read(pa.table({name: values}), {name: column}, first_row)[name]
            columns[name] = values
        return pa.table(columns)


def _paths(path: str) -> list[str]:
    """A folder or a pattern stands for the parts of a Parquet table."""
    if os.path.isdir(path):
        parts = sorted(glob.glob(os.path.join(glob.escape(path), "*.parquet")))
        if not parts:
            raise IsADirectoryError(f"{path} is a folder, and has no .parquet files.")
        return parts
    if path == "-" or os.path.exists(path):
        return [path]
    parts = sorted(glob.glob(path))
    if parts:
        return parts
    folder, name = os.path.split(path)
    beside = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
    raise FileNotFoundError(f"There is no file {path}.{did_you_mean(name, beside)}")


@contextmanager
def open_table(
    path: str | os.PathLike[str], options: ReadOptions, *, keep_blank_rows: bool = False
) -> Iterator[TableFile]:
    path = os.fsdecode(path)
    label = "standard input" if path == "-" else path
    paths = _paths(os.path.expanduser(path))
    with ExitStack() as cleanup:
        plain, kind = unpack(paths[0], label, cleanup)
        source: Delimited | Workbook | Parquet
        if kind == "parquet":
            source = Parquet([plain, *paths[1:]], label)
        elif len(paths) > 1:
            raise ValueError(f"{label} matches {len(paths)} files, and only Parquet can be read in parts.")
        elif kind == "workbook":
            source = Workbook(plain, label, options)
        else:
            source = Delimited(plain, label, options, cleanup)
        if options.sheet is not None and kind != "workbook":
            raise ValueError(f"{options.hint('sheet')} is for workbooks, and {label} is not one.")
        yield TableFile(source, label, options, keep_blank_rows)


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
    sheet: str | None = None,
) -> pa.Table:
    """A CSV, TSV, Parquet or Excel file, compressed or not, as an Arrow table. "-" is standard input.

    The separator, encoding, header and each column's type are found from the file. Where it can be read
    in two ways, a ValueError names the line and the option that settles it; a guess worth checking is a warning.

    - `categorical`: columns to keep as text, so that 007 stays 007.
    - `missing`: cells that mark a gap, besides an empty one, NA, N/A, ?, null and the like;
      `not_missing`: those of these that do not.
    - `separator`: "comma", "semicolon", "tab", "bar" or one character. `decimal`: "." or ",".
    - `date_order`: "dmy", "mdy" or "ymd". `encoding`: any that Python knows.
    - `header_line`: the line with the column names, from 1; 0 if there is none.
    - `sheet`: the name of a workbook's sheet; by default the first with anything in it.
    """
    options = ReadOptions(
        separator, decimal, encoding, header_line, date_order, sheet, _words(missing), _words(not_missing)
    )
    with open_table(path, options) as file:
        text = {file.find(name) for name in _words(categorical)}
        table = file.read({name: Column(name, "category") if name in text else None for name in file.names})
        for notice in file.new_notices():
            warn(notice)
    return table
