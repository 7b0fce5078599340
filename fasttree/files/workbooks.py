"""A sheet of an Excel workbook, as the cells of text that saving it as CSV would give at full precision."""

import datetime
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from fasttree.data.alerts import did_you_mean
from fasttree.data.messages import Message
from fasttree.files.read_options import ReadOptions
from fasttree.files.table_bounds import HEAD_ROWS, MOST_NOTES, count_notes, find_layout, notes_notice
from fasttree.files.text_rows import Block, Record, is_blank, text_table
from fasttree.files.unpacking import DAMAGE

_CELLS_A_BLOCK, _MOST_CELLS_IF_SPARSE, _LEAST_SHARE_FILLED = 2**19, 2**22, 0.01
_COVER = re.compile(
    r"read ?me|cover( page)?|about|notes?|contents|info(rmation)?|instructions|说明|封面", re.IGNORECASE
)
_CELL = rb'<(?:\w+:)?c (?=[^<>]*?\br="([A-Z]{1,3})(\d{1,7})")'
_VALUE = rb"(?:<(?:\w+:)?f\b[^<>]*>(?:[^<]*</[\w:]+>)?)?<(?:\w+:)?v>"  # after any formula
_NEGATIVE = _CELL + rb"[^<>]*>" + _VALUE + rb"(-[\d.]+(?:[eE][-+]?\d+)?)<"
_ERROR = _CELL + rb'[^<>]*?\bt="e"[^<>]*>' + _VALUE + rb"(#(?!N/A)[^<]*)"
_FORMULA = _CELL + rb"([^<>]*)><(?:\w+:)?f\b[^<>]*?(?:/>|>[^<]*</[\w:]+>)(?:<(?:\w+:)?v>([^<]*))?"


class Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]
    merged: list[tuple[tuple[int, int], tuple[int, int]]]  # first and last (row, column), from 0
    xml: bytes


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float) and math.isfinite(value) and not (value.is_integer() and abs(value) < 2**53)


def _text(value: Any) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, datetime.timedelta):
        return f"{value.days} days {(datetime.datetime.min + value % datetime.timedelta(1)).time()}"
    return str(value)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _sheet_xml(path: str, name: str) -> bytes:
    """Return a sheet's XML, for what calamine does not tell; empty unless the workbook is .xlsx."""
    try:
        with zipfile.ZipFile(path) as archive:
            book, links = (
                ElementTree.XML(archive.read(f"xl/{n}")) for n in ("workbook.xml", "_rels/workbook.xml.rels")
            )
            sheet = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
            key = next(value for attribute, value in sheet.items() if attribute.endswith("}id"))
            target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
            return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    except (*DAMAGE, KeyError, StopIteration, ElementTree.ParseError):
        return b""


def _awaits_calculation(path: str) -> bool:
    """Whether a program wrote the workbook and left its formulas for Excel to work out."""
    with zipfile.ZipFile(path) as archive:
        return b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")


def _heading(sheet: Any, letters: bytes) -> str:
    """Name a column of a sheet that can be read only down to some row: by the row that has the most words."""
    rows = []
    with suppress(BaseException):  # calamine's panic
        for row in islice(sheet.iter_rows(), HEAD_ROWS):
            rows.append([cell if isinstance(cell, str) else "" for cell in row])
    names = max(rows, key=lambda row: sum(map(bool, row)), default=[])
    place = _column_number(letters) - 1 - sheet.start[1]
    return repr(names[place]) if place < len(names) and names[place] else letters.decode()


