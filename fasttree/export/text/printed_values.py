"""Numbers, dates and users' text, as they are printed."""

import bisect
import datetime
import html
import math
import re
import textwrap
import unicodedata

import numpy as np

from fasttree.data.schema import MICROSECONDS_A_DAY, Column
from fasttree.export.text.languages import Phrasebook

# Unicode's Bidi_Control: each can reorder whatever follows it, up to the end of the line.
DIRECTION_CONTROLS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"

_UNPRINTABLE = re.compile(f"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff{DIRECTION_CONTROLS}]")
_CLOCK = re.compile(r"(\d:\d\d:\d\d)(\.\d{6})?")
_LATEST = 2**63 - 1


def printable(text: str, *, line_breaks: bool = False) -> str:
    """Control characters as escapes, so that they cannot move a cursor, reverse a rule or spoil a document."""
    return _UNPRINTABLE.sub(lambda found: "\n" if line_breaks and found[0] == "\n" else ascii(found[0])[1:-1], text)


def escaped(text: str) -> str:
    """Return text that is safe to put in HTML or SVG."""
    return html.escape(printable(text))


def width(text: str) -> int:
    """Return a text's width in the cells of a terminal, where a Chinese character takes two."""
    if text.isascii():
        return len(text)
    spacing = (sign for sign in text if not unicodedata.combining(sign))
    return sum(2 if unicodedata.east_asian_width(sign) in "WF" else 1 for sign in spacing)


def capitalised(text: str) -> str:
    """Return a text with its first letter as a capital, and the others as they are."""
    return text[:1].upper() + text[1:]


def wrapped(text: str, cells: int) -> str:
    """Return a text in lines of about so many cells of a terminal."""
    return textwrap.fill(text, cells * len(text) // max(width(text), 1) or cells)


def exact(number: float) -> str:
    """The shortest text that reads back as the same double."""
    return repr(float(number) + 0.0).removesuffix(".0")


def rounded(number: float, decimals: int | None) -> str:
    """Write a number to `decimals` places; with None, to whole units or four significant digits, whichever is finer."""
    if decimals is None:
        return exact(round(number) if 1000 <= abs(number) < math.inf else float(f"{number:.4g}"))
    return exact(round(float(number), decimals))


def count(rows: float) -> str:
    """Write a number of rows, which ID3 and C4.5 may have divided, to two places; but a tiny one not as 0."""
    return exact(round(float(rows), 2) or float(f"{rows:.1g}"))


def percent(share: float) -> str:
    """Write a share as a whole percentage, but never as 0% or 100% unless it is so."""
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


def last_nanosecond(microseconds: float) -> int:
    """Return the last nanosecond that is not later, once it is rounded to a double as the model rounds it."""
    whole = math.floor(microseconds)
    return 1000 * whole + bisect.bisect_right(range(1000), microseconds, key=lambda rest: whole + rest / 1000) - 1


def _with_nanoseconds(text: str, rest: int) -> str:
    """Add three more digits, after the microseconds of the first time in `text`."""
    return _CLOCK.sub(lambda found: f"{found[1]}{found[2] or '.000000'}{rest:03}", text, count=1) if rest else text


def _duration(nanoseconds: int, language: str) -> str:
    days, rest = divmod(abs(nanoseconds), 1000 * MICROSECONDS_A_DAY)
    parts = [Phrasebook(language)("days", n=days)] if days else []
    if rest or not days:
        parts.append(_with_nanoseconds(str(datetime.timedelta(microseconds=rest // 1000)), rest % 1000))
    sign = "-" if nanoseconds < 0 else ""
    return sign + " ".join(parts)


def temporal(column: Column, microseconds: float, whole: bool, language: str = "en") -> str:
    """A threshold, moved to a value that the column can hold, so that `<=` and `>` stay true.

    `whole` says that the training values were whole microseconds.
    """
    nanoseconds = 1000 * int(microseconds) if whole and microseconds % 1 == 0 else last_nanosecond(microseconds)
    if column.kind == "duration":
        return _duration(nanoseconds, language)
    text = instant(microseconds) if column.timezone is None else _in_zone(microseconds, column.timezone)
    day, _, time = _with_nanoseconds(text, nanoseconds % 1000).partition(" ")
    return {"date": day, "time": time}.get(column.kind, f"{day} {time}")
