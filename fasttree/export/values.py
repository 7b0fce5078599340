"""Numbers, dates and users' text, as they are printed."""

import datetime
import math
import re

import numpy as np

from fasttree.data.schema import MICROSECONDS_A_DAY, Column

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_LATEST = 2**63 - 1


def printable(text: str, *, line_breaks: bool = False) -> str:
    """Control characters as escapes, so that they cannot move a terminal's cursor or spoil a document."""
    return _UNPRINTABLE.sub(lambda found: "\n" if line_breaks and found[0] == "\n" else ascii(found[0])[1:-1], text)


def exact(number: float) -> str:
    """The shortest text that reads back as the same double."""
    return repr(float(number) + 0.0).removesuffix(".0")


def rounded(number: float, decimals: int | None) -> str:
    """To `decimals` places; with None, to whole units or four significant digits, whichever is finer."""
    if decimals is None:
        return exact(round(number) if 1000 <= abs(number) < math.inf else float(f"{number:.4g}"))
    return exact(round(float(number), decimals))


def count(rows: float) -> str:
    """A number of rows, which ID3 and C4.5 may have divided."""
    return exact(round(float(rows), 2) or float(f"{rows:.1g}"))


def counted(number: float, one: str, many: str) -> str:
    return f"{count(number)} {one if number == 1 else many}"


def percent(share: float) -> str:
    """Never 0% or 100% unless it is so."""
    text = f"{share:.0%}"
    return {"0%": "<1%", "100%": ">99%"}.get(text, text) if 0 < share < 1 else text


def instant(microseconds: float) -> str:
    """The date and time in UTC of the last microsecond that is not later."""
    moment = np.datetime64(min(max(math.floor(microseconds), -_LATEST), _LATEST), "us")
    return str(moment).replace("T", " ").removesuffix(".000000")


def _in_zone(microseconds: float, timezone: str) -> str:
    import pyarrow as pa

    try:
        return str(pa.scalar(math.floor(microseconds), pa.timestamp("us", timezone)).as_py())
    except (ValueError, OverflowError, KeyError, OSError):  # a zone that this system lacks, or a year past 9999
        return f"{instant(microseconds)}+00:00"


def _duration(microseconds: float) -> str:
    whole = math.floor(microseconds)
    days, rest = divmod(abs(whole), MICROSECONDS_A_DAY)
    parts = [counted(days, "day", "days")] if days else []
    if rest or not days:
        parts.append(str(datetime.timedelta(microseconds=rest)))
    return "-" * (whole < 0) + " ".join(parts)


def temporal(column: Column, microseconds: float) -> str:
    """A threshold, moved down to a value that the column can hold, so that `<=` and `>` stay true."""
    if column.kind == "duration":
        return _duration(microseconds)
    if column.timezone is not None:
        return _in_zone(microseconds, column.timezone)
    day, _, time = instant(microseconds).partition(" ")
    return day if column.kind == "date" else time if column.kind == "time" else f"{day} {time}"