def _read_sheet(book: Any, name: str, xml: bytes, where: str) -> Sheet:
    """Load a sheet. calamine takes memory for the whole rectangle around its cells, so that is measured first."""
    filled = re.findall(_CELL + rb"[^<>]*+(?<!/)>(?!</)", xml)
    if filled:
        width = max(map(_column_number, {letters for letters, _ in filled}))
        if width * int(filled[-1][1]) > max(_MOST_CELLS_IF_SPARSE, len(filled) / _LEAST_SHARE_FILLED):
            farthest = b"".join(max(filled, key=lambda cell: _column_number(cell[0]) * int(cell[1]))).decode()
            raise ValueError(f"{where}: the cell {farthest} lies far outside the table. Clear it, or save as CSV.")
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    try:
        return Sheet(name, sheet.to_python(skip_empty_area=False), sheet.merged_cell_ranges or [], xml)
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # which cannot be imported
            raise
        lowest = min(re.findall(_NEGATIVE, xml), key=lambda cell: float(cell[2]), default=None)
        cell = f"column {_heading(sheet, lowest[0])}, row {lowest[1].decode()}" if lowest else "a cell"
        raise ValueError(f"{where}: {cell} is formatted as a date, but holds a number that is none.") from None


def _holds_table(name: str, rows: list[list[Any]]) -> bool:
    """Tell a table from a cover, which is named so, or is a few lines of words."""
    filled = [cells for row in rows[:HEAD_ROWS] if (cells := [cell for cell in row if cell != ""])]
    n_data = sum(len(cells) > 1 or not isinstance(cells[0], str) for cells in filled)
    return not _COVER.fullmatch(name.strip()) and (len(filled) > 50 or 2 * n_data >= len(filled) > 1)


def _load(path: str, label: str, wanted: str | None) -> tuple[Sheet, list[str]]:
    """Return the sheet that is read, and the other sheets that could be meant."""
    try:
        import python_calamine as calamine
    except ImportError:
        raise ImportError(
            f'Reading the workbook {label} needs python-calamine: run pip install ".[excel]" in a clone of fasttree, '
            "or save the sheet as CSV."
        ) from None
    try:
        with open(path, "rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        if wanted is not None and wanted not in book.sheet_names:
            hint = did_you_mean(wanted, book.sheet_names) or f" It has {', '.join(map(repr, book.sheet_names))}."
            raise ValueError(f"{label} has no sheet named {wanted!r}.{hint}")
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == calamine.SheetVisibleEnum.Visible]
        unseen = visible if wanted is None else [wanted]
        seen, chosen = [], None
        while unseen:
            name = unseen.pop(0)
            sheet = _read_sheet(book, name, _sheet_xml(path, name), f"{label}, sheet {name!r}")
            if not sheet.rows:
                continue
            seen.append(name)
            if _holds_table(name, sheet.rows):
                chosen = sheet
                break
            chosen = chosen or sheet  # a cover, unless a table follows
    except calamine.CalamineError as error:
        raise ValueError(f"{label} is a damaged or locked workbook: {error}") from None
    if chosen is None:
        raise ValueError(f"{label} is empty." if wanted is None else f"The sheet {wanted!r} of {label} is empty.")
    return chosen, [name for name in (*unseen, *seen) if name != chosen.name]


