"""One column as NumPy values and a kind, and its conversion to numbers or levels."""

import datetime
import decimal
import numbers
import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.schema import MICROSECONDS_A_DAY, TEMPORAL, Kind, Level

EXACT_INTEGERS = 2**53
_TICKS_A_MICROSECOND = {"ns": 1000, "ps": 10**6, "fs": 10**9, "as": 10**12}


@dataclass(frozen=True)
class RawColumn:
    """A column as the user gave it, before it is encoded by a schema.

    `values` are numbers, datetime64 or timedelta64; or for a category, positions in `levels` with -1 for a gap.
    Levels may be unused or repeated, and None among them is a gap too.
    """

    name: str
    kind: Kind
    values: NDArray[Any]
    levels: tuple[Level | None, ...] = ()
    missing: NDArray[np.bool_] | None = None  # gaps that the values' type cannot hold
    timezone: str | None = None
    declared: bool = False  # a category by its type, as text is not
    order: tuple[Level | None, ...] = ()  # the levels of an ordered type, lowest first
    is_merged: bool = False  # some cells that differ, such as long decimals, have become the same float64

    def take(self, rows: NDArray[np.intp]) -> "RawColumn":
        return replace(self, values=self.values[rows], missing=None if self.missing is None else self.missing[rows])

    def gaps(self) -> NDArray[np.bool_]:
        if self.kind == "category":
            return np.array([level is None for level in (*self.levels, None)])[self.values]
        gaps = np.isnat(self.values) if self.kind in TEMPORAL else self.values != self.values
        return gaps if self.missing is None else gaps | self.missing


def readable(values: NDArray[Any]) -> NDArray[Any]:
    """Return the array itself if the kernels can read its numbers in place, or else a copy that they can."""
    if values.dtype.kind == "f" and values.dtype.itemsize not in (4, 8):
        return values.astype(np.float32 if values.dtype.itemsize < 4 else np.float64)
    if not (values.dtype.isnative and values.flags.aligned):
        return values.astype(values.dtype.newbyteorder("="))
    # A type may name the native order, as "<f8" does; its buffer then has a format that kernels do not know.
    return values if values.dtype.byteorder in "=|" else values.view(values.dtype.newbyteorder("="))


def is_gap(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    if value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT)):
        return True
    if isinstance(value, decimal.Decimal):
        return value.is_nan()
    return isinstance(value, float | np.floating | np.datetime64 | np.timedelta64) and bool(value != value)


def is_number_type(kind: type) -> bool:
    return issubclass(kind, numbers.Real | decimal.Decimal | np.bool_) and kind is not np.timedelta64


def as_level(value: Any) -> Level | None:
    """Return a value as plain data: text, a number or a boolean; None for a gap."""
    if type(value) is str:
        return value
    if is_gap(value):
        return None
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if is_number_type(type(value)):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, np.timedelta64):
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, datetime.datetime) and value.tzinfo is None and value.time() == datetime.time():
        value = value.date()
    return str(value)


def as_levels(labels: NDArray[Any]) -> list[Level]:
    return [level for level in map(as_level, labels) if level is not None]


def merged_error(name: str) -> ValueError:
    return ValueError(
        f"Column {name!r} holds values too close together for float64 to tell apart, so no split could separate "
        "them. Subtract an offset from the column, or round it; or if it holds codes, convert it to text."
    )


def _refuse_merged(name: str, n_distinct: int, doubles: NDArray[np.float64]) -> None:
    if len(np.unique(doubles)) < n_distinct:
        raise merged_error(name)


def check_doubles(name: str, values: NDArray[Any]) -> None:
    """Refuse integers that differ, but not as float64."""
    if exceeds_doubles(values):
        _refuse_merged(name, len(np.unique(values)), values.astype(np.float64))


def exceeds_doubles(values: NDArray[Any]) -> bool:
    """Whether some integer is too large for float64 to be sure to hold it."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8 or values.size == 0:
        return False
    return max(int(values.max()), -int(values.min())) > EXACT_INTEGERS


def _microseconds(values: NDArray[Any]) -> NDArray[np.float64]:
    unit, count = np.datetime_data(values.dtype)
    if unit in _TICKS_A_MICROSECOND and count == 1:
        whole, rest = np.divmod(values.view(np.int64), _TICKS_A_MICROSECOND[unit])
        doubles = whole + rest / _TICKS_A_MICROSECOND[unit]
    else:
        doubles = values.astype(f"{values.dtype.kind}8[us]").view(np.int64).astype(np.float64)
    doubles[np.isnat(values)] = np.nan
    return doubles


def as_numbers(column: RawColumn, *, training: bool = False) -> NDArray[Any]:
    """Return a column that has an order as the kernels read it. In training, refuse one whose values would merge."""
    values = column.values
    if column.kind in TEMPORAL:
        doubles = _microseconds(values)
        if training:
            known = ~np.isnan(doubles)
            has_fine_unit = np.datetime_data(values.dtype)[0] in _TICKS_A_MICROSECOND
            has_fractions = has_fine_unit and np.any(values[known].view(np.int64) % 1000)
            if has_fractions or np.any(abs(doubles) > EXACT_INTEGERS):
                _refuse_merged(column.name, len(np.unique(values[known])), doubles[known])
        return doubles
    if training:
        if column.is_merged:
            raise merged_error(column.name)
        check_doubles(column.name, values)
    return values if column.missing is None else np.where(column.missing, np.nan, values)


def kind_in_training(column: RawColumn, numbers: NDArray[Any]) -> Kind:
    """Return the kind that the schema records. Times without a zone that are all at midnight are dates."""
    if column.kind != "datetime" or column.timezone is not None:
        return column.kind
    midnights = np.rint(numbers / MICROSECONDS_A_DAY) * MICROSECONDS_A_DAY
    return "date" if np.array_equal(midnights, numbers, equal_nan=True) else "datetime"


def as_category(column: RawColumn) -> RawColumn:
    """Return any column as a category, with its distinct values as levels."""
    if column.kind == "category":
        return column
    known = ~column.gaps()
    distinct, places = np.unique(column.values[known], return_inverse=True)
    codes = np.full(len(known), -1, np.int32)
    codes[known] = places
    if distinct.dtype.kind == "f" and np.isinf(distinct).any():
        raise infinity_error(column.name, int(np.argmax(np.isinf(column.values))))
    if column.kind == "boolean":
        distinct = distinct.astype(bool)
    elif distinct.dtype.kind == "m":
        distinct = distinct.astype("timedelta64[us]").astype(object)
    elif distinct.dtype.kind == "f" and np.all((distinct == np.rint(distinct)) & (abs(distinct) < EXACT_INTEGERS)):
        distinct = distinct.astype(np.int64)  # whole numbers that a gap turned into floats
    return RawColumn(column.name, "category", codes, tuple(map(as_level, distinct)))


def infinity_error(name: str, row: int) -> ValueError:
    return ValueError(f"Column {name!r} contains infinity, in row {row}. Use NaN for a missing value, or clip it.")
