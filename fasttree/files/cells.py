"""Columns of text cells as numbers, dates, booleans or levels: guessing the kind, or following a model."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasttree.data.alerts import counted
from fasttree.data.derived import utc_offsets
from fasttree.data.schema import Column
from fasttree.files.casting import as_text
from fasttree.files.read_options import DATE_ORDERS, ReadOptions, shown
from fasttree.files.spelled_dates import (
    date_readings,
    duration_readings,
    has_year_zero,
    of_doubtful_century,
    plain_date_type,
    time_readings,
)
from fasttree.files.spelled_numbers import number_readings, plain_number_type, units_of, where, without_mark
from fasttree.files.spelling import Spelling
from fasttree.files.table_bounds import PADDING, offsets_and_bytes
from fasttree.files.zones import written_offsets, zone_with
from fasttree.kernels.table.spellings import few_spellings

_SAMPLE, _RUN = 500, 20  # cells, taken in runs
_FEW_VALUES = 10  # a column with no more loses little by being categorical
_STRAY_SHARE = 0.05
_MOST_LEVELS_COMPARED = 2000
_TRUE_AND_FALSE = {"true": True, "false": False}
_TRUTHS = _TRUE_AND_FALSE | {"yes": True, "no": False, "y": True, "n": False, "t": True, "f": False}
_SHEET_ERROR = r"^#(DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)$"
_GAPS_AMONG_FIGURES = ("na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none")
_DATE_NAME = re.compile(r"(?i:(\b|_)(date|day|datum|timestamp)(\b|_))|[a-z]Date$|日期")
_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")
_FIGURE_START = re.compile(r"\W*\d|(mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|ju|aug|sep|oct|nov|dec).*\d", re.I)
_CONVENTIONS = {
    ".": "decimal points",
    ",": "decimal commas",
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
}


class _Figures(NamedTuple):
    """A kind of cell that has a value, and perhaps two ways to read it, between which `option` chooses."""

    noun: str
    readings: Callable[..., tuple[dict[str, pa.Array], list[str]]]
    option: str = ""


_NUMBERS = _Figures("number", number_readings, "decimal")
_DATES = _Figures("date", date_readings, "date_order")
_TIMES = _Figures("time", time_readings)
_DURATIONS = _Figures("duration", duration_readings)
_BY_KIND = {"duration": _DURATIONS, "number": _NUMBERS, "date": _DATES, "datetime": _DATES, "time": _TIMES}


class _UndecidedError(Exception):
    """The column can be read in two ways, and other columns may tell which is right."""


def _without(cells: pa.Array, words: list[str]) -> pa.Array:
    return _unless(pc.is_in(cells, pa.array(words, pa.string())), cells)


def _unless(unwanted: pa.Array, cells: pa.Array) -> pa.Array:
    return where(pc.invert(unwanted), cells) if pc.any(unwanted).as_py() else cells


def _composed(text: str) -> str:
    """One spelling for texts that look the same."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _tidied(cells: pa.Array, gap_words: list[str]) -> pa.Array:
    cells = pc.utf8_trim(cells, PADDING)
    if pc.all(pc.string_is_ascii(cells)).as_py() is False:
        cells = pa.array([cell and _composed(cell) for cell in cells.to_pylist()], pa.string())
    return _without(cells, gap_words)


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


