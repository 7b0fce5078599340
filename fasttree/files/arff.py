"""Weka's ARFF, dense or sparse. No library reads all of it: SciPy's lacks text and sparse rows, liac-arff dates."""

import datetime
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fasttree.data.tables import repeated
from fasttree.files.arrow import HeldTable
from fasttree.files.read_options import ReadOptions, shown
from fasttree.files.unpacking import unpacking_limit
from fasttree.files.zones import zone_with

_TOKEN = re.compile(r"""%.*|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[{}]|[^\s,{}%]+""", re.ASCII)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_FIELDS = dict(zip("yyyy yy MMMM MMM M d H h m s S a E Z X z".split(), "YyBbmdHIMSfpazzZ", strict=True))  # noqa: SIM905


def _lines(path: str) -> Iterator[tuple[int, list[str]]]:
    with open(path, encoding="utf-8-sig") as file:
        for number, line in enumerate(iter(lambda: file.readline(2**26), ""), 1):
            if tokens := [token for token in _TOKEN.findall(line) if token[0] != "%"]:
                yield number, tokens


def is_arff(path: str) -> bool:
    return next(_lines(path), (0, [""]))[1][0].lower() == "@relation"


def _text(token: str) -> str:
    is_quoted = token[0] in "'\"" and token[0] == token[1:][-1:]
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1]) if is_quoted else token


def _moment(cell: str, form: str) -> datetime.datetime:
    """Parse a date. As in Java, a year of two digits is from 80 years ago to 20 ahead."""
    moment = datetime.datetime.strptime(cell, form)
    if "%y" not in form:
        return moment
    today = datetime.date.today()
    year = today.year - 80 + (moment.year - today.year + 80) % 100
    if (year, moment.month, moment.day) < (today.year - 80, today.month, today.day):
        year += 100
    return moment.replace(year=year)


def _in_own_zone(moments: list[Any]) -> pa.DataType:
    clocks = [(moment.timestamp(), moment.utcoffset().total_seconds()) for moment in moments if moment is not None]
    seconds, offsets = np.array(clocks, np.int64).reshape(-1, 2).T
    return pa.timestamp("us", zone_with(seconds, offsets))


class _Attribute(NamedTuple):
    kind: pa.DataType
    parse: Callable[[str], object]  # reads one of its cells
    zero: object  # the value of a cell that a sparse row leaves out


def _declared(tokens: list[str]) -> _Attribute:
    """Read the type in an @attribute line. Raise LookupError if it is none that is known."""
    kind = tokens[0].lower()
    if kind == "{" and tokens[-1] == "}":
        levels = {level: level for level in map(_text, tokens[1:-1])}
        return _Attribute(pa.string(), levels.__getitem__, next(iter(levels), None))
    if kind == "date":
        form = re.sub(
            r"'([^']*)'|([A-Za-z])\2*",
            lambda run: run[1] if run[2] is None else "%" + (_JAVA_FIELDS.get(run[0]) or _JAVA_FIELDS[run[2]]),
            _text(tokens[1]) if tokens[1:] else "yyyy-MM-dd'T'HH:mm:ss",
        )
        stored = pa.timestamp("us", "UTC" if "%z" in form else None) if re.search("%[HIMSf]", form) else pa.date32()
        return _Attribute(stored, lambda cell: _moment(cell, form), datetime.datetime(1970, 1, 1))
    if kind == "string":
        return _Attribute(pa.string(), str, "")
    if kind in ("numeric", "real", "integer"):
        return _Attribute(pa.float64(), float, 0.0)
    raise LookupError(kind)


class Arff(HeldTable):
    def __init__(self, path: str, label: str, options: ReadOptions) -> None:
        self.names = []
        lines, columns = _lines(path), []
        for number, (keyword, *tokens) in lines:
            if keyword.lower() == "@data":
                break
            try:
                if keyword.lower() == "@attribute":
                    columns.append(_declared(tokens[1:]))
                    self.names.append(_text(tokens[0]))
                elif keyword.lower() != "@relation":
                    raise LookupError(keyword)
            except LookupError:
                raise ValueError(
                    f"{label}, line {number:,}: expected @data, or an @attribute that is numeric, nominal, string or "
                    f"date, not {shown(' '.join([keyword, *tokens]))}."
                ) from None
        if not columns or repeated(self.names):
            raise ValueError(f"{label} needs one or more @attribute lines, each with a name of its own.")
        rows: list[list[int]] = [[] for _ in columns]
        values: list[list[object]] = [[] for _ in columns]
        self.lines: list[int] = []
        by_position = {str(c): c for c in range(len(columns))}
        limit, too_large = unpacking_limit(path, label, options)
        for row, (number, tokens) in enumerate(lines):
            if 8 * len(columns) * row > limit:  # a sparse row of a few bytes gets a cell in every column
                raise too_large
            self.lines.append(number)
            is_sparse = tokens[0] == "{" and tokens[-1] == "}"
            places = [by_position.get(token, -1) for token in tokens[1:-1:2]] if is_sparse else range(len(columns))
            cells = tokens[2:-1:2] if is_sparse else tokens
            if len(cells) != len(places) or -1 in places or "{" in cells:
                cause = "has a weight, which must be a column" if "{" in tokens[1:] else "does not fit the attributes"
                raise ValueError(f"{label}, line {number:,}: the row {cause}: {shown(' '.join(tokens))}.")
            for c, cell in zip(places, cells, strict=True):
                try:
                    values[c].append(None if cell == "?" or cell in options.missing else columns[c].parse(_text(cell)))
                except (KeyError, ValueError, re.error):
                    raise ValueError(
                        f"{label}, line {number:,}: column {self.names[c]!r} holds {shown(_text(cell))}, which its "
                        "@attribute line does not allow. Mend the cell, or write ? for a gap."
                    ) from None
                rows[c].append(row)
        left_out = (
            len(zero.encode()) * (len(self.lines) - len(found))
            for (_, _, zero), found in zip(columns, values, strict=True)
            if isinstance(zero, str)
        )
        if 8 * len(columns) * len(self.lines) + sum(left_out) > limit:
            raise too_large
        arrays = []
        for (kind, _, zero), filled, found in zip(columns, rows, values, strict=True):
            sources = np.full(len(self.lines), len(found))
            sources[filled] = np.arange(len(found))
            array = pa.array([*found, zero], kind).take(sources)
            arrays.append(array.cast(_in_own_zone(found)) if getattr(kind, "tz", None) else array)
        super().__init__(pa.table(arrays, self.names), "ARFF")