class Workbook:
    """One sheet, held whole, whose layout has been found."""

    def __init__(self, path: str, label: str, options: ReadOptions) -> None:
        (name, self._rows, merged, xml), others = _load(path, label, options.sheet)
        self._skipped = options.skipped(len(self._rows), label)
        filled = (record for record in self._records(options.header_line or 1) if not is_blank(record.cells))
        self.layout = find_layout(list(islice(filled, HEAD_ROWS)), label, "row", options)
        self.names, self.notices, self.details = self.layout.names, self.layout.notices, [f"sheet {name!r}"]
        self._skip_notes(label, options)
        self._fill(merged)
        body = self._rows[self.layout.last_header_line :]
        self.typed_fractions = {
            column: fractions
            for c, column in enumerate(self.names)
            if (fractions := {repr(row[c]) for row in body if _is_fraction(row[c])})
        }
        self.faults: dict[str, str] = {}  # by column: why it cannot be read
        for letters, number, fault in self._lost_cells(path, xml):
            row, c = int(number), _column_number(letters) - 1
            if row > self.layout.last_header_line and row not in self._skipped and c < len(self.names):
                self.faults.setdefault(self.names[c], f"{label}, row {row:,}: column {self.names[c]!r} holds {fault}.")
        if others:
            rest = f" It also has {', '.join(map(repr, others[1:]))}." if len(others) > 1 else ""
            self.notices.append(
                Message(
                    "{label}: read the sheet {name!r}. For another, give `sheet={other}`.{rest}",
                    label=label,
                    name=name,
                    other=others[0],
                    rest=rest,
                )
            )
        self._note_errors(label, xml)

    def _note_errors(self, label: str, xml: bytes) -> None:
        """Tell of cells such as #DIV/0!, which calamine gives as empty ones."""
        errors = re.findall(_ERROR, xml) if b't="e"' in xml else []
        by_column = {_column_number(c): word for c, row, word in errors if int(row) > self.layout.last_header_line}
        self.notices += (
            f"Column {column!r} holds the spreadsheet error {by_column[c].decode(errors='replace')}, read as a gap."
            for c, column in enumerate(self.names, 1)
            if c in by_column
        )
        if not xml and any("" in row for row in self._rows[self.layout.last_header_line :]):
            self.notices.append(f"{label} has gaps, which may be errors such as #DIV/0!. Only .xlsx tells them apart.")

    def _skip_notes(self, label: str, options: ReadOptions) -> None:
        first_row = self.layout.last_header_line + 1
        body = [record.cells for record in islice(self._records(first_row), HEAD_ROWS)]
        tail = list(self._records(max(first_row, len(self._rows) - MOST_NOTES)))
        if n_notes := count_notes([record.cells for record in tail], body, len(self.names), options):
            self._skipped.update(record.line for record in tail[-n_notes:])
            self.notices.append(notes_notice(label, "row", tail[-n_notes].line, "".join(tail[-n_notes].cells)))

    def _fill(self, merged: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
        """Give every cell of a merged range the value that it shows, which is stored in its first cell only."""
        for (top, left), (bottom, right) in merged:
            if self.layout.last_header_line <= top < len(self._rows) and left < len(self.names):
                value = self._rows[top][left]
                for row in self._rows[top : bottom + 1]:
                    row[left : right + 1] = [value] * len(row[left : right + 1])

    def _lost_cells(self, path: str, xml: bytes) -> Iterator[tuple[bytes, bytes, str]]:
        """Yield the column, the row and the fault of each cell whose value calamine would give wrongly."""
        negatives = re.findall(_NEGATIVE, xml) if b"v>-" in xml else []
        for letters, row, _ in negatives:
            with suppress(IndexError):
                if isinstance(self._rows[int(row) - 1][_column_number(letters) - 1], datetime.time | datetime.date):
                    yield letters, row, "a date before the workbook's calendar starts. Write it as text: 1880-06-01"
        formulas = re.findall(_FORMULA, xml) if re.search(rb"<(?:\w+:)?f\b", xml) else []
        are_placeholders = {value for *_, value in formulas} == {b"0"} and _awaits_calculation(path)
        for letters, row, attributes, value in formulas:
            if are_placeholders or not (value or b't="str"' in attributes):
                yield (
                    letters,
                    row,
                    "a formula that was never calculated. Open the workbook in a spreadsheet and save it",
                )

    def _records(self, first_row: int) -> Iterator[Record]:
        for number, row in enumerate(self._rows[first_row - 1 :], first_row):
            if number not in self._skipped:
                yield Record(number, number, [_text(value) for value in row])

    def blocks(self) -> Iterator[Block]:
        records = self._records(self.layout.last_header_line + 1)
        while block := list(islice(records, max(1, _CELLS_A_BLOCK // len(self.names)))):
            yield Block(text_table((r.cells for r in block), self.names), np.array([r.line for r in block]))
