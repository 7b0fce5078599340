"""CSV and its relatives, as cells of text.

pyarrow reads whatever is regular. Python's reader is slow but knows its line, so it takes over where
pyarrow gives up, and either copes or says where the fault is. Both count the same lines as rows.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fasttree.files.charsets import as_utf8
from fasttree.files.layout import (
    HEAD_ROWS,
    Record,
    find_layout,
    in_batches,
    is_blank,
    is_remark,
    offsets_and_bytes,
    shown,
)
from fasttree.files.read_options import SEPARATORS, ReadOptions

_HEAD_CHARACTERS = 2**18
_LONGEST_LINE = 2**26
_SEPARATOR_LINE = re.compile(r'"?sep=([\t -!#-~])"?[\r\n]*', re.IGNORECASE)  # Excel's
_OTHER_FORMAT = re.compile(r'\s*(\{\s*"|\[\s*\{|<(!doctype|html|table|\?xml)|%PDF|@relation)', re.IGNORECASE)


def _split(lines: Iterable[str], separator: str, first_line: int) -> Iterator[Record]:
    """Raises csv.Error, with the line as its argument, at a quote that swallows the lines after it."""
    held: list[str] = []

    def holding() -> Iterator[str]:
        for text in lines:
            held.append(text)
            yield text

    line = first_line
    try:
        for cells in csv.reader(holding(), delimiter=separator, skipinitialspace=True):
            if len(held) > 1:
                list(csv.reader(held, delimiter=separator, skipinitialspace=True, strict=True))
            yield Record(line, line + len(held) - 1, cells)
            line += len(held)
            held.clear()
    except csv.Error:
        raise csv.Error(line) from None


def _split_head(lines: list[str], separator: str, first_line: int) -> list[Record]:
    records: list[Record] = []
    with suppress(csv.Error):  # the head may end within quotes
        for record in _split(lines, separator, first_line):
            records.append(record)
    return records


def _find_separator(lines: list[str]) -> str:
    """The one that cuts most lines into the same number of cells.

    Decimal commas can do that too, but not to the header; and where all else is equal, a comma is the
    likeliest to be part of a cell.
    """

    def merit(separator: str) -> tuple[int, int, bool]:
        widths = Counter(len(cells) for *_, cells in _split_head(lines, separator, 1) if len(cells) > 1)
        count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
        return count, width, separator != ","

    def in_first_line(separator: str) -> bool:
        return separator in next((line for line in lines if line.strip()), "")

    merits = {separator: merit(separator) for separator in SEPARATORS.values()}
    best = max(merits, key=merits.__getitem__)
    n_records = sum(not is_blank(cells) for *_, cells in _split_head(lines, ",", 1))
    if merits[best][0] == 0 or (4 * merits[best][0] < n_records and not in_first_line(best)):
        return ","
    return best


class Delimited:
    unit = "line"

    def __init__(self, path: str, label: str, options: ReadOptions, cleanup: ExitStack) -> None:
        self._label, self._options = label, options
        self._path, encoding = as_utf8(path, label, options, cleanup)
        first_line = options.header_line or 1
        lines = self._head_lines(first_line)
        if _OTHER_FORMAT.match("".join(lines[:3])):
            raise ValueError(f"{label} is not a table of separated values: it starts with {shown(lines[0].strip())}.")
        declared = _SEPARATOR_LINE.fullmatch(lines[0]) if lines else None
        if declared:
            lines, first_line = lines[1:], first_line + 1
        self.separator = options.separator_mark or (declared[1] if declared else _find_separator(lines))
        head = _split_head(lines, self.separator, first_line)
        if all(is_blank(record.cells) for record in head):
            next((record for record in self._all_records(first_line) if not is_blank(record.cells)), None)
        self.layout = find_layout(head, label, self.unit, options)
        self.head = [record for record in head if record.line > self.layout.last_header_line]
        self._block_size = max(2**20, 16 * max(map(len, lines)))
        self._quotes_after_spaces = any(re.search(f'(^|{re.escape(self.separator)}) +"', line) for line in lines)
        word = next((word + "s" for word, mark in SEPARATORS.items() if mark == self.separator), repr(self.separator))
        self.details = [] if self.separator == "," else [f"separated by {word}"]
        self.details += [] if encoding == "UTF-8" else [encoding]

    def _lines(self, first_line: int) -> Iterator[str]:
        with open(self._path, encoding="utf-8-sig", newline="") as file:
            for line in islice(iter(lambda: file.readline(_LONGEST_LINE), ""), min(first_line - 1, 2**62), None):
                if len(line) == _LONGEST_LINE:
                    raise ValueError(
                        f"{self._label} is not a table: it has a line of over {_LONGEST_LINE:,} characters."
                    )
                yield line

    def _head_lines(self, first_line: int) -> list[str]:
        lines: list[str] = []
        size = n_filled = 0
        for line in self._lines(first_line):
            lines.append(line)
            size, n_filled = size + len(line), n_filled + bool(line.strip())
            if n_filled >= HEAD_ROWS or (size > _HEAD_CHARACTERS and n_filled >= 8):
                break
        return lines

    def _all_records(self, first_line: int) -> Iterator[Record]:
        try:
            yield from _split(self._lines(first_line), self.separator, first_line)
        except csv.Error as error:
            raise ValueError(
                f"{self._label}, line {error.args[0]:,}: a quotation mark opens a cell and is not closed (or the cell "
                f'has over {csv.field_size_limit():,} characters). Close it, and write any " within the cell as "".'
            ) from None

    def records(self) -> Iterator[Record]:
        width, named = len(self.layout.names), self.layout.named
        for record in self._all_records(self.layout.last_header_line + 1):
            cells = record.cells
            if len(cells) == width:
                yield record
            elif width > 1 and ((len(cells) < 2 and is_blank(cells)) or is_remark(cells)):
                continue
            elif is_blank(cells) or (is_blank(cells[width:]) and any(named) and not any(named[len(cells) :])):
                yield record._replace(cells=(cells + [""] * width)[:width])
            else:
                raise self._ragged(record)

    def _ragged(self, record: Record) -> ValueError:
        count, width, hint = len(record.cells), len(self.layout.names), self._options.hint
        mend = f"Put a cell that holds {self.separator!r} in quotes" if count > width else "Fill in or delete the row"
        if record.line <= self.layout.last_header_line + 2:
            mend += f"; or if the layout was misjudged, give {hint('separator')} or {hint('header_line')}"
        return ValueError(
            f"{self._label}, line {record.line:,}: the row has {count} cell{'s' * (count != 1)}, but the header has "
            f"{width}: {shown(self.separator.join(record.cells))}. {mend}."
        )

    def _arrow_options(self, inferred: Collection[str], multiline: bool, gaps_as_null: bool) -> dict[str, object]:
        names = self.layout.names
        return {
            "read_options": arrow_csv.ReadOptions(
                column_names=names, skip_rows=self.layout.last_header_line, block_size=self._block_size
            ),
            "parse_options": arrow_csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=multiline, ignore_empty_lines=len(names) > 1
            ),
            "convert_options": arrow_csv.ConvertOptions(
                column_types={name: pa.string() for name in names if name not in inferred},
                null_values=self._options.gap_words,
                true_values=["true", "True", "TRUE"],
                false_values=["false", "False", "FALSE"],
                strings_can_be_null=gaps_as_null,
                check_utf8=False,
            ),
        }

    def _check_quotes(self, table: pa.Table) -> pa.Table:
        """pyarrow lets an unclosed quote swallow rows; a cell that seems to hold one needs a closer look."""
        for column in table.columns:
            for cells in filter(len, column.chunks) if pa.types.is_string(column.type) else ():
                if offsets_and_bytes(cells)[1].min(initial=255) <= ord("\r"):
                    broken = cells.filter(pc.match_substring_regex(cells, "[\r\n]"))
                    most_separators = pc.max(pc.count_substring(broken, self.separator)).as_py()
                    if len(broken) and most_separators >= table.num_columns - 1:
                        raise pa.ArrowInvalid("a cell may hold whole rows")
        return table

    def inferred_table(self, inferred: Collection[str], gaps_as_null: bool) -> pa.Table | None:
        """The whole file at pyarrow's full speed, with the types that it finds for some columns; None if irregular."""
        if self._quotes_after_spaces:
            return None
        multiline = any(record.last_line > record.line for record in self.head)
        try:
            with pa.OSFile(self._path) as file:
                return self._check_quotes(
                    arrow_csv.read_csv(file, **self._arrow_options(inferred, multiline, gaps_as_null))
                )
        except pa.ArrowInvalid:
            return None

    def batches(self) -> Iterator[pa.Table]:
        n_given = 0
        if not self._quotes_after_spaces:
            # The reader works ahead in a thread, so it is left to close the file itself.
            with suppress(pa.ArrowInvalid):
                options = self._arrow_options((), multiline=True, gaps_as_null=False)
                for batch in arrow_csv.open_csv(pa.OSFile(self._path), **options):
                    yield self._check_quotes(pa.table(batch))
                    n_given += batch.num_rows
                return
        yield from in_batches(islice(self.records(), n_given, None), self.layout.names)
