"""Numbers, dates, times and intervals by their value, however they are spelled.

`export_python` copies this code, from its imports down, so it may use the standard library only.
"""

import datetime
import decimal
import re
import zoneinfo
from typing import Any

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?")
_INTERVAL = re.compile(r"([\[(])([^,]+), ([^,]+)([\])])")
_ARROW_INTERVAL = re.compile(r"\{'left': ([^,]+), 'right': ([^,]+)\}")  # Arrow's, without pandas to name it
_DURATION = re.compile(r"(?:(-?\d{1,9}) days?,? \+?)?(\d\d?):(\d\d):(\d\d)(?:\.(\d{1,9}))?")


def microseconds(value: Any) -> float:
    """Since 1970 in UTC, since midnight, or of length."""
    nanoseconds = getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0)
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date(1970, 1, 1), value, None)
    if isinstance(value, datetime.date):
        offset = value.utcoffset() if isinstance(value, datetime.datetime) else None
        moment = datetime.datetime(*value.timetuple()[:6], getattr(value, "microsecond", 0))
        value = moment - datetime.datetime(1970, 1, 1) - (offset or datetime.timedelta())
    return (value.days * 86400 + value.seconds) * 10**6 + value.microseconds + nanoseconds / 1000


def zone_of(name: str) -> datetime.tzinfo:
    """From its name in the tz database, or an offset such as +08:00."""
    try:
        if re.fullmatch(r"UTC|[-+]\d\d:?\d\d", name):
            return datetime.datetime.strptime(name.replace("UTC", "Z"), "%z").tzinfo or datetime.UTC
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"This system does not know the time zone {name!r}. Run `pip install tzdata`.") from None


def _duration(text: str) -> int:
    """In whole microseconds, from text as Python and pandas write it: "-1 days +09:00:00"."""
    found = _DURATION.fullmatch(text)
    if found is None:
        raise ValueError(text)
    days, hours, minutes, seconds = (int(part or 0) for part in found.groups()[:4])
    return (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 10**6 + int((found[5] or "").ljust(6, "0")[:6])


def read_temporal(kind: str, text: str) -> tuple[float, bool]:
    """The microseconds of a duration, or of a date or time in ISO 8601, and whether it has a zone; or ValueError."""
    finer = re.search(r"\.\d{6}(\d{1,3})", text)
    fraction = int(finer[1].ljust(3, "0")) / 1000 if finer else 0
    if kind == "duration":
        return _duration(text) + fraction, False
    if kind == "time":
        return microseconds(datetime.time.fromisoformat(text)) + fraction, False
    moment = datetime.datetime.fromisoformat(text)
    return microseconds(moment) + fraction, moment.tzinfo is not None


def spelled_value(level: Any) -> Any:
    """The number or truth value that a level is or spells, or None."""
    text = str(level).strip().casefold()
    if text in ("true", "false"):
        return text == "true"
    return decimal.Decimal(text) if _NUMBER.fullmatch(text) else None


def places_by_value(levels: Any) -> dict[tuple[bool, Any], list[int]]:
    """The places of the levels that are or spell a number, by whether they are text and by that number."""
    places: dict[tuple[bool, Any], list[int]] = {}
    for place, level in enumerate(levels):
        if (value := spelled_value(level)) is not None:
            places.setdefault((isinstance(level, str), value), []).append(place)
    return places


def level_key(level: Any) -> Any:
    """What the spellings of one level share: pandas alone writes an interval as (0, 5] and as (0.0, 5.0]."""
    if not isinstance(level, str):
        return level
    try:
        if found := _INTERVAL.fullmatch(level):
            return found[1], float(found[2]), float(found[3]), found[4]
        if found := _ARROW_INTERVAL.fullmatch(level):
            return "(", float(found[1]), float(found[2]), "]"
        if _DURATION.fullmatch(level):
            return "duration", _duration(level)
        if re.match(r"\d{4}-\d\d-\d\d($|[ T]\d\d:)", level):
            return "instant", microseconds(datetime.datetime.fromisoformat(level))
    except ValueError:
        pass
    return level


class LevelPlaces:
    """Finds a value among a column's levels: as it is spelled, or else by `level_key`."""

    def __init__(self, levels: Any) -> None:
        self.exact = {level: place for place, level in enumerate(levels)}
        if any(isinstance(level, str) for level in levels):  # then a file or a database holds numbers as text too
            for place, level in enumerate(levels):
                self.exact.setdefault(str(level), place)
        self._by_key: Any = None

    def get(self, level: Any, default: Any = None) -> Any:
        if level in self.exact:
            return self.exact[level]
        key = level_key(level)
        if not isinstance(key, tuple):
            return default
        if self._by_key is None:
            self._by_key = {level_key(known): place for known, place in self.exact.items()}
        return self._by_key.get(key, default)

    def __contains__(self, level: Any) -> bool:
        return self.get(level) is not None
