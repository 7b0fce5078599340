"""A sheet of an Excel workbook, as the cells of text that saving it as CSV would give at full precision."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.etree import ElementTree

import numpy as np

from fasttree.data.alerts import did_you_mean
from fasttree.files.layout import HEAD_ROWS, Block, Record, find_layout, is_blank, text_table
from fasttree.files.read_options import ReadOptions
from fasttree.files.unpacking import DAMAGE

_CELLS_A_BLOCK, _MOST_CELLS_IF_SPARSE, _LEAST_SHARE_FILLED = 2**19, 2**22, 0.01
_COVER = re.compile(
    r"read ?me|cover( page)?|about|notes?|contents|info(rmation)?|instructions|说明|封面", re.IGNORECASE
)
_CELL = rb'<(?:\w+:)?c (?=[^<>]*?\br="([A-Z]{1,3})(\d{1,7})")'
_VALUE = rb"(?:<(?:\w+:)?f\b[^<>]*>(?:[^<]*</[\w:]+>)?)?<(?:\w+:)?v>"  # after any formula


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(value).replace(".", decimal)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, datetime.timedelta):
        return f"{value.days} days {(datetime.datetime.min + value % datetime.timedelta(1)).time()}"
    return str(value)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _sheet_xml(path: str, name: str) -> bytes:
    """For what calamine does not tell. Empty unless the workbook is .xlsx."""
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


def _rows(book: Any, name: str, xml: bytes, where: str) -> list[list[Any]]:
    """calamine takes memory for the whole rectangle around a sheet's cells, so that is measured first."""
    filled = re.findall(_CELL + rb"[^<>]*+(?<!/)>(?!</)", xml)
    if filled:
        width = max(map(_column_number, {letters for letters, _ in filled}))
        if width * int(filled[-1][1]) > max(_MOST_CELLS_IF_SPARSE, len(filled) / _LEAST_SHARE_FILLED):
            farthest = b"".join(max(filled, key=lambda cell: _column_number(cell[0]) * int(cell[1]))).decode()
            raise ValueError(f"{where}: the cell {farthest} lies far outside the table. Clear it, or save as CSV.")
    try:
        return book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # which cannot be imported
            raise
        lowest = min(
            re.findall(_CELL + rb"[^<>]*>" + _VALUE + rb"(-[\d.]+(?:[eE][-+]?\d+)?)<", xml),
            key=lambda cell: float(cell[2]),
            default=None,
        )
        cell = f"column {lowest[0].decode()}, row {lowest[1].decode()}" if lowest else "a cell"
        raise ValueError(f"{where}: {cell} is formatted as a date, but holds a number that is none.") from None


def _holds_table(name: str, rows: list[list[Any]]) -> bool:
    """A cover is named so, or is a few lines of words."""
    filled = [cells for row in rows[:HEAD_ROWS] if (cells := [cell for cell in row if cell != ""])]
    n_data = sum(len(cells) > 1 or not isinstance(cells[0], str) for cells in filled)
    return not _COVER.fullmatch(name.strip()) and (len(filled) > 50 or 2 * n_data >= len(filled) > 1)


def _load(path: str, label: str, wanted: str | None) -> tuple[str, list[list[Any]], bytes, list[str]]:
    """The name, rows and XML of the sheet that is read, and the other sheets that could be meant."""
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
        unseen, seen, chosen = visible if wanted is None else [wanted], [], None
        while unseen:
            name = unseen.pop(0)
            xml = _sheet_xml(path, name)
            if rows := _rows(book, name, xml, f"{label}, sheet {name!r}"):
                seen.append(name)
                chosen = (name, rows, xml) if chosen is None or _holds_table(name, rows) else chosen
                if _holds_table(name, rows):
                    break
    except calamine.CalamineError as error:
        raise ValueError(f"{label} is a damaged or locked workbook: {error}") from None
    if chosen is None:
        raise ValueError(f"{label} is empty." if wanted is None else f"The sheet {wanted!r} of {label} is empty.")
    return *chosen, [name for name in (*unseen, *seen) if name != chosen[0]]


class Workbook:
    def __init__(self, path: str, label: str, options: ReadOptions) -> None:
        name, self._rows, xml, others = _load(path, label, options.sheet)
        self._decimal = options.decimal or "."
        filled = (record for record in self._records(options.header_line or 1) if not is_blank(record.cells))
        self.layout = find_layout(list(islice(filled, HEAD_ROWS)), label, "row", options)
        self.names, self.notices, self.details = self.layout.names, self.layout.notices, [f"sheet {name!r}"]
        if others:
            rest = f" It also has {', '.join(map(repr, others[1:]))}." * (len(others) > 1)
            hint = options.hint("sheet", others[0])
            self.notices.append(f"{label}: read the sheet {name!r}. For another, give {hint}.{rest}")
        errors = re.findall(_CELL + rb'[^<>]*?\bt="e"[^<>]*>' + _VALUE + rb"(#(?!N/A)[^<]*)", xml * (b't="e"' in xml))
        by_column = {_column_number(c): word for c, row, word in errors if int(row) > self.layout.last_header_line}
        self.notices += (
            f"Column {column!r} holds the spreadsheet error {by_column[c].decode(errors='replace')}, read as a gap."
            for c, column in enumerate(self.names, 1)
            if c in by_column
        )
        if not xml and any("" in row for row in self._rows[self.layout.last_header_line :]):
            self.notices.append(f"{label} has gaps, which may be errors such as #DIV/0!. Only .xlsx tells them apart.")

    def _records(self, first_row: int) -> Iterator[Record]:
        for number, row in enumerate(self._rows[first_row - 1 :], first_row):
            yield Record(number, number, [_text(value, self._decimal) for value in row])

    def blocks(self) -> Iterator[Block]:
        records = self._records(self.layout.last_header_line + 1)
        while block := list(islice(records, max(1, _CELLS_A_BLOCK // len(self.names)))):
            yield Block(text_table((r.cells for r in block), self.names), np.array([r.line for r in block]))
