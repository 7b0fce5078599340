"""The levels of a text or category column: which they are, their numbers, and whether they look like a mistake."""

import re

import numpy as np
from numpy.typing import NDArray

from fasttree.data.alerts import did_you_mean, warn
from fasttree.data.columns import RawColumn, as_category
from fasttree.data.schema import Column, Level, level_order
from fasttree.data.spelled import LevelPlaces

MAX_LEVELS = 2**24  # a level's number must be exact in float32

_FEW_LEVELS = 10  # a tree tries every subset of so few, and so every threshold too
_SAMPLED_LEVELS = 200
# A leading zero marks a code, such as a postcode.
_NUMBER = re.compile(r"\s*[-+]?[$€£¥]?(?!0\d)(\d+([,.]\d+)*\.?|\.\d+)([eE][-+]?\d+)?\s?%?\s*")
_DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T]\d\d?:.*)?")


def check_level_count(name: str, n_levels: int) -> None:
    if n_levels > MAX_LEVELS:
        raise ValueError(f"Column {name!r} has {n_levels:,} levels; the limit is {MAX_LEVELS:,}. Drop it.")


def used_levels(column: RawColumn) -> tuple[Level, ...]:
    used = np.bincount(column.values + np.intp(1), minlength=len(column.levels) + 1)[1:]
    levels = {level for level, count in zip(column.levels, used.tolist(), strict=True) if count and level is not None}
    check_level_count(column.name, len(levels))
    all_text = all(type(level) is str for level in levels)
    return tuple(sorted(levels) if all_text else sorted(levels, key=level_order))


def level_table(column: RawColumn, places: LevelPlaces | dict[Level | None, int]) -> NDArray[np.float32]:
    """The position of each of a column's levels among a model's; NaN if it is unseen, and last for a gap."""
    return np.array([*(places.get(level, np.nan) for level in column.levels), np.nan], dtype=np.float32)


def level_numbers(column: RawColumn, places: LevelPlaces | dict[Level | None, int]) -> NDArray[np.float32]:
    return level_table(column, places).take(column.values)


def as_ranks(raw: RawColumn, column: Column) -> RawColumn:
    """Training rows of an ordered column as numbers. Every value must have a place in the order."""
    raw = as_category(raw)
    ranks = level_numbers(raw, LevelPlaces(column.levels))
    unlisted = np.isnan(ranks) & ~raw.gaps()
    if unlisted.any():
        level = raw.levels[raw.values[unlisted.argmax()]]
        hint = did_you_mean(level, column.levels[:1000])
        raise ValueError(
            f"Column {column.name!r} holds {level!r}, which is not among its ordered levels.{hint} "
            "List every level in ordered_features, lowest first."
        )
    return RawColumn(raw.name, "number", ranks)


def looks_like_identifier(levels: tuple[Level, ...], n_rows: int) -> bool:
    return len(levels) >= 30 and len(levels) > 0.6 * n_rows and isinstance(levels[-1], str)


def _spell(pattern: re.Pattern[str], levels: tuple[Level, ...]) -> Level | None:
    """An example, if nearly all levels have the pattern: a stray "n/a" is what makes such a column text."""
    sample = levels[:: max(1, len(levels) // _SAMPLED_LEVELS)]
    found = [level for level in sample if pattern.fullmatch(str(level)[:100])]
    return found[len(found) // 2] if len(found) >= 0.9 * len(sample) else None


def warn_of_levels(name: str, levels: tuple[Level, ...], n_rows: int, *, declared: bool) -> None:
    """`declared`: the column's type, or `categorical_features`, says that levels are meant."""
    if len(levels) <= _FEW_LEVELS or not isinstance(levels[-1], str):
        return
    for pattern, noun, mend in (
        () if declared else ((_DATE, "dates", "to_datetime"), (_NUMBER, "numbers", "to_numeric"))
    ):
        if (example := _spell(pattern, levels)) is not None:
            warn(
                f"Column {name!r} is text that spells {noun}, such as {example!r}, so its {len(levels):,} values are "
                f"levels without an order. Convert it to {noun}, as pandas.{mend} does; or if they are codes, list "
                "it in categorical_features."
            )
            return
    if looks_like_identifier(levels, n_rows):
        warn(
            f"Column {name!r} looks like an identifier: {len(levels):,} different values in {n_rows:,} rows. "
            "A tree can learn it by heart and still not predict new rows; drop it."
        )
