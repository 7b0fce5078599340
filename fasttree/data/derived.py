"""Columns that a model works out from the user's: parts of a date, and the relation of two numbers or dates."""

import datetime
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.schema import Column, Derivation, Schema
from fasttree.data.spelled import zone_of
from fasttree.kernels.table.source import Source

CALENDAR = {"date": ("weekday", "day", "month"), "datetime": ("hour", "weekday", "day", "month"), "time": ("hour",)}
SIGNS = {"greater": ">", "difference": "-", "ratio": "/"}
LEVELS = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
}

_DAY = 86_400  # seconds
_KNOWN_SECONDS = -62_135_000_000, 253_402_000_000  # within the years that `datetime` has


def pair_operations(first: Column, second: Column) -> tuple[str, ...]:
    """Return the operations that the two columns allow, the simplest first."""
    if first.kind == second.kind == "number":
        return tuple(SIGNS)
    are_dates = {first.kind, second.kind} <= {"date", "datetime"}
    return ("greater", "difference") if are_dates and (first.timezone is None) == (second.timezone is None) else ()


def derived_name(operation: str, names: list[str]) -> str:
    return f" {SIGNS[operation]} ".join(names) if operation in SIGNS else f"{operation}({names[0]})"


def derived_column(schema: Schema, derivation: Derivation) -> Column | None:
    """Return the column that a derivation gives; None if the operation does not suit its sources."""
    operation, sources = derivation.operation, [schema.columns[c] for c in derivation.sources]
    allowed = pair_operations(*sources) if len(sources) == 2 else CALENDAR.get(sources[0].kind, ())
    if operation not in allowed:
        return None
    name = derived_name(operation, [column.name for column in sources])
    if operation in LEVELS:
        return Column(name, "category", LEVELS[operation])
    if operation == "difference" and sources[0].kind != "number":
        return Column(name, "duration")
    return Column(name, "boolean" if operation == "greater" else "number")


def with_derivations(schema: Schema, derivations: Iterable[Derivation]) -> Schema:
    """Return the schema with these columns added. One whose name is taken is left out: the table has it already."""
    columns, kept = {column.name: column for column in schema.columns}, []
    for derivation in derivations:
        if (column := derived_column(schema, derivation)) is not None and column.name not in columns:
            columns[column.name] = column
            kept.append(derivation)
    unobserved = np.zeros(len(kept), bool)
    had_gaps, whole = np.append(schema.had_gaps, unobserved), np.append(schema.whole, unobserved)
    return replace(schema, columns=tuple(columns.values()), had_gaps=had_gaps, whole=whole, derived=tuple(kept))


def utc_offsets(seconds: NDArray[np.int64], timezone: str) -> NDArray[np.int64]:
    """Return the seconds by which the zone is ahead of UTC at each instant.

    The zone is asked once for each day, and for each row only on a day on which the clocks change.
    """
    zone, epoch = zone_of(timezone), datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)

    def at(moments: NDArray[np.int64]) -> NDArray[np.int64]:
        times = (epoch + datetime.timedelta(seconds=moment) for moment in moments.clip(*_KNOWN_SECONDS).tolist())
        return np.array([time.astimezone(zone).utcoffset() for time in times], "m8[s]").astype(np.int64)

    days, day_of_row = np.unique(seconds // _DAY, return_inverse=True)
    at_start, at_end = at(days * _DAY), at(days * _DAY + _DAY)
    offsets, changing = at_start[day_of_row], (at_start != at_end)[day_of_row]
    offsets[changing] = at(seconds[changing])
    return offsets


def calendar_part(operation: str, microseconds: NDArray[np.float64], timezone: str | None) -> NDArray[np.float32]:
    """Return the hour or day of each instant, or the position of its weekday or month among the levels."""
    gaps = np.isnan(microseconds)
    seconds = np.floor(np.where(gaps, 0, microseconds).clip(-9e18, 9e18)).astype(np.int64) // 1_000_000
    if timezone is not None:
        seconds += utc_offsets(seconds, timezone)
    days = seconds // _DAY
    if operation == "hour":
        part = seconds // 3600 % 24
    elif operation == "weekday":
        part = (days + 3) % 7  # 1970 began on a Thursday
    else:
        months = days.astype("M8[D]").astype("M8[M]")
        first_days = months.astype("M8[D]").view(np.int64)
        part = months.view(np.int64) % 12 if operation == "month" else days - first_days + 1
    return np.where(gaps, np.float32(np.nan), part.astype(np.float32))


def related(operation: str, first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the comparison, difference or ratio: a gap where either has one, or where it is not finite."""
    if operation == "greater":
        return np.where(np.isnan(first) | np.isnan(second), np.nan, first > second)
    with np.errstate(all="ignore"):
        values = first - second if operation == "difference" else first / second
    values[np.isinf(values)] = np.nan
    return values


def with_derived_columns(schema: Schema, source: Source, only: Collection[int] | None = None) -> Source:
    """Return the source with the derived columns added, unless it has them. Those not in `only` are zeros."""
    if source.n_columns == len(schema.columns):
        return source
    stored = Source(source.data)
    arrays: list[Any] = list(source.data if isinstance(source.data, list) else source.data.T)
    for position, (operation, sources) in enumerate(schema.derived, schema.n_inputs):
        if only is not None and position not in only:
            arrays.append(np.broadcast_to(np.float32(0), stored.n_rows))
        elif operation in SIGNS:
            arrays.append(related(operation, *map(stored.column, sources)))
        else:
            arrays.append(calendar_part(operation, stored.column(sources[0]), schema.columns[sources[0]].timezone))
    return Source(arrays, source.picked)
