"""A sheet of an Excel workbook, as the cells of text that saving it as CSV would give at full precision."""

import datetime
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from fasttree.data.alerts import did_you_mean
from fasttree.files.layout import HEAD_ROWS, Record, find_layout, in_batches, is_blank
from fasttree.files.read_options import ReadOptions


def _text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(value).replace(".", decimal)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def _load(path: str, label: str, wanted: str | None) -> tuple[list[str], str, list[list[Any]]]:
    """The names of the sheets that could be meant, and the name and rows of the one that is read."""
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
        candidates = visible if wanted is None else [wanted]
        for place, name in enumerate(candidates):
            if rows := book.get_sheet_by_name(name).to_python(skip_empty_area=False):
                return candidates[place:], name, rows
    except calamine.CalamineError as error:
        raise ValueError(f"{label} is a damaged or locked workbook: {error}") from None
    raise ValueError(f"{label} is empty." if wanted is None else f"The sheet {wanted!r} of {label} is empty.")


class Workbook:
    unit = "row"

    def __init__(self, path: str, label: str, options: ReadOptions) -> None:
        sheets, name, self._rows = _load(path, label, options.sheet)
        self._decimal = options.decimal or "."
        filled = (record for record in self._records(options.header_line or 1) if not is_blank(record.cells))
        self.layout = find_layout(list(islice(filled, HEAD_ROWS)), label, self.unit, options)
        self.details = [f"sheet {name!r}"]
        if len(sheets) > 1:
            self.layout.notices.append(
                f"{label}: read the sheet {name!r}. For another, give {options.hint('sheet', sheets[1])}."
            )

    def _records(self, first_row: int) -> Iterator[Record]:
        for number, row in enumerate(self._rows[first_row - 1 :], first_row):
            yield Record(number, number, [_text(value, self._decimal) for value in row])

    def records(self) -> Iterator[Record]:
        return self._records(self.layout.last_header_line + 1)

    def batches(self) -> Iterator[pa.Table]:
        return in_batches(self.records(), self.layout.names)
