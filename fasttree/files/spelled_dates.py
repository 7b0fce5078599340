"""Dates and times as people write them."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fasttree.data.schema import MICROSECONDS_A_DAY
from fasttree.files.casting import as_text
from fasttree.files.spelled_numbers import in_ascii, named_groups

_MONTHS = (  # not the calendar module's, which follow the locale
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {name: number for number, month in enumerate(_MONTHS, 1) for name in (month, month[:3])} | {"sept": 9}
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?(?:(?P<utc>z|utc|gmt)?(?:(?P<ahead>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)"
)
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/. 年]|\. )"
    r"(?P<middle>\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?P<second_mark>[-/. 月]|[,.] )"
    rf"(?P<last>\d{{1,4}})日?(?:(?:t|,? +){_CLOCK})?$"
)
_WHOLE_MONTHS = {  # and the same with a day
    r"^((?:19|20)\d\d)[-/](\d\d)$": r"\1-\2-01",
    r"^(\d\d)/((?:19|20)\d\d)$": r"\2-\1-01",
    r"^(\d{4})年(\d\d?)月$": r"\1-\2-01",
    r"^([A-Za-z]{3,9})[- ]((?:19|20)\d\d)$": r"1 \1 \2",
}
# Two-digit years that POSIX puts in this century and Excel in the last. They agree on the others.
DOUBTFUL_YEARS = range(30, 69)

Parts = dict[str, pa.Array]


def _parts(cells: pa.Array, pattern: str) -> tuple[Parts, NDArray[np.bool_]]:
    found = pc.extract_regex(pc.ascii_lower(in_ascii(cells)), pattern)
    parts = {name: part.fill_null("") for name, part in named_groups(found).items()}
    return parts, _numpy(found.is_valid())


def _numpy(array: pa.Array) -> NDArray[Any]:
    return array.to_numpy(zero_copy_only=False)


def _integers(part: pa.Array) -> NDArray[np.int64]:
    return _numpy(pc.if_else(pc.ascii_is_decimal(part), part, "0").cast(pa.int64()))


def _lengths(part: pa.Array) -> NDArray[np.int32]:
    return _numpy(pc.binary_length(part))


def _named_months(part: pa.Array) -> NDArray[np.int64]:
    return _numpy(
        pa.array(_MONTH_NUMBERS.values()).take(pc.index_in(part, pa.array(list(_MONTH_NUMBERS)))).fill_null(0)
    )


def _clock(parts: Parts) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.bool_]]:
    """Return microseconds since midnight (in UTC, where a zone is given), which are valid, and which have a zone."""
    hour, minute, second = (_integers(parts[name]) for name in ("hour", "minute", "second"))
    has_am_or_pm = _lengths(parts["half"]) > 0
    valid = (hour <= np.where(has_am_or_pm, 12, 23)) & (minute < 60) & (second < 60)
    hour = np.where(has_am_or_pm, hour % 12 + np.where(_numpy(pc.equal(parts["half"], "pm")), 12, 0), hour)
    offset = 60 * _integers(parts["zone_hour"]) + _integers(parts["zone_minute"])
    minutes = 60 * hour + minute - np.where(_numpy(pc.equal(parts["ahead"], "-")), -offset, offset)
    fraction = _integers(pc.utf8_slice_codeunits(pc.utf8_rpad(parts["fraction"], 6, "0"), 0, 6))
    zoned = _lengths(parts["utc"]) + _lengths(parts["ahead"]) > 0
    return (60 * minutes + second) * 10**6 + fraction, valid, zoned


def _days(year: NDArray[Any], month: NDArray[Any], day: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    return days, (year > 0) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)


def date_readings(cells: pa.Array, order: str | None) -> tuple[dict[str, pa.Array], list[str]]:
    """Return the values under each possible order of day and month, null where a cell is no date; and remarks.

    A year of four digits in front, or a month's name, settles a cell whatever the order.
    """
    with_days = cells
    for pattern, replacement in _WHOLE_MONTHS.items():
        with_days = pc.replace_substring_regex(with_days, pattern, replacement)
    parts, matched = _parts(with_days, _DATE)
    first, middle, last = (_integers(parts[name]) for name in ("first", "middle", "last"))
    name_first, name_middle = _named_months(parts["first"]), _named_months(parts["middle"])
    first_length, last_length = _lengths(parts["first"]), _lengths(parts["last"])
    named = (name_first > 0) | (name_middle > 0)
    long_year_first = (first_length == 4) & (first > 0)
    dotted, spaced = (_numpy(pc.equal(parts["mark"], mark)) for mark in ". ")
    marks_agree = _numpy(pc.or_(pc.equal(parts["mark"], parts["second_mark"]), pc.equal(parts["mark"], "年")))
    short_year = ~long_year_first & (last_length == 2)
    version = dotted & short_year & ((first_length < 2) | (_lengths(parts["middle"]) < 2))  # such as 1.2.10
    matched = (
        matched & (named | (marks_agree & ~spaced & ~version)) & (long_year_first | short_year | (last_length == 4))
    )
    clock, valid_clock, zoned = _clock(parts)
    has_zone = 2 * np.count_nonzero(zoned[matched]) > np.count_nonzero(matched)  # the fewer kind are strays
    matched &= valid_clock & (zoned == has_zone)
    readings = {}
    may_start_with_year = matched & short_year & ~named & (first_length == 2)
    orders = ["dmy", "mdy", "ymd"] if may_start_with_year.any() else ["dmy", "mdy"]
    for candidate in [order] if order else orders:
        year_first = long_year_first | (short_year & (candidate == "ymd") & (first_length == 2))
        month_first = (name_first > 0) | (~year_first & ~named & (candidate == "mdy"))
        year = np.where(year_first, first, last)
        century = np.where(year < DOUBTFUL_YEARS.stop, 2000, 1900)
        year = np.where(short_year, century + year, year)
        month = np.where(month_first, first + name_first, middle + name_middle)
        days, valid = _days(year, month, np.where(year_first, last, np.where(month_first, middle, first)))
        valid &= matched & (year_first | named | (candidate != "ymd"))
        if _lengths(parts["hour"]).any():
            moments = days.astype("datetime64[us]").view(np.int64) + clock
            readings[candidate] = pa.array(moments, pa.timestamp("us", "UTC" if has_zone else None), mask=~valid)
        else:
            readings[candidate] = pa.array(days, mask=~valid)
    remarks = [] if with_days.equals(cells) else ["a month stands for its first day"]
    if (short_year & matched).any():
        remarks.append(f"a year of two digits is from {1900 + DOUBTFUL_YEARS.stop} to {1999 + DOUBTFUL_YEARS.start}")
    return readings, remarks


def of_doubtful_century(cells: pa.Array, dates: pa.Array) -> pa.Array:
    """Mark the dates whose year has two digits that could be of either century."""
    years = pc.year(dates.cast(pa.timestamp("us")))
    is_doubtful = pc.is_in(years, pa.array([2000 + year for year in DOUBTFUL_YEARS]))
    if not is_doubtful.true_count:
        return is_doubtful
    has_long_year = pc.match_substring_regex(in_ascii(cells), r"^[^:]*20\d\d").fill_null(True)
    return pc.and_not(is_doubtful, has_long_year)


def time_readings(cells: pa.Array, _: str | None = None) -> tuple[dict[str, pa.Array], list[str]]:
    parts, matched = _parts(cells, f"^{_CLOCK}$")
    clock, valid, zoned = _clock(parts)
    return {"": pa.array(clock, pa.time64("us"), mask=~(matched & valid & ~zoned))}, []


def duration_readings(cells: pa.Array, _: str | None = None) -> tuple[dict[str, pa.Array], list[str]]:
    """Read durations as pandas writes them: 1 days 06:00:00, or -1 days +21:00:00."""
    parts, matched = _parts(cells, rf"^(?P<minus>-?)(?P<days>\d{{1,7}}) days \+?{_CLOCK}$")
    clock, valid, zoned = _clock(parts)
    days = np.where(_lengths(parts["minus"]) > 0, -1, 1) * _integers(parts["days"])
    return {"": pa.array(days * MICROSECONDS_A_DAY + clock, pa.duration("us"), mask=~(matched & valid & ~zoned))}, []


def has_year_zero(values: pa.ChunkedArray) -> bool:
    """Tell whether pyarrow has taken 0000-01-01, which exports write for "no date", for a date."""
    if not pa.types.is_temporal(values.type):
        return False
    earliest = as_text(pa.repeat(pc.min(values), 1))[0]
    return str(earliest).startswith(("0000", "-"))


def plain_date_type(cells: list[str]) -> pa.DataType | None:
    """Return the type, if these are all in ISO 8601's form."""
    day, clock = r"[12]\d{3}-\d\d-\d\d", r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
    for pattern, kind in (
        (day, pa.date32()),
        (day + clock, pa.timestamp("us")),
        (day + clock + r"(Z|[+-]\d\d:\d\d)", pa.timestamp("us", "UTC")),
    ):
        if all(re.fullmatch(pattern, cell) for cell in cells):
            return kind
    return None
