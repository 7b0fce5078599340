"""Lines of text as rows of cells, parsed by pyarrow, and the separator that they have."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from fasttree.files.read_options import SEPARATORS, WHITESPACE
from fasttree.files.spelled_dates import date_readings, time_readings
from fasttree.files.spelled_numbers import number_readings
from fasttree.files.table_bounds import is_figure
from fasttree.files.text_rows import Record, is_blank

_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"?'
_WORD = re.compile(rf"^#(?: [^\t\r\n]*|(?=\s))|{_QUOTED}|[^ \t\r\n]+")  # or a whole comment


class SplitLines(NamedTuple):
    even: pa.Table  # those with the expected number of cells
    odd: dict[int, list[str]]  # the others, by their place among all rows
    starts: NDArray[np.intp]  # each row's first line, from 0
    n_sound: int  # the rows before the first in which a quote that is not closed swallows lines


def _parse(text: str, mark: str, width: int) -> tuple[pa.Table, list[csv.InvalidRow]]:
    odd: list[csv.InvalidRow] = []

    def set_aside(row: csv.InvalidRow) -> str:
        odd.append(row)
        return "skip"

    names, content = list(map(str, range(width))), f"\n{text}".encode()  # a first byte-order mark would be dropped
    table = csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(column_names=names, skip_rows=1, use_threads=False, block_size=len(content) + 1),
        csv.ParseOptions(
            delimiter=mark, newlines_in_values=True, ignore_empty_lines=width > 1, invalid_row_handler=set_aside
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return table, odd


def split(lines: list[str], separator: str, width: int) -> SplitLines:
    """Cut lines into rows that should have `width` cells. An empty line is a row only if that is 1."""
    if separator == WHITESPACE:  # R writes a quote within a cell as \"
        lines, separator = ["\t".join(_WORD.findall(line.replace('\\"', '""').rstrip())) + "\n" for line in lines], "\t"
    text, mark = "".join(lines), re.escape(separator)
    if separator != " " and ' "' in text:  # pyarrow sees a quote only at the very start of a cell
        text = re.sub(rf"(?<![^{mark}\r\n]) *+({_QUOTED})", r"\1", text)
    even, invalid = _parse(text, separator, width)
    by_width, odd = defaultdict(list), dict[int, list[str]]()
    for row in invalid:
        by_width[row.actual_columns].append(row)
    for count, rows in by_width.items():
        columns = _parse("\n".join(row.text for row in rows) + "\n", separator, count)[0].to_pydict().values()
        odd.update((row.number - 2, cells) for row, *cells in zip(rows, *columns, strict=True))
    n_rows, numbers = even.num_rows + len(odd), np.arange(len(lines))
    if n_rows < len(lines) and width > 1:
        numbers = np.flatnonzero([line[0] not in "\r\n" for line in lines])
    if n_rows == len(numbers):
        return SplitLines(even, odd, numbers, n_rows)

    line_end, spans = r"[\r\n]+" if width > 1 else r"\r\n?|\n", np.ones(n_rows, np.intp)
    spans[np.delete(np.arange(n_rows), list(odd))] += sum(
        pc.count_substring_regex(cells, line_end).to_numpy() for cells in even.columns
    )
    for place, cells in odd.items():
        spans[place] += len(re.findall(line_end, ",".join(cells)))
    starts = numbers[np.cumsum(spans) - spans]
    sound = re.compile(rf'(?:(?: *+"(?:[^"]|"")*+" *?|(?! *")[^{mark}\r\n]*+)(?:{mark}|[\r\n]*\Z))*+')
    ends = np.append(starts[1:], len(lines))
    unsound = (r for r in np.flatnonzero(spans > 1) if not sound.fullmatch("".join(lines[starts[r] : ends[r]])))
    return SplitLines(even, odd, starts, int(next(unsound, n_rows)))


def records(lines: list[str], separator: str, first_line: int = 1) -> list[Record]:
    """Return rows of any width, up to where the lines end within quotes."""
    rows = split(lines, separator, 1)
    starts = [first_line + start for start in (*rows.starts.tolist(), len(lines))]
    single_cells = iter(rows.even[0].to_pylist())
    return [Record(starts[r], starts[r + 1] - 1, rows.odd.get(r) or [next(single_cells)]) for r in range(rows.n_sound)]


def _widths(lines: list[str], mark: str) -> Counter[int]:
    """Count the rows that have each number of cells over 1."""
    return Counter(map(len, split(lines, mark, 1).odd.values())) if any(mark in line for line in lines) else Counter()


def _find_mark(lines: list[str]) -> str | None:
    """Return the separator that cuts most lines into the same number of cells.

    Decimal commas can do that too, but not to the header; and where all else is equal, a comma is the
    likeliest to be part of a cell.
    """
    candidates = [(count, width, mark) for mark in SEPARATORS.values() for width, count in _widths(lines, mark).items()]
    if not candidates:
        return None
    count, _, best = max(candidates, key=lambda candidate: (*candidate[:2], candidate[2] != ","))
    is_rare = best not in next((line for line in lines if line.strip()), "")
    return None if is_rare and 4 * count < sum(not is_blank(r.cells) for r in records(lines, ",")) else best


def find_separator(lines: list[str]) -> tuple[str, bool]:
    """Return the separator, and whether it is in doubt: the file may have one column, or several between spaces."""
    mark = _find_mark(lines)
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    if mark == "\t":  # runs of tabs make the rows uneven, and tabs among spaces leave figures in one cell
        counts = [count for line in lines if (count := line.rstrip().count(mark))]
        is_regular = len(set(counts)) == 1 and 2 * len(counts) > len(lines)
        if is_regular and not all(re.search(r"\d  +[-?\d]", line) for line in lines[1:] or lines):
            return mark, False
    elif mark and any(mark in re.sub(rf"{_QUOTED}|(?<=\d),\d", "", line) for line in lines):
        return mark, False
    rows = [record.cells for record in records(lines, WHITESPACE)]
    width, count = Counter(map(len, reversed(rows))).most_common(1)[0] if len(rows) > 1 else (0, 0)
    if width < 2:
        return mark or ",", False
    figures = np.mean([is_figure(cell) for row in rows[1:] for cell in row])
    is_quoted = lines[0].startswith('"')
    has_header = len(rows[0]) == width or (len(rows[0]) == width - 1 and (width > 2 or is_quoted))
    is_even = has_header and all(len(row) == width for row in rows[1:])
    if not is_even and (mark or figures <= 2 / 3 or 4 * count < 3 * len(rows)):
        return mark or ",", False
    cells = pa.array([line.strip() for line in lines[1:]])
    readings = (read(cells, None)[0].values() for read in (number_readings, date_readings, time_readings))
    if any(values.null_count == 0 for ways in readings for values in ways):  # such as 5 kg, or 1 May 2024
        return mark or ",", is_even and not mark
    if mark or figures or is_quoted:
        return WHITESPACE, False
    return WHITESPACE if width > 2 else ",", True
