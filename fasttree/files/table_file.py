"""An open file of any format: its columns by name, and its rows whole or in batches."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasttree.data.alerts import counted, did_you_mean, first_few
from fasttree.data.messages import Message
from fasttree.data.schema import Column
from fasttree.files.arff import Arff
from fasttree.files.arrow import HeldTable
from fasttree.files.casting import as_text, is_numeric, is_text
from fasttree.files.cells import CellReader
from fasttree.files.charsets import is_unicode
from fasttree.files.delimited import Delimited
from fasttree.files.parquet import Parquet
from fasttree.files.read_options import ReadOptions, shown
from fasttree.files.spelled_dates import has_year_zero
from fasttree.files.spelling import Spelling
from fasttree.files.table_bounds import HEAD_ROWS
from fasttree.files.text_rows import blank_rows
from fasttree.files.totals import judge_last_row, subtotal_rows
from fasttree.files.workbooks import Workbook

FileSource = Delimited | Workbook | Parquet | HeldTable
TYPED_SOURCES = (Parquet, HeldTable)  # the others give cells of text
_MOST_LINES_LISTED = 100


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


class TableFile:
    """An open file, whose column names are known and whose rows are still to be read.

    With `keep_blank_rows`, a row of empty cells between others is a row, so that results line up with the file.
    """

    def __init__(
        self, source: FileSource, label: str, options: ReadOptions, keep_blank_rows: bool, encoding: str | None = None
    ) -> None:
        self.encoding = encoding  # of a text file
        self.source, self.label, self._options, self._keep_blank_rows = source, label, options, keep_blank_rows
        self.names = source.names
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
        self.cleanup = ExitStack()  # deletes any unpacked or recoded copy
        for notice in source.notices:
            self._notify(notice)

    def _notify(self, message: str) -> None:
        self._cells.notices["", message] = None

    def new_notices(self, skip: Collection[str] = ()) -> list[str]:
        """Return what the user should know and has not been given yet, except about the columns to `skip`."""
        notices = list(self._cells.notices)[self._n_taken :]
        self._n_taken += len(notices)
        return [message for column, message in notices if column not in skip]

    def remarks(self, name: str) -> list[str]:
        return self._cells.remarks.get(name, [])

    def spelled_gaps(self, name: str) -> list[str]:
        """Return the words, such as NA, that were read as gaps but could be levels of the column."""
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
        """Return the column of this name, or the only one that differs just in letter case, spaces or underscores."""
        alike = self._by_folded.get(_folded(name), [])
        if name in alike:
            return name
        return alike[0] if len(alike) == 1 else None

    def find(self, name: str, role: str = "") -> str:
        """Return the column that matches, or raise an error in which `role` says what it was wanted for."""
        found = self.match(name)
        if found is not None:
            return found
        listed = first_few(self.names, 12, shown)
        hint = did_you_mean(name, self.names) or f" Its columns are {listed}."
        if len(self.names) == 1 and isinstance(self.source, Delimited):
            hint = Message(" Its only column is {listed}; if there should be more, give `separator`.", listed=listed)
        if not isinstance(self.source, TYPED_SOURCES) and self.source.layout.may_be_data:
            hint = Message(
                "{hint} If the file has no row of names, give `header_line=0`, which names the columns column_1 to "
                "column_{n}.",
                hint=hint,
                n=len(self.names),
            )
        raise ValueError(
            Message("{label} has no column {name!r}{role}.{hint}", label=self.label, name=name, role=role, hint=hint)
        )

    def locate(self, row: int) -> str:
        """Return where a row of the table is in the file. This reads the file again, so it is for messages only."""
        if isinstance(self.source, Arff):
            return f"{self.label}, line {self.source.lines[row]:,}"
        if not (lines := self._lines_of([row])):
            return f"{self.label}, data row {row + 1:,}"
        return f"{self.label}, {'row' if isinstance(self.source, Workbook) else 'line'} {lines[0]:,}"

    def _lines_of(self, rows: Sequence[int]) -> list[int]:
        """Return the lines on which these rows, which are in rising order, start."""
        if isinstance(self.source, TYPED_SOURCES):
            return []
        found, n_above = list[int](), 0
        for cells, lines in self.source.blocks():
            lines = lines if self._keep_blank_rows else np.delete(lines, blank_rows(cells))
            found += [int(lines[row - n_above]) for row in rows if n_above <= row < n_above + len(lines)]
            n_above += len(lines)
            if len(found) == len(rows):
                break
        return found

    def _refuse_doubtful(self, rows: Sequence[int], finding: str) -> None:
        """Refuse rows that may not be data, unless an empty `skip_lines` says that they are."""
        if self._options.skip_lines == ():
            return
        n_unlisted = len(rows) - _MOST_LINES_LISTED
        raise ValueError(
            Message(
                "{place} {finding}. Give {skip}{others} to leave out what is not data, or `skip_lines=[]` if every "
                "line is a row.",
                place=self.locate(rows[0]),
                finding=finding,
                skip=self._options.also_skipping(self._lines_of(rows[:_MOST_LINES_LISTED])),
                others=f" and the other {n_unlisted:,} such lines" if n_unlisted > 0 else "",
            )
        )

    def _refuse_repeated_header(self, batch: pa.Table, first_row: int) -> None:
        """Refuse rows that repeat the column names, as joining files leaves them."""
        if isinstance(self.source, TYPED_SOURCES) or len(self.names) < 2 or set(batch.schema.types) != {pa.string()}:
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
        """Yield the rows without blank ones and a last row of totals. The last is held back until more follow."""
        last = above = None
        n_blanks = 0  # since the last filled row
        n_given, given = 0, list[pa.Table]()  # of the rows that were yielded, the number and the last few
        for batch in batches:
            blanks = blank_rows(batch)
            n_after = 0  # blank rows at the end of this batch
            if len(blanks):
                filled = np.delete(np.arange(batch.num_rows), blanks)
                end = int(filled[-1]) + 1 if len(filled) else 0
                n_after = batch.num_rows - end
                batch = batch[:end] if self._keep_blank_rows else batch.take(filled)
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
            if n_given == 0 or isinstance(self.source, TYPED_SOURCES):
                return [rows]
            return (block.cells for block in self.source.blocks())

        verdict = judge_last_row(last, pa.concat_tables([*given, above]), all_rows, self._options)
        if verdict == "totals":
            self._notify(f"{self.label}: left out the last row, which holds the sums of the others.")
        elif verdict == "doubtful":
            self._refuse_doubtful([n_given + above.num_rows], "may sum up the rows above it")
        yield above if verdict == "totals" else rows

    def _whole_table(self, source: Delimited, wanted: Mapping[str, Column | None]) -> pa.Table | None:
        """Read at once, with pyarrow converting the columns that start plainly. Return None if that is not safe."""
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
        typed = self.source.schema(names) if isinstance(self.source, TYPED_SOURCES) else None
        return (typed or pa.schema(dict.fromkeys(names, pa.string()))).empty_table()

    def read(self, wanted: Mapping[str, Column | None] | None = None) -> pa.Table:
        """Return all rows.

        Each wanted column is read as its Column says, or where that is None as its cells suggest.
        """
        wanted = dict.fromkeys(self.names) if wanted is None else wanted
        if isinstance(self.source, TYPED_SOURCES):
            return self.convert(self.source.table(list(wanted)), wanted)
        whole = self._whole_table(self.source, wanted) if isinstance(self.source, Delimited) else None
        parts = list(self.batches(wanted) if whole is None else self._body([whole]))
        table = self.convert(pa.concat_tables(parts) if parts else self._no_rows(list(wanted)), wanted)
        for name in table.column_names:
            self._refuse_subtotals(name, subtotal_rows(table[name]))
        return table.drop_columns([name for name in wanted if not wanted[name] and self._is_void(name, table[name])])

    def _refuse_subtotals(self, name: str, rows: list[int]) -> None:
        if rows:
            self._refuse_doubtful(rows, f"may be a total: in column {name!r} it holds the sum of other rows")

    def _is_void(self, name: str, values: pa.ChunkedArray) -> bool:
        """Tell whether a column of text cells has neither a name nor a value, as after a trailing separator."""
        if isinstance(self.source, TYPED_SOURCES) or not values.null_count == len(values) > 0:
            return False
        return not self.source.layout.named[self.names.index(name)]

    def convert_apart(
        self, cells_of: Callable[[str], pa.ChunkedArray], wanted: Mapping[str, Column | None]
    ) -> Iterator[tuple[str, pa.ChunkedArray]]:
        """Yield the columns that `read` returns, one at a time, given the text cells that `batches` has of each."""
        subtotals = {}
        for name, values in self._cells.read_apart(cells_of, wanted):
            subtotals[name] = subtotal_rows(values)
            if wanted[name] or not self._is_void(name, values):
                yield name, values
        for name in wanted:
            self._refuse_subtotals(name, subtotals[name])

    def batches(self, names: Collection[str]) -> Iterator[pa.Table]:
        """Yield the rows as they are in the file, a bounded number at a time; at least one batch, if an empty one."""
        names, source, empty = list(dict.fromkeys(names)), self.source, True
        for name in names:
            if isinstance(source, Workbook) and name in source.faults:
                raise ValueError(source.faults[name])
        if isinstance(source, TYPED_SOURCES):
            batches = source.batches(names)
        else:
            batches = self._body(block.cells for block in source.blocks())
        for batch in batches:
            if batch.num_rows:
                empty = False
                yield batch.select(names)
        if empty:
            yield self._no_rows(names)

    def convert(self, batch: pa.Table, wanted: Mapping[str, Column | None], first_row: int = 0) -> pa.Table:
        """Give the columns of one of `batches` their types, as `read` does."""
        if not isinstance(self.source, TYPED_SOURCES):
            return self._cells.read(batch, wanted, first_row)
        columns = {}
        for name, column in wanted.items():
            values = batch[name]
            if column is not None and column.is_text != is_text(values.type) and not pa.types.is_nested(values.type):
                values = as_text(values)
                values = self._cells.read(pa.table({name: values}), {name: column}, first_row)[name]
            elif is_numeric(values.type) and values.null_count < len(values):
                self._cells.take_typed_numbers(name)
            columns[name] = values
        return pa.table(columns)
