"""Columns of text cells as numbers, dates, booleans or levels: guessing the kind, or following a model."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasttree.data.alerts import counted
from fasttree.data.derived import utc_offsets
from fasttree.data.messages import Message, Parameter
from fasttree.data.schema import Column
from fasttree.files.casting import as_text
from fasttree.files.cell_column import CellColumn, unless, without_words
from fasttree.files.read_options import DATE_ORDERS, ReadOptions, shown
from fasttree.files.spelled_dates import (
    date_readings,
    duration_readings,
    has_year_zero,
    of_doubtful_century,
    plain_date_type,
    time_readings,
)
from fasttree.files.spelled_levels import BOOLEAN_WORDS, TRUE_AND_FALSE, as_known_levels, as_levels
from fasttree.files.spelled_numbers import number_readings, plain_number_type, units_of, without_mark
from fasttree.files.spelling import Spelling
from fasttree.files.text_rows import PADDING
from fasttree.files.zones import written_offsets, zone_with

_FEW_VALUES = 10  # a column with no more loses little by being categorical
_STRAY_SHARE = 0.05
_SHEET_ERROR = r"^#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)$"
_GAPS_AMONG_FIGURES = ("na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none")
_DATE_NAME = re.compile(r"(?i:(\b|_)(date|day|datum|timestamp)(\b|_))|[a-z]Date$|日期")
_FIGURE_START = re.compile(r"\W*\d|(mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|ju|aug|sep|oct|nov|dec).*\d", re.I)
_CONVENTIONS = {
    ".": "decimal points",
    ",": "decimal commas",
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
}


class _ValueKind(NamedTuple):
    """A kind of cell that has a value, and perhaps two ways to read it, between which `option` chooses."""

    noun: str
    readings: Callable[..., tuple[dict[str, pa.Array], list[str]]]
    option: str = ""


_NUMBERS = _ValueKind("number", number_readings, "decimal")
_DATES = _ValueKind("date", date_readings, "date_order")
_TIMES = _ValueKind("time", time_readings)
_DURATIONS = _ValueKind("duration", duration_readings)
_BY_KIND = {"duration": _DURATIONS, "number": _NUMBERS, "date": _DATES, "datetime": _DATES, "time": _TIMES}


class _UndecidedError(Exception):
    """The column can be read in two ways, and other columns may tell which is right."""


def _first(marked: pa.Array) -> int:
    return pc.index(marked, True).as_py()


def _first_difference(one: pa.Array, other: pa.Array) -> int:
    """Return the place of the first cell that has a value in both readings, but not the same; or -1."""
    if one.type != other.type:
        one, other = one.cast(pa.float64(), safe=False), other.cast(pa.float64(), safe=False)
    return _first(pc.not_equal(one, other))


def _first_code(cells: pa.Array) -> str | None:
    """Return a cell such as 007, unless the zeros only pad to one width amounts that run up from 0, as minutes do."""
    padded = _first(pc.match_substring_regex(cells, r"^0\d+([.,]\d+)*$"))
    if padded < 0:
        return None
    distinct = pc.unique(cells).drop_null()
    is_zero = pc.match_substring_regex(distinct, r"^0+([.,]0+)?$")
    others = distinct.filter(pc.invert(is_zero))
    has_one_width = pc.count_distinct(pc.utf8_length(others)).as_py() == 1
    runs_from_zero = is_zero.true_count == 1 and pc.match_substring_regex(others, r"^0*\d\d([.,]|$)").true_count > 1
    are_amounts = has_one_width and runs_from_zero and len(others) > _FEW_VALUES
    return None if are_amounts else cells[padded].as_py()


def _holds_serial_dates(name: str, values: pa.ChunkedArray) -> bool:
    if values.type not in (pa.int64(), pa.float64()) or not _DATE_NAME.search(name):
        return False
    return all(20_000 <= (end.as_py() or 0) <= 60_000 for end in pc.min_max(values).values())  # 1954 to 2064


class CellReader:
    """Reads the batches of one file, and remembers how it writes its numbers and dates."""

    def __init__(
        self,
        options: ReadOptions,
        locate: Callable[[int], str],
        usual_decimal: str | None,
        typed_fractions: Mapping[str, Collection[str]],
    ) -> None:
        """`typed_fractions` has, by column, the cells that a workbook holds as numbers, not as text."""
        self._options, self._locate, self._usual_decimal = options, locate, usual_decimal
        self._typed_fractions = typed_fractions
        self.trained: dict[str, Spelling] = {}  # by column: how a model's training file spelled it
        self._settled: dict[str, Spelling] = {}  # by column: how this file's batches have been read
        self._proven: dict[str, str] = {}  # by column: the mark or order that its own cells prove
        self._departures: dict[str, str] = {}  # by option: a column that is not spelled as in training
        self._reliances: dict[str, tuple[int, str, str]] = {}  # by option: a row, column and cell with two readings
        self.foreign_clocks: dict[str, int] = {}  # by column: the first row whose offset is not that of the zone
        self.remarks: dict[str, list[str]] = {}  # by column: how it was read, where that is not plain
        self.spelled_gaps: dict[str, list[str]] = {}  # by column: the words read as gaps that could be levels
        self.notices: dict[tuple[str, str], None] = {}  # (column, message), each once and in order

    def spelling(self, name: str) -> Spelling:
        """Return how a column was spelled. The options or the other columns fill in what it leaves open."""
        spelling = self._settled.get(name, Spelling())
        for option, ways in ("decimal", {".", ","}), ("date_order", set(DATE_ORDERS)):
            proven = ways.intersection(self._proven.values())
            shared: Any = getattr(self._options, option) or (proven.pop() if len(proven) == 1 else None)
            applies = (spelling.units is not None) == (option == "decimal")
            if applies and getattr(spelling, option) is None:
                spelling = spelling._replace(**{option: shared})
        return spelling

    def _known(self, name: str, what: str) -> Any:
        """Return a field of the column's spelling, from training or else from the batches so far."""
        return getattr(self.trained.get(name), what, None) or getattr(self._settled.get(name), what, None)

    def _record(self, name: str, **fields: Any) -> None:
        self._settled[name] = self._settled.get(name, Spelling())._replace(**fields)

    def take_typed_numbers(self, name: str) -> None:
        """Record that a column's numbers have no unit, unless training had one."""
        units = self._known(name, "units") or ("",)
        if "" not in units:
            raise ValueError(
                f"{self._locate(0)}: column {name!r} holds bare numbers, but the model needs them with the unit "
                f"{units[0]!r}, as in training. Save the column as text with that unit."
            )
        self._record(name, units=units)

    def plain_type(self, cells: list[str]) -> pa.DataType | None:
        """Return the type of filled cells that pyarrow's own conversion reads rightly."""
        if all(cell.lower() in TRUE_AND_FALSE for cell in cells):
            return pa.bool_() if cells else None
        kind = plain_number_type(cells) or plain_date_type(cells)
        return None if kind == pa.float64() and self._options.decimal == "," else kind

    def read(self, table: pa.Table, wanted: Mapping[str, Column | None], first_row: int = 0) -> pa.Table:
        """Convert each wanted column as its Column says; where that is None, as its cells suggest."""
        columns = [CellColumn(name, table[name], self._options.gap_words, first_row) for name in wanted]

        # A column that has two readings waits for a second turn, when the others have proven what they can.
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            arrays = list(pool.map(self._attempt, columns, wanted.values()))
        arrays = [
            self._attempt(cells, wanted[cells.name], must_decide=True) if array is None else array
            for cells, array in zip(columns, arrays, strict=True)
        ]
        self._refuse_other_spelling()
        for cells, array in zip(columns, arrays, strict=True):
            self._take_notes(cells, wanted[cells.name], array)
        self.notices.update(((cells.name, notice), None) for cells in columns for notice in cells.notices)
        return pa.table(arrays, names=list(wanted))

    def read_apart(
        self, cells_of: Callable[[str], pa.ChunkedArray], wanted: Mapping[str, Column | None]
    ) -> Iterator[tuple[str, pa.ChunkedArray]]:
        """Yield the columns that `read` would return, holding only one at a time. They may come in another order."""
        notices: dict[str, list[str]] = {}
        for must_decide in False, True:
            for name in [name for name in wanted if name not in notices]:
                cells = CellColumn(name, cells_of(name), self._options.gap_words, 0)
                array = self._attempt(cells, wanted[name], must_decide)
                if array is not None:
                    self._take_notes(cells, wanted[name], array)
                    notices[name] = cells.notices
                    yield name, array
                del cells, array
        self._refuse_other_spelling()
        self.notices.update(((name, notice), None) for name in wanted for notice in notices[name])

    def _attempt(self, cells: CellColumn, column: Column | None, must_decide: bool = False) -> Any:
        """Return the column's values; or None if it has two readings, and other columns may yet tell."""
        with suppress(_UndecidedError):
            return self._in_own_zone(cells, self._convert(cells, column, must_decide))
        return None

    def _take_notes(self, cells: CellColumn, column: Column | None, array: pa.ChunkedArray) -> None:
        if array.null_count and cells.raw.type == pa.string():
            words = pc.utf8_trim(pc.unique(cells.raw.filter(array.is_null())), PADDING).to_pylist()
            self.spelled_gaps[cells.name] = [word for word in words if self._may_be_level(word, array.type)]
        if column is None and _holds_serial_dates(cells.name, array):
            cells.notices.append(
                f"Column {cells.name!r} may hold a spreadsheet's serial numbers for dates, and is read as numbers. "
                "Their order is right; to see dates, format the cells as dates before saving."
            )

    def _may_be_level(self, word: str | None, kind: pa.DataType) -> bool:
        """Tell whether a gap could be a level: NA may be North America, and None the lowest grade."""
        if not word or word in self._options.missing:
            return False
        return word.lower() in (("na", "n/a", "null") if kind == pa.string() else ("none",))

    def _refuse_other_spelling(self) -> None:
        """Refuse a cell that only training's spelling settles, in a file that is shown to have another."""
        for option in sorted(self._departures.keys() & self._reliances.keys()):
            row, name, cell = self._reliances[option]
            departed = self._departures[option]
            trained, found = getattr(self.trained[departed], option), getattr(self._settled[departed], option)
            raise ValueError(
                Message(
                    "{place}: {cell} in column {name!r} is ambiguous. The model was trained on {trained}, but "
                    "some cells of {departed!r} have {found}. Mend those, or give {setting} if the whole file does.",
                    place=self._locate(row),
                    cell=shown(cell),
                    name=name,
                    trained=_CONVENTIONS[trained],
                    departed=departed,
                    found=_CONVENTIONS[found],
                    setting=Parameter(option, found),
                )
            )

    def _in_own_zone(self, cells: CellColumn, values: pa.ChunkedArray) -> pa.ChunkedArray:
        """Give times with offsets the zone that has those offsets. The instants stay the same."""
        if getattr(values.type, "tz", None) is None or values.null_count == len(values):
            return values
        filled = values.is_valid()
        offsets = written_offsets(cells.raw.filter(filled))
        seconds = values.filter(filled).cast(pa.int64()).to_numpy() // 10**6
        zone = self._known(cells.name, "zone") or zone_with(seconds, offsets)
        self._record(cells.name, zone=zone)
        if offsets.any():  # times that are all in UTC say nothing of a local clock
            foreign = np.flatnonzero(filled.to_numpy())[offsets != utc_offsets(seconds, zone)]
            if len(foreign):
                self.foreign_clocks.setdefault(cells.name, cells.first_row + int(foreign[0]))
        return values.cast(pa.timestamp("us", zone))

    def _convert(self, cells: CellColumn, column: Column | None, must_decide: bool) -> pa.ChunkedArray:
        if not pa.types.is_string(cells.raw.type):
            if pa.types.is_floating(cells.raw.type):
                self._proven[cells.name] = "."
                self._record(cells.name, decimal=".", units=("",))
            return cells.raw
        if column is None:
            return self._guess(cells, must_decide)
        levels = column.levels
        if column.kind == "boolean" or (levels and all(isinstance(level, bool) for level in levels)):
            return self._booleans(cells)
        if column.is_text:
            return as_known_levels(cells, column) if levels else as_levels(cells)
        figures = _BY_KIND.get(column.kind, _NUMBERS)
        plain = self._plain(cells, figures)
        if plain is not None:
            return plain
        values, strays, remarks = self._figures(cells, figures, must_decide)
        needed, units = f"a {figures.noun}", self._known(cells.name, "units")
        if strays.true_count and units and set(units_of(cells.tidy.filter(strays)[:1])) - set(units):
            needed += f" with the unit {units[-1]!r}" if units[-1] else " with no unit"
        self._refuse_strays(cells, strays, needed)
        return self._accept(cells, figures, values, remarks)

    def _plain(self, cells: CellColumn, figures: _ValueKind | None) -> pa.ChunkedArray | None:
        """Convert a column that is spelled as programs write it, by one cast. Return None for any other."""
        kind = self.plain_type(cells.sample.to_pylist())
        if kind in (None, pa.bool_()) or figures not in (None, _DATES if pa.types.is_temporal(kind) else _NUMBERS):
            return None
        if self._options.numbers_mark_gaps or cells.name in self._typed_fractions:
            return None
        is_number, units = not pa.types.is_temporal(kind), self._known(cells.name, "units") or ("",)
        if "" not in units or (kind == pa.float64() and self._known(cells.name, "decimal") == ","):
            return None
        if is_number:  # 007 is a code, and pyarrow would take 0x1F for 31
            from_zero = cells.raw.filter(pc.starts_with(cells.raw, "0"))
            longer = from_zero.filter(pc.not_equal(from_zero, "0"))
            if len(longer) and not pc.all(pc.starts_with(longer, "0.")).as_py():
                return None
        try:
            values = without_words(cells.raw, cells.gap_words).cast(kind)
        except pa.ArrowInvalid:
            return None
        if is_number:
            self._record(cells.name, units=units)
        if kind == pa.float64():
            self._proven[cells.name] = "."
            self._record(cells.name, decimal=".")
        return None if has_year_zero(values) else values

    def _guess(self, cells: CellColumn, must_decide: bool) -> pa.ChunkedArray:
        if len(cells.sample) == 0:
            return pa.chunked_array([pa.nulls(len(cells.raw), pa.float64())])
        plain = self._plain(cells, None)
        if plain is not None:
            return plain
        figures = self._likeliest(cells.sample)
        if figures is None:
            words = pc.ascii_lower(cells.sample[:1]).to_pylist()
            if words[0] in TRUE_AND_FALSE and set(pc.ascii_lower(cells.tidy).to_pylist()) <= {None, *TRUE_AND_FALSE}:
                return self._booleans(cells)
            return as_levels(cells)
        if figures is _NUMBERS and (code := _first_code(cells.tidy)):
            self.remarks[cells.name] = [f"codes such as {shown(code)}"]
            return as_levels(cells)
        values, strays, remarks = self._figures(cells, figures, must_decide)
        if strays.true_count:
            return self._mixed(cells, figures, values, strays)
        if figures is _NUMBERS and values.type != pa.int64() and pc.all(pc.ascii_is_decimal(cells.tidy)).as_py():
            cells.notices.append(f"Column {cells.name!r} has more digits than a number holds, so it is read as text.")
            return as_levels(cells)
        return self._accept(cells, figures, values, remarks)

    def _likeliest(self, sample: pa.Array) -> _ValueKind | None:
        """Return the kind that half of the cells have, or that many different ones have beside a few words."""
        if not any(_FIGURE_START.match(cell) for cell in sample.to_pylist()):
            return None
        sample = self._without_gaps(sample)
        for figures in (_NUMBERS, _DATES, _TIMES, _DURATIONS):
            values = min(figures.readings(sample, None)[0].values(), key=lambda values: values.null_count)
            if figures is _DATES and self._options.date_order and values.null_count:
                values = figures.readings(sample, self._options.date_order)[0][self._options.date_order]
            n_values, n_words = (pc.count_distinct(part).as_py() for part in (values, sample.filter(values.is_null())))
            n_read, n_filled = len(values) - values.null_count, len(sample) - sample.null_count
            if n_read and (2 * n_read >= n_filled or n_values > max(_FEW_VALUES, n_words)):
                return figures
        return None

    def _without_gaps(self, cells: pa.Array) -> pa.Array:
        """Blank out the further words, such as "none", that can only mean a gap among numbers and dates."""
        kept = {word.lower() for word in self._options.not_missing}
        words = pa.array([word for word in _GAPS_AMONG_FIGURES if word not in kept], pa.string())
        return unless(
            pc.or_(pc.is_in(pc.ascii_lower(cells), words), pc.match_substring_regex(cells, _SHEET_ERROR)), cells
        )

    def _figures(
        self, cells: CellColumn, figures: _ValueKind, must_decide: bool
    ) -> tuple[pa.Array, pa.Array, list[str]]:
        """Return each spelling's value, the mask of the strays that have none, and remarks on how they were read."""
        filled = self._without_gaps(cells.tidy)
        if typed := self._typed_fractions.get(cells.name):
            texts = [without_mark(cell) if cell in typed else cell for cell in filled.to_pylist()]
            filled = pa.array(texts, pa.string())
        given = getattr(self._options, figures.option, None)
        if figures is _NUMBERS:
            readings, remarks = number_readings(filled, given, self._known(cells.name, "units"))
        else:
            readings, remarks = figures.readings(filled, given)
        trained = None if given else getattr(self.trained.get(cells.name), figures.option, None)
        if trained and trained not in readings:
            readings |= figures.readings(filled, trained)[0]
        values = readings[self._convention(cells, figures, readings, trained, must_decide)]
        if figures is _NUMBERS and values.null_count < len(values) and not self._known(cells.name, "units"):
            self._record(cells.name, units=units_of(filled.filter(values.is_valid())) if remarks else ("",))
        return values, pc.and_(filled.is_valid(), values.is_null()), remarks

    def _convention(
        self,
        cells: CellColumn,
        figures: _ValueKind,
        readings: dict[str, pa.Array],
        trained: str | None,
        must_decide: bool,
    ) -> str:
        """Return the mark or order to read by: training's, that of earlier batches, or the one that fits."""
        if len(readings) == 1:
            return next(iter(readings))
        fewest = min(values.null_count for values in readings.values())
        best = {way: values for way, values in readings.items() if values.null_count == fewest}
        way = trained if trained in best else getattr(self._settled.get(cells.name), figures.option, None)
        if way not in readings:
            way, *rivals = best
            if not rivals:
                self._proven[cells.name] = way
            elif all(best[rival].equals(best[way]) for rival in rivals):
                return way  # which settles nothing
            elif must_decide:
                way = self._settle(cells, figures, best)
            else:
                raise _UndecidedError
        if way != ".":
            self.remarks[cells.name] = [_CONVENTIONS[way]]
        if trained is None or way != trained:
            self._record(cells.name, **{figures.option: way})
        if trained is not None:
            if way != trained:
                self._departures[figures.option] = cells.name
            at = max(_first_difference(readings[trained], values) for values in readings.values())
            if at >= 0:
                self._reliances.setdefault(figures.option, (cells.row_of(at), cells.name, cells.tidy[at].as_py()))
        return way

    def _settle(self, cells: CellColumn, figures: _ValueKind, readings: dict[str, pa.Array]) -> str:
        """Choose among readings that all fit: by the file's other columns, or by firm custom."""
        first, *others = readings.values()
        at = max(0, *(_first_difference(first, other) for other in others))
        cell = cells.tidy[at].as_py() or ""
        proven = set(self._proven.values()) & set(readings)
        has_point = figures is _NUMBERS and "." in cell
        if has_point and self._usual_decimal == "." and proven != {","}:
            return "."
        if len(proven) == 1:
            (way,) = proven
            if way != "." or not has_point:
                cells.notices.append(
                    Message(
                        "Column {name!r} could be read in two ways, and follows the file's other columns ({way}). "
                        "{option} settles it.",
                        name=cells.name,
                        way=_CONVENTIONS[way],
                        option=Parameter(figures.option),
                    )
                )
            return way
        if figures is _DATES and re.match(r"\d+\.\d+\.\d{4}", cell):
            return "dmy"
        choices = [
            Message(
                "{setting} if it is {value}",
                setting=Parameter(figures.option, way),
                value=as_text(values[at : at + 1])[0],
            )
            for way, values in readings.items()
        ]
        raise ValueError(
            Message(
                "{place}: {cell} in column {name!r} is ambiguous. Give {choices}.",
                place=self._locate(cells.row_of(at)),
                cell=shown(cell),
                name=cells.name,
                choices=Message.joined(", or ", choices),
            )
        )

    def _accept(self, cells: CellColumn, figures: _ValueKind, values: pa.Array, remarks: list[str]) -> pa.ChunkedArray:
        if figures is _DATES and (doubtful := of_doubtful_century(cells.tidy, values)).true_count:
            place, cell = self._first_stray(cells, doubtful)
            raise ValueError(
                Message(
                    "{place}: the year of {cell} in column {name!r} may be in either century. Write it with "
                    "four digits, or give `categorical={names}` to read the column as text.",
                    place=place,
                    cell=shown(cell),
                    name=cells.name,
                    names=[cells.name],
                )
            )
        if remarks:
            cells.notices.append(f"Column {cells.name!r} is read as {figures.noun}s: {'; '.join(remarks)}.")
        error = _first(pc.match_substring_regex(cells.tidy, _SHEET_ERROR))
        if error >= 0:
            cells.notices.append(
                f"Column {cells.name!r} holds the spreadsheet error {cells.tidy[error]}, read as a gap."
            )
        if figures is _NUMBERS and self._options.numbers_mark_gaps:
            marks = next(iter(number_readings(pa.array(self._options.missing), self._options.decimal)[0].values()))
            doubles = values.cast(pa.float64(), safe=False)
            values = unless(pc.is_in(doubles, marks.drop_null().cast(pa.float64(), safe=False)), values)
        return cells.spread(values)

    def _first_stray(self, cells: CellColumn, strays: pa.Array) -> tuple[str, str]:
        at = _first(strays)
        return self._locate(cells.row_of(at)), cells.tidy[at].as_py()

    def _refuse_strays(self, cells: CellColumn, strays: pa.Array, needed: str) -> None:
        if strays.true_count:
            place, word = self._first_stray(cells, strays)
            raise ValueError(
                Message(
                    "{place}: column {name!r} holds {word}, but the model needs {needed} there. Mend the cell, "
                    "or if it marks a gap, give `missing={words}`.",
                    place=place,
                    name=cells.name,
                    word=shown(word),
                    needed=needed,
                    words=[word],
                )
            )

    def _mixed(self, cells: CellColumn, figures: _ValueKind, values: pa.Array, strays: pa.Array) -> pa.ChunkedArray:
        """Refuse a column with a few words among many values. Return one with many words as text."""
        place, word = self._first_stray(cells, strays)
        n_strays, n_values = cells.count(strays), cells.count(values.is_valid())
        found = f"{place}: column {cells.name!r} holds {shown(word)} among {counted(n_values, figures.noun)}"
        if n_strays > 1:
            found += f" (with {counted(n_strays - 1, 'more such cell')})"
        as_gap = Parameter("missing", [word] if len(word) <= 40 else None)
        n_different = pc.count_distinct(values).as_py()
        if n_strays <= max(1, _STRAY_SHARE * n_values) and n_different > _FEW_VALUES:
            raise ValueError(
                Message(
                    "{found}. Mend it, give {as_gap} if it marks a gap, `skip_lines` if its line is not a row, or "
                    "`categorical={names}` to read the column as text.",
                    found=found,
                    as_gap=as_gap,
                    names=[cells.name],
                )
            )
        if n_strays <= max(2, n_values / 5) or n_different > _FEW_VALUES / 2:  # not such as 2, 3, 4 and "more"
            cells.notices.append(
                Message(
                    "{found}, so the column is read as text. If that marks a gap, give {as_gap}.",
                    found=found,
                    as_gap=as_gap,
                )
            )
        self.remarks.pop(cells.name, None)
        return as_levels(cells)

    def _booleans(self, cells: CellColumn) -> pa.ChunkedArray:
        words = BOOLEAN_WORDS | {"1": True, "0": False, "1.0": True, "0.0": False}
        values = pa.array(words.values()).take(pc.index_in(pc.ascii_lower(cells.tidy), pa.array(list(words))))
        self._refuse_strays(cells, pc.and_(cells.tidy.is_valid(), values.is_null()), "true or false")
        return cells.spread(values)
