"""Where the table is among the rows of a sheet or a text file: below any title, above any notes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Literal

from fasttree.data.messages import Message
from fasttree.data.tables import repeated
from fasttree.files.read_options import ReadOptions, shown
from fasttree.files.text_rows import PADDING, Record, is_blank

HEAD_ROWS = 200  # by which the layout is judged
MOST_NOTES = 60  # lines below the table

_MOST_TITLE_ROWS = 50
_FIGURES = re.compile(r"[-+−(]?[$€£¥]?[-+]?[.,]?\d[\d\s.,:/'T+-]*(?:[eE][-+]?\d+)?[)%]?")
_YEAR = re.compile(r"(1[89]|20)\d\d")
_DATE_OR_RANGE = re.compile(r"\d[-/:]\d|\d\+$")
_NOTE_MARK = re.compile(r"\D[:：]|^[*†©※]")
_WORD = re.compile(r"[^\W\d_].*[^\W\d_]")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    named: list[bool]  # otherwise the name is made up
    last_header_line: int
    notices: list[str]
    may_be_data: bool = False  # the row that was taken for the header


def is_figure(cell: str) -> bool:
    return len(cell) < 40 and _FIGURES.fullmatch(cell) is not None


def _cell(row: Sequence[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _data_like_cells(row: Sequence[str], below: Sequence[Sequence[str]]) -> Iterator[bool]:
    """Yield, for each cell, whether it is a figure or comes again in its column."""
    return (
        bool(cell) and (is_figure(cell) or any(cell == _cell(other, c) for other in below))
        for c, cell in enumerate(row)
    )


def _heads_figures(row: Sequence[str], above: Sequence[Sequence[str]], below: Sequence[Sequence[str]]) -> bool:
    """Whether some column has figures all the way down from this row, but nowhere else."""
    return bool(below) and any(
        all(is_figure(_cell(other, c)) for other in below[:5]) and not any(is_figure(_cell(o, c)) for o in above)
        for c in range(len(row))
    )


def _header_position(rows: list[list[str]], lines: list[int]) -> int:
    """Return the first row that names every column in use, or failing that most of them."""
    filled = Counter(c for row in rows[len(rows) // 2 :] for c, cell in enumerate(row) if cell)
    used = sorted(filled)
    top = range(min(len(rows), _MOST_TITLE_ROWS))
    broad = [r for r in top if 2 * sum(bool(_cell(rows[r], c)) for c in used) > len(used)]
    if len(used) == 2 and len(rows[0]) == 2 and not rows[0][0]:  # a data frame's index has no name
        return 0
    first = next((r for r in broad if not rows[r][0].startswith(("# ", "```"))), broad[0] if broad else 0)
    for r in (r for r in broad if r >= first):
        row, below = rows[r], rows[r + 1 :]
        if not all(_cell(row, c) for c in used[1:]) or any(_data_like_cells(row, below)):
            continue
        above = rows[first]
        incomplete = not all(_cell(above, c) for c in used[1:]) or repeated([cell for cell in above if cell])
        set_apart = r > 0 and lines[r] > lines[r - 1] + 1
        if r > first and (set_apart or (incomplete and r <= first + 2)) and _heads_figures(row, [], below):
            return r if incomplete or _heads_figures(row, rows[:r], below) or len(used) < 4 else first
    is_data = first > 0 and 2 * sum(_data_like_cells(rows[first], rows[first + 1 :])) >= len(used)
    return 0 if is_data and not _is_numbered_header(rows[first], rows[first + 1 :]) else first


def _filled_below(rows: Sequence[Sequence[str]], column: int, options: ReadOptions) -> list[str]:
    return [cell for row in rows if (cell := _cell(row, column)) not in options.gap_words]


def _are_figures(cells: Sequence[str]) -> bool:
    """Tell whether four in five of the first cells are figures. A further heading or two may be among them."""
    return bool(cells) and 5 * sum(map(is_figure, cells[:20])) >= 4 * len(cells[:20])


def _second_heading(rows: list[list[str]], options: ReadOptions) -> Literal["units", "doubtful"] | None:
    """Judge the first row under the names. It is data if it has a figure, or a level that the rows below have.

    A row of short words above figures, and nothing else, holds no value of any column: those are units.
    """
    if len(rows) < 4 or options.header_line is not None or options.skip_lines == ():
        return None
    row, units, others, n_unlike = rows[0], [], [], 0
    for c, cell in enumerate(row):
        below = _filled_below(rows[1:], c, options)
        counts, has_gaps = Counter(below), len(below) < len(rows) - 1
        is_tick_box = len(counts) == 1 and has_gaps  # a survey repeats its heading wherever it is ticked
        if cell in options.gap_words:
            if cell == "" and _are_figures(below) and not has_gaps:
                n_unlike += 1
        elif is_figure(cell) or (cell in counts and not is_tick_box):
            return None
        elif len(below) > 2 and _are_figures(below):
            units.append(cell)
        elif cell != "-":
            others.append(cell)
            has_few_levels = len(below) >= 10 and 4 * len(counts) <= len(below)
            if has_few_levels and cell not in counts:
                n_unlike += 1
    are_short_words = all(len(unit) <= 12 and not re.match(r"[<>≤≥~=\s]*[.,]?\d(?!/)", unit) for unit in units)
    if units and not others and are_short_words and (len(set(units)) > 1 or len(units) < len(row)):
        return "units"
    return "doubtful" if (units and len(row) > 1) or (others and n_unlike > 1) else None


def _looks_like_data(header: list[str], rows: list[list[str]], options: ReadOptions) -> bool:
    """Tell whether the row that was taken for the header seems to be data.

    A word, date or range above a column of plain figures proves a header. So do years and positions.
    """
    rows = [row for row in rows if row != header]
    over_figures = {
        cell: below
        for c, cell in enumerate(header)
        if cell not in options.gap_words and _are_figures(below := _filled_below(rows, c, options))
    }
    for cell, below in over_figures.items():
        is_of_another_kind = _DATE_OR_RANGE.search(cell) and not any(map(_DATE_OR_RANGE.search, below))
        if is_of_another_kind or (cell[0].isalpha() and cell not in below):
            return False
    figures = [cell for cell in header if is_figure(cell)]
    if _is_numbered_header(header, rows) and figures[0] in ("0", "1"):
        return False
    are_over_years = all(_YEAR.match(cell) for figure in figures for cell in over_figures.get(figure, [""]))
    if all(map(_YEAR.match, figures)) and not are_over_years:
        return False
    return any(map(is_figure, over_figures)) or 2 * sum(_data_like_cells(header, rows)) > len(header)


def _fills_several(row: Sequence[str]) -> bool:
    filled = (cell for cell in row if cell.strip(PADDING))
    return len(list(islice(filled, 2))) == 2


def count_notes(tail: Sequence[list[str]], body: Sequence[list[str]], width: int, options: ReadOptions) -> int:
    """Count the lines at the end of `tail` that are notes below the table, whose first rows are `body`.

    A note fills one cell only, or is short of cells, and its words are unlike any that the table has in that column.
    """
    full = [row for row in (*body, *tail) if len(row) >= width and _fills_several(row)]
    if not full:
        return 0
    count = 0
    for at in reversed(range(len(tail))):
        filled = [c for c, cell in enumerate(tail[at]) if not is_blank([cell])]
        if not filled:
            continue
        if len(filled) > 1 and len(tail[at]) >= width:
            break
        text = tail[at][filled[0]].strip(PADDING)
        column = [cell.strip(PADDING) for cell in _filled_below(full, filled[0], options)]
        is_leftmost = not any(_filled_below(full, c, options) for c in range(filled[0]))
        if not is_leftmost or is_figure(text) or text in column:
            if len(filled) > 1 or len(tail[at]) >= width:
                break
            continue
        longest, is_set_apart = max(map(len, column), default=0), at > 0 and is_blank(tail[at - 1])
        is_marked = _NOTE_MARK.search(text) and not any(map(_NOTE_MARK.search, column))
        is_long = len(text) > longest and (is_set_apart or len(text) > 2 * longest + 10)
        is_unlike = len(filled) == 1 and (is_long or all(map(is_figure, column)))
        if _WORD.search(text) and text not in options.gap_words and (is_marked or is_unlike):
            count = len(tail) - at
    return count


def notes_notice(label: str, unit: str, line: int, text: str) -> str:
    return f"{label}: left out the notes below the table, from {unit} {line:,} on ({shown(text.strip(PADDING))})."


def _is_numbered_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tell whether a row counts years or positions, and has no word that the rows below have too."""
    figures = [cell for cell in row if is_figure(cell)]
    if len(figures) < 2 or len(figures) != sum(_data_like_cells(row, below)) or not all(map(str.isdecimal, figures)):
        return False
    return all(int(later) - int(earlier) in (1, 5, 10) for earlier, later in pairwise(figures))