def _loosely(level: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", level).casefold().translate(_STRAIGHT).rstrip(".。").split())


def _holds_serial_dates(name: str, values: pa.ChunkedArray) -> bool:
    if values.type not in (pa.int64(), pa.float64()) or not _DATE_NAME.search(name):
        return False
    return all(20_000 <= (end.as_py() or 0) <= 60_000 for end in pc.min_max(values).values())  # 1954 to 2064


class _once:
    """`functools.cached_property`, without the lock by which Python 3.11 has all columns wait for one."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute = compute

    def __get__(self, cells: Any, owner: type) -> Any:
        value = vars(cells)[self._compute.__name__] = self._compute(cells)
        return value


@dataclass
class _Cells:
    """One column of one batch. Work is done on its distinct spellings, and then spread over the rows."""

    name: str
    raw: pa.ChunkedArray
    gap_words: list[str]
    first_row: int
    notices: list[str] = field(default_factory=list)

    @_once
    def spellings(self) -> pa.Array:
        """In the order of their first rows."""
        chunks = [
            (*offsets_and_bytes(cells), cells.is_null().to_numpy(zero_copy_only=False) if cells.null_count else None)
            for cells in filter(len, self.raw.chunks)
        ]
        few = few_spellings(chunks)
        return pc.unique(self.raw) if few is None else pa.array(few, pa.string())

    @_once
    def tidy(self) -> pa.Array:
        return _tidied(self.spellings, self.gap_words)

    @_once
    def _places(self) -> pa.ChunkedArray:
        return pc.index_in(self.raw, self.spellings, skip_nulls=False)

    @_once
    def sample(self) -> pa.Array:
        """Filled cells from all parts of the column."""
        step = max(_RUN, len(self.raw) * _RUN // _SAMPLE)
        runs = [run for start in range(0, len(self.raw), step) for run in self.raw[start : start + _RUN].chunks]
        cells = _tidied(pa.chunked_array(runs, self.raw.type).combine_chunks(), self.gap_words).drop_null()
        return cells if step == _RUN or len(cells) > _SAMPLE // 10 else self.tidy.drop_null()[:_SAMPLE]

    def spread(self, by_spelling: pa.Array) -> pa.ChunkedArray:
        return self.raw if by_spelling.equals(self.spellings) else by_spelling.take(self._places)

    def count(self, marked: pa.Array) -> int:
        return pc.sum(self.spread(marked)).as_py() or 0

    def row_of(self, spelling: int) -> int:
        return self.first_row + pc.index(self._places, spelling).as_py()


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
        """The type of filled cells that pyarrow's own conversion reads rightly."""
        if all(cell.lower() in _TRUE_AND_FALSE for cell in cells):
            return pa.bool_() if cells else None
        kind = plain_number_type(cells) or plain_date_type(cells)
        return None if kind == pa.float64() and self._options.decimal == "," else kind

    def read(self, table: pa.Table, wanted: Mapping[str, Column | None], first_row: int = 0) -> pa.Table:
        """Each wanted column as its Column says; where that is None, as its cells suggest."""
        columns = [_Cells(name, table[name], self._options.gap_words, first_row) for name in wanted]

        def attempt(cells: _Cells, last: bool = False) -> Any:
            with suppress(_UndecidedError):
                return self._in_own_zone(cells, self._convert(cells, wanted[cells.name], last))
            return None

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            arrays = list(pool.map(attempt, columns))
        arrays = [
            attempt(cells, True) if array is None else array for cells, array in zip(columns, arrays, strict=True)
        ]
        self._refuse_other_spelling()
        for cells, array in zip(columns, arrays, strict=True):
            if array.null_count and cells.raw.type == pa.string():
                words = pc.utf8_trim(pc.unique(cells.raw.filter(array.is_null())), PADDING).to_pylist()
                self.spelled_gaps[cells.name] = [word for word in words if self._may_be_level(word, array.type)]
            if wanted[cells.name] is None and _holds_serial_dates(cells.name, array):
                cells.notices.append(
                    f"Column {cells.name!r} may hold a spreadsheet's serial numbers for dates, and is read as numbers. "
                    "Their order is right; to see dates, format the cells as dates before saving."
                )
        self.notices.update(((cells.name, notice), None) for cells in columns for notice in cells.notices)
        return pa.table(arrays, names=list(wanted))

    def _may_be_level(self, word: str | None, kind: pa.DataType) -> bool:
        """NA may be North America, and None the lowest grade. Signs such as ? and \\N name nothing."""
        if not word or word in self._options.missing:
            return False
        return word.lower() in (("na", "n/a", "null") if kind == pa.string() else ("none",))

    def _refuse_other_spelling(self) -> None:
        """Training's spelling cannot settle a cell in a file that is shown to have another."""
        for option in sorted(self._departures.keys() & self._reliances.keys()):
            row, name, cell = self._reliances[option]
            departed = self._departures[option]
            trained, found = getattr(self.trained[departed], option), getattr(self._settled[departed], option)
            raise ValueError(
                f"{self._locate(row)}: {shown(cell)} in column {name!r} is ambiguous. The model was trained on "
                f"{_CONVENTIONS[trained]}, but some cells of {departed!r} have {_CONVENTIONS[found]}. Mend those, or "
                f"give {self._options.hint(option, found)} if the whole file does."
            )

    def _in_own_zone(self, cells: _Cells, values: pa.ChunkedArray) -> pa.ChunkedArray:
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

    def _convert(self, cells: _Cells, column: Column | None, last: bool) -> pa.ChunkedArray:
        if not pa.types.is_string(cells.raw.type):
            if pa.types.is_floating(cells.raw.type):
                self._proven[cells.name] = "."
                self._record(cells.name, decimal=".", units=("",))
            return cells.raw
        if column is None:
            return self._guess(cells, last)
        levels = column.levels
        if column.kind == "boolean" or (levels and all(isinstance(level, bool) for level in levels)):
            return self._truths(cells)
        if column.is_text:
            return self._known_levels(cells, column) if levels else self._levels(cells)
        figures = _BY_KIND.get(column.kind, _NUMBERS)
        plain = self._plain(cells, figures)
        if plain is not None:
            return plain
        values, strays, remarks = self._figures(cells, figures, last)
        needed, units = f"a {figures.noun}", self._known(cells.name, "units")
        if strays.true_count and units and set(units_of(cells.tidy.filter(strays)[:1])) - set(units):
            needed += f" with the unit {units[-1]!r}" if units[-1] else " with no unit"
        self._refuse_strays(cells, strays, needed)
        return self._accept(cells, figures, values, remarks)

    def _plain(self, cells: _Cells, figures: _Figures | None) -> pa.ChunkedArray | None:
        """The short way, for a column as programs write it."""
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
            values = _without(cells.raw, cells.gap_words).cast(kind)
        except pa.ArrowInvalid:
            return None
        if is_number:
            self._record(cells.name, units=units)
        if kind == pa.float64():
            self._proven[cells.name] = "."
            self._record(cells.name, decimal=".")
        return None if has_year_zero(values) else values

    def _guess(self, cells: _Cells, last: bool) -> pa.ChunkedArray:
        if len(cells.sample) == 0:
            return pa.chunked_array([pa.nulls(len(cells.raw), pa.float64())])
        plain = self._plain(cells, None)
        if plain is not None:
            return plain
        figures = self._likeliest(cells.sample)
        if figures is None:
            words = pc.ascii_lower(cells.sample[:1]).to_pylist()
            if words[0] in _TRUE_AND_FALSE and set(pc.ascii_lower(cells.tidy).to_pylist()) <= {None, *_TRUE_AND_FALSE}:
                return self._truths(cells)
            return self._levels(cells)
        if figures is _NUMBERS and (code := _first_code(cells.tidy)):
            self.remarks[cells.name] = [f"codes such as {shown(code)}"]
            return self._levels(cells)
        values, strays, remarks = self._figures(cells, figures, last)
        if strays.true_count:
            return self._mixed(cells, figures, values, strays)
        if figures is _NUMBERS and values.type != pa.int64() and pc.all(pc.ascii_is_decimal(cells.tidy)).as_py():
            cells.notices.append(f"Column {cells.name!r} has more digits than a number holds, so it is read as text.")
            return self._levels(cells)
        return self._accept(cells, figures, values, remarks)

    def _likeliest(self, sample: pa.Array) -> _Figures | None:
        """The kind that half of the cells have, or that many different ones have beside a few words."""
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
        """Among numbers and dates, more spellings can only mean a gap than among words."""
        kept = {word.lower() for word in self._options.not_missing}
        words = pa.array([word for word in _GAPS_AMONG_FIGURES if word not in kept], pa.string())
        return _unless(
            pc.or_(pc.is_in(pc.ascii_lower(cells), words), pc.match_substring_regex(cells, _SHEET_ERROR)), cells
        )

    def _figures(self, cells: _Cells, figures: _Figures, last: bool) -> tuple[pa.Array, pa.Array, list[str]]:
        """By spelling, the values and which are strays; and remarks on how they were read."""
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
        values = readings[self._way(cells, figures, readings, trained, last)]
        if figures is _NUMBERS and values.null_count < len(values) and not self._known(cells.name, "units"):
            self._record(cells.name, units=units_of(filled.filter(values.is_valid())) if remarks else ("",))
        return values, pc.and_(filled.is_valid(), values.is_null()), remarks

    def _way(
        self, cells: _Cells, figures: _Figures, readings: dict[str, pa.Array], trained: str | None, last: bool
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
            elif last:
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

    def _settle(self, cells: _Cells, figures: _Figures, readings: dict[str, pa.Array]) -> str:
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
                    f"Column {cells.name!r} could be read in two ways, and follows the file's other columns "
                    f"({_CONVENTIONS[way]}). {self._options.hint(figures.option)} settles it."
                )
            return way
        if figures is _DATES and re.match(r"\d+\.\d+\.\d{4}", cell):
            return "dmy"
        choices = ", or ".join(
            f"{self._options.hint(figures.option, way)} if it is {as_text(values[at : at + 1])[0]}"
            for way, values in readings.items()
        )
        raise ValueError(
            f"{self._locate(cells.row_of(at))}: {shown(cell)} in column {cells.name!r} is ambiguous. Give {choices}."
        )

    def _accept(self, cells: _Cells, figures: _Figures, values: pa.Array, remarks: list[str]) -> pa.ChunkedArray:
        if figures is _DATES and (doubtful := of_doubtful_century(cells.tidy, values)).true_count:
            place, cell = self._first_stray(cells, doubtful)
            raise ValueError(
                f"{place}: the year of {shown(cell)} in column {cells.name!r} may be in either century. Write it with "
                f"four digits, or give {self._options.hint('categorical', cells.name)} to read the column as text."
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
            values = _unless(pc.is_in(doubles, marks.drop_null().cast(pa.float64(), safe=False)), values)
        return cells.spread(values)

    def _first_stray(self, cells: _Cells, strays: pa.Array) -> tuple[str, str]:
        at = _first(strays)
        return self._locate(cells.row_of(at)), cells.tidy[at].as_py()

    def _refuse_strays(self, cells: _Cells, strays: pa.Array, needed: str) -> None:
        if strays.true_count:
            place, word = self._first_stray(cells, strays)
            raise ValueError(
                f"{place}: column {cells.name!r} holds {shown(word)}, but the model needs {needed} there. "
                f"Mend the cell, or if it marks a gap, give {self._options.hint('missing', word)}."
            )

    def _mixed(self, cells: _Cells, figures: _Figures, values: pa.Array, strays: pa.Array) -> pa.ChunkedArray:
        """A few words among many values are a fault, to be settled. Many words make a column of text."""
        place, word = self._first_stray(cells, strays)
        n_strays, n_values, hint = cells.count(strays), cells.count(values.is_valid()), self._options.hint
        found = f"{place}: column {cells.name!r} holds {shown(word)} among {counted(n_values, figures.noun)}"
        if n_strays > 1:
            found += f" (with {counted(n_strays - 1, 'more such cell')})"
        as_gap = hint("missing", word) if len(word) <= 40 else hint("missing")
        n_different = pc.count_distinct(values).as_py()
        if n_strays <= max(1, _STRAY_SHARE * n_values) and n_different > _FEW_VALUES:
            raise ValueError(
                f"{found}. Mend it, give {as_gap} if it marks a gap, {hint('skip_lines')} if its line is not a row, or "
                f"{hint('categorical', cells.name)} to read the column as text."
            )
        if n_strays <= max(2, n_values / 5) or n_different > _FEW_VALUES / 2:  # not such as 2, 3, 4 and "more"
            cells.notices.append(f"{found}, so the column is read as text. If that marks a gap, give {as_gap}.")
        self.remarks.pop(cells.name, None)
        return self._levels(cells)

    def _truths(self, cells: _Cells) -> pa.ChunkedArray:
        words = _TRUTHS | {"1": True, "0": False, "1.0": True, "0.0": False}
        values = pa.array(words.values()).take(pc.index_in(pc.ascii_lower(cells.tidy), pa.array(list(words))))
        self._refuse_strays(cells, pc.and_(cells.tidy.is_valid(), values.is_null()), "true or false")
        return cells.spread(values)

    def _levels(self, cells: _Cells) -> pa.ChunkedArray:
        if len(cells.sample) > _SAMPLE // 2 and pc.count_distinct(cells.sample).as_py() > 0.95 * len(cells.sample):
            # Names or free text: finding the distinct cells would cost more than it saves.
            return pa.chunked_array([_tidied(chunk, cells.gap_words) for chunk in cells.raw.chunks], pa.string())
        if len(cells.tidy) > _MOST_LEVELS_COMPARED:
            return cells.spread(cells.tidy)
        levels = cells.tidy.to_pylist()
        alike: dict[str, list[str]] = {}
        for level in dict.fromkeys(filter(None, levels)):
            alike.setdefault(_loosely(level), []).append(level)
        twins = next((group for group in alike.values() if len(group) > 1), None)
        if twins and set(alike) in ({"yes", "no"}, {"y", "n"}):
            usual = {
                key: max(group, key=lambda level: cells.count(pc.equal(cells.tidy, level)))
                for key, group in alike.items()
            }
            return cells.spread(pa.array([level and usual[_loosely(level)] for level in levels], pa.string()))
        if twins:
            cells.notices.append(
                f"Column {cells.name!r} has both {shown(twins[0])} and {shown(twins[1])}, which count as different "
                "levels. If they mean the same, spell them alike."
            )
        return cells.spread(cells.tidy)

    def _known_levels(self, cells: _Cells, column: Column) -> pa.ChunkedArray:
        """A model's level is never a gap, and is found despite spaces, a whole number's ".0" or a boolean's case."""
        known = {level for level in column.levels if isinstance(level, str)}
        spellings = cells.spellings.to_pylist()
        if known.issuperset(spellings):
            return cells.raw
        truths = all(level.lower() in _TRUTHS for level in known)

        def key(level: str) -> str:
            level = _composed(level.strip(PADDING))
            return level.lower() if truths else re.sub(r"^(-?\d+)\.0+$", r"\1", level)

        by_key = {key(level): level for level in sorted(known, reverse=True)}
        levels = [
            cell if cell is None or cell in known else tidy if tidy in known else by_key.get(key(cell), tidy)
            for cell, tidy in zip(spellings, cells.tidy.to_pylist(), strict=True)
        ]
        return cells.spread(pa.array(levels, pa.string()))
