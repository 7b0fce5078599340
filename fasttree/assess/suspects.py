"""Whether a column that looks like an identifier predicts the target all the same, so that it must not be dropped."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.assess.columns import has_identifier_name
from fasttree.data.columns import RawColumn, as_category, as_numbers
from fasttree.data.levels import level_numbers, used_levels
from fasttree.data.schema import places_of
from fasttree.data.targets import unit_of

_SAMPLE = 100_000
_CLEARLY = 3.5  # standard errors
# Of a constant's error. Text must explain more, since the names and tickets of one family tell a little.
_LEAST_FOR_NUMBERS, _LEAST_FOR_TEXT = 0.1, 0.3
# A number that is glued to letters before it, as in "C104", is part of a code.
_AMOUNT = re.compile(r"(?<![\w.-])-?(?:\d+(?:[.,]\d+)?|\.\d+)")


def _amounts(column: RawColumn) -> NDArray[np.float64]:
    """Return the first number in each cell of text such as "<0.25" or "3.2 mg", and NaN for the other cells."""
    found = (_AMOUNT.search(str(level)[:100]) for level in column.levels)
    by_level = [float(match[0].replace(",", ".")) if match else np.nan for match in found]
    return np.array([*by_level, np.nan])[column.values]


def _explains(keys: NDArray[Any], y: NDArray[Any], classifies: bool, least: float, *, is_ordered: bool) -> bool:
    """Tell whether rows that are neighbours by their keys have more alike targets than any two rows have."""
    rows = np.random.default_rng(0).permutation(len(y))[:_SAMPLE]
    rows = rows[np.argsort(keys[rows], kind="stable")]
    keys, y = keys[rows], y[rows]
    if classifies:
        errors, by_chance = y[1:] != y[:-1], 1 - np.sum((np.bincount(y) / len(y)) ** 2)
    else:
        y = y / unit_of(y)
        errors, by_chance = np.diff(y) ** 2, 2 * y.var()
    are_neighbours = ~np.isnan(keys[1:]) if is_ordered else keys[1:] == keys[:-1]
    n_pairs = int(are_neighbours.sum())
    if n_pairs == 0 or by_chance == 0:
        return False
    gain = 1 - errors[are_neighbours].mean() / by_chance
    return bool(gain > _CLEARLY / math.sqrt(n_pairs) and gain * n_pairs / np.sum(~np.isnan(keys)) > least)


def predicts(column: RawColumn, target: RawColumn, classifies: bool) -> bool:
    """Tell whether the column's numbers, the amounts in its text, or its repeated levels say much about the target."""
    y = as_category(target).values if classifies else as_numbers(target)
    if column.kind != "category":
        if has_identifier_name(column.name) and np.all(np.diff(column.values) == 1):
            return False  # its name and its values both say that it counts the rows, of a file that may be sorted
        return _explains(as_numbers(column).astype(np.float64), y, classifies, _LEAST_FOR_NUMBERS, is_ordered=True)
    levels = level_numbers(column, places_of(used_levels(column)))
    if _explains(levels, y, classifies, _LEAST_FOR_TEXT, is_ordered=False):
        return True
    amounts = _amounts(column)
    if has_identifier_name(column.name) and not np.any(amounts % 1 > 0):
        return False
    return _explains(amounts, y, classifies, _LEAST_FOR_TEXT, is_ordered=True)