def find_layout(head: Sequence[Record], label: str, unit: str, options: ReadOptions) -> Layout:
    """Find the column names among the first records, which start at the header if the options say where that is."""
    records = [record for record in head if not is_blank(record.cells)]
    if not records:
        after = f" from {unit} {options.header_line} on" if options.header_line else ""
        raise ValueError(f"{label} is empty{after}.")
    rows = [[cell.strip(PADDING) for cell in record.cells] for record in records[:HEAD_ROWS]]
    if options.header_line == 0:
        width = len(rows[0])
        return Layout([f"column_{c + 1}" for c in range(width)], [False] * width, records[0].line - 1, [])
    at = 0 if options.header_line else _header_position(rows, [record.line for record in records])
    header, line = [unicodedata.normalize("NFC", cell).replace("\0", "") for cell in rows[at]], records[at].line
    place = f"{label}, {unit} {line}"
    twice = repeated([name for name in header if name])
    if twice:
        first, second = [c + 1 for c, name in enumerate(header) if name == twice[0]][:2]
        raise ValueError(
            Message(
                "{place}: columns {first} and {second} have the same name, {name}. Rename the duplicate; or give "
                "`header_line` if the names are elsewhere, and `header_line=0` if there are none.",
                place=place,
                first=first,
                second=second,
                name=shown(twice[0]),
            )
        )
    notices: list[str] = []
    may_be_data = options.header_line is None and any(_data_like_cells(header, rows[at + 1 :]))
    if at:
        notices.append(
            Message(
                "{label}: took {unit} {line} for the column names, and skipped what is above it, from {title} on. "
                "`header_line` chooses another.",
                label=label,
                unit=unit,
                line=line,
                title=shown(next(filter(None, rows[0]))),
            )
        )
    if options.header_line is None and _looks_like_data(header, rows[at + 1 :], options):
        raise ValueError(
            Message(
                "{place} looks like data, not like names: {cells}. Give `header_line=0` if the file has no names, or "
                "`header_line={line}` if these are its names.",
                place=place,
                cells=shown(", ".join(header)),
                line=line,
            )
        )
    heading = _second_heading(rows[at + 1 :], options)
    if heading == "doubtful":
        below = records[at + 1]
        raise ValueError(
            Message(
                "{place} is unlike the rows below it: {cells}. Give {skip} if it is a second heading, "
                "`header_line={below}` if it has the names, or `header_line={line}` if it is data.",
                place=f"{label}, {unit} {below.line}",
                cells=shown(", ".join(rows[at + 1])),
                skip=options.also_skipping(range(below.line, below.last_line + 1)),
                below=below.line,
                line=line,
            )
        )
    if heading == "units":
        at += 1
        notices.append(f"{label}: skipped {unit} {records[at].line}, which looks like a row of units, not of data.")
    return Layout(_column_names(header), list(map(bool, header)), records[at].last_line, notices, may_be_data)


def _column_names(header: list[str]) -> list[str]:
    """Return the headings, with a name that no other column has for each that is empty."""
    names, taken = list(header), set(header)
    for c, heading in enumerate(header):
        if not heading:
            names[c] = f"column_{c + 1}"
            while names[c] in taken:
                names[c] += "_"
    return names
