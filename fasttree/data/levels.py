"""The levels of a text or category column: which they are, their numbers, and whether they look like a mistake."""

import re

import numpy as np
from numpy.typing import NDArray

from fasttree.data.alerts import did_you_mean, warn
from fasttree.data.columns import RawColumn, as_category
from fasttree.data.schema import Column, Level, level_order
from fasttree.data.spelled import LevelPlaces, places_by_value, spelled_value

MAX_LEVELS = 2**24  # a level's number must be exact in float32

_FEW_LEVELS = 10  # a tree tries every subset of so few, and so every threshold too
_SAMPLED_LEVELS = 200
_CODE = re.compile(r"\s*0\d")  # a leading zero marks one, such as a postcode
_WHOLE = re.compile(r"\s*[-+]?\d+\s*")
_NUMBER = re.compile(
    r"\s*[-+]?[$€£¥]?(\d+([,.]\d*)?|\.\d+|\d{1,3}((,\d{3})+(\.\d+)?|(\.\d{3})+,\d+))([eE][-+]?\d+)?\s?%?\s*"
)
_DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T]\d\d?:.*)?")


def check_level_count(name: str, n_levels: int) -> None:
    if n_levels > MAX_LEVELS:
        raise ValueError(f"Column {name!r} has {n_levels:,} levels; the limit is {MAX_LEVELS:,}. Drop it.")


def used_levels(column: RawColumn) -> tuple[Level, ...]:
    """Return the levels that some row has, sorted."""
    used = np.bincount(column.values.astype(np.intp) + 1, minlength=len(column.levels) + 1)[1:]
    levels = {level for level, count in zip(column.levels, used.tolist(), strict=True) if count and level is not None}
    check_level_count(column.name, len(levels))
    all_text = all(type(level) is str for level in levels)
    return tuple(sorted(levels) if all_text else sorted(levels, key=level_order))


def level_table(column: RawColumn, places: LevelPlaces | dict[Level | None, int]) -> NDArray[np.float32]:
    """Return the position of each of a column's levels among a model's, or NaN; and a last NaN for gaps."""
    return np.array([*(places.get(level, np.nan) for level in column.levels), np.nan], dtype=np.float32)


def match_retyped(column: Column, given: RawColumn, table: NDArray[np.float32]) -> None:
    """Fill in the `level_table` where training had a number as text and it is now a number, or the reverse.

    A reader types each batch by its own cells, so "1", "2", "3+" come as integers where no row has "3+".
    """
    unseen = {k: level for k in np.flatnonzero(np.isnan(table[:-1])).tolist() if (level := given.levels[k]) is not None}
    if not unseen or not column.levels:
        return
    if column.kind == "category":  # its levels are sorted, with numbers before text
        known_types = {isinstance(level, str) for level in (column.levels[0], column.levels[-1])}
    else:
        known_types = {isinstance(level, str) for level in column.levels}
    # `known_types` has True if some level was text, and False if some was not.
    retyped = {k: level for k, level in unseen.items() if (not isinstance(level, str)) in known_types}
    if not retyped:
        return
    places = places_by_value(column.levels)
    for k, level in retyped.items():
        found = places.get((not isinstance(level, str), spelled_value(level)), [])
        if len(found) > 1:
            first, second = (column.levels[place] for place in found[:2])
            raise ValueError(
                f"Column {column.name!r} holds {level!r}, which could be the level {first!r} or {second!r}. "
                "Read the column as text."
            )
        if found:
            table[k] = found[0]
    could_be_levels = places and any(spelled_value(level) is not None for level in retyped.values())
    is_all_retyped = known_types.isdisjoint(isinstance(level, str) for level in unseen.values())
    if is_all_retyped and not could_be_levels and np.isnan(table).all() and not given.gaps().all():
        was, now = ("text", "numbers") if True in known_types else ("numbers", "text")
        raise ValueError(
            f"Column {column.name!r} held {was} in training but holds {now} now, so every level would be unseen. "
            f"Give its levels as in training, such as {column.levels[0]!r}."
        )


def level_numbers(column: RawColumn, places: LevelPlaces | dict[Level | None, int]) -> NDArray[np.float32]:
    return level_table(column, places).take(column.values)


def as_ranks(raw: RawColumn, column: Column) -> RawColumn:
    """Return the training rows of an ordered column as numbers. Every value must have a place in the order."""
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


def spelled_kind(levels: tuple[Level, ...]) -> tuple[str, str] | None:
    """Return what many levels of text spell, "dates", "numbers" or "whole numbers", and an example.

    Nearly all must do so, not all: a stray "n/a" is what makes such a column text.
    """
    if len(levels) <= _FEW_LEVELS or not isinstance(levels[-1], str):
        return None
    sample = [str(level)[:100] for level in levels[:: max(1, len(levels) // _SAMPLED_LEVELS)]]
    dates = list(filter(_DATE.fullmatch, sample))
    if len(dates) >= 0.9 * len(sample):
        return "dates", dates[len(dates) // 2]
    numbers = list(filter(_NUMBER.fullmatch, sample))
    if len(numbers) < 0.9 * len(sample) or any(map(_CODE.match, numbers)):
        return None
    amounts = [text for text in numbers if not _WHOLE.fullmatch(text)]
    return ("numbers", amounts[len(amounts) // 2]) if amounts else ("whole numbers", numbers[len(numbers) // 2])


def check_levels(name: str, levels: tuple[Level, ...], n_rows: int, *, declared: bool) -> None:
    """Refuse text that spells dates or fractions, unless the column's type or a parameter has `declared` levels."""
    if len(levels) <= _FEW_LEVELS or not isinstance(levels[-1], str):
        return
    if not declared and (spelled := spelled_kind(levels)):
        kind, example = spelled
        found = f"Column {name!r} is text that spells {kind}, such as {example!r}"
        if kind == "whole numbers":
            warn(
                f"{found}, and its {len(levels):,} values are taken as codes, without an order. If they are amounts, "
                "convert it, as pandas.to_numeric does; if not, list it in categorical_features."
            )
            return
        raise ValueError(
            f"{found}, so its {len(levels):,} values would be levels without an order. Convert it to {kind}, as "
            f"pandas.{'to_datetime' if kind == 'dates' else 'to_numeric'} does; or if they are codes, list it in "
            "categorical_features."
        )
    if looks_like_identifier(levels, n_rows):
        warn(
            f"Column {name!r} looks like an identifier: {len(levels):,} different values in {n_rows:,} rows. "
            "A tree can learn it by heart and still not predict new rows; drop it."
        )
