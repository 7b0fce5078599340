"""Warnings and suggestions addressed to the user."""

import difflib
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

_PACKAGE = str(Path(__file__).parents[1])


class SlowFitWarning(UserWarning):
    """Warns of a likely mistake that also makes a fit slow, and so is best shown at once."""


_LEAST_LIKENESS = 0.7  # of a suggestion. Unrelated codes of three letters, such as LEX and CLE, reach 0.67.


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's code that called into the package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def did_you_mean(given: object, known: Iterable[object]) -> str:
    """Return a sentence, with a leading space, that names the nearest text among `known`; empty if none is near."""
    by_folded = {other.strip().casefold(): other for other in known if isinstance(other, str)}
    near = difflib.get_close_matches(str(given).strip().casefold(), by_folded, n=1, cutoff=_LEAST_LIKENESS)
    return f" Did you mean {by_folded[near[0]]!r}?" if near else ""


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(items: Sequence[Any], most: int, write: Callable[[Any], str] = str) -> str:
    listed = ", ".join(map(write, items[:most]))
    return f"{listed}, ..." if len(items) > most else listed
