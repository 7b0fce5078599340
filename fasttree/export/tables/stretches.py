"""A column's values, cut into the stretches that a table of effects has a row for."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.export.conditions import Condition
from fasttree.model.model import Model
from fasttree.model.short_thresholds import shortest


class Stretch(NamedTuple):
    condition: Condition  # exactly the model's
    shown: Condition | None  # as it is printed; None for all the rare levels together
    values: NDArray[np.float64]  # those of its rows, sorted; or one that stands for them, if it has none
    rows: int


def _stretch(condition: Condition, values: NDArray[np.float64], example: float) -> Stretch:
    return Stretch(condition, condition, values if len(values) else np.array([example]), len(values))


def _thresholds(model: Model, position: int, known: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the places at which a prediction may change: the splits, or with a derived column anywhere."""
    derived = (c for c in model.tested_columns if c >= model.schema.n_inputs)
    if position in model.schema.inputs_of(derived):
        distinct = np.unique(known)
        return distinct[:-1] / 2 + distinct[1:] / 2
    thresholds = np.unique(np.concatenate([tree.threshold[tree.feature == position] for tree in model.trees]))
    return thresholds[np.isfinite(thresholds)]


def _even_cuts(thresholds: NDArray[np.float64], known: NDArray[np.float64], most: int) -> NDArray[np.float64]:
    """Return those thresholds that cut the sorted values into at most so many stretches, none of them empty."""
    n_below, firsts = np.unique(np.searchsorted(known, thresholds, side="right"), return_index=True)
    divides = (n_below > 0) & (n_below < len(known))
    thresholds, n_below = thresholds[firsts[divides]], n_below[divides]
    if len(thresholds) < most:
        return thresholds
    # Each next cut is the one farthest from all others, so a value that fills many rows leaves its cuts to the rest.
    distances, chosen = np.minimum(n_below, len(known) - n_below), []
    for _ in range(most - 1):
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.abs(n_below - n_below[chosen[-1]]))
    return thresholds[sorted(chosen)]


def _shortened(cuts: list[float], known: NDArray[np.float64]) -> list[float]:
    """Return the cuts as they are printed: in the same order, and with each of the values on the same side."""
    padded, ends = np.concatenate([[-np.inf], known, [np.inf]]), [-math.inf, *cuts, math.inf]
    short = []
    for before, cut, after in zip(ends, cuts, ends[2:], strict=False):
        place = np.searchsorted(known, cut, side="right")
        below, above = max(padded[place], before / 2 + cut / 2), min(padded[place + 1], cut / 2 + after / 2)
        short.append(shortest(cut, below, above) if 0 < place < len(known) else cut)
    return short


def _of_numbers(model: Model, position: int, known: NDArray[np.float64], most: int | None) -> list[Stretch]:
    thresholds = _thresholds(model, position, known)
    cuts = (thresholds if most is None else _even_cuts(thresholds, known, most)).tolist()
    printed = _shortened(cuts, known) if model.schema.columns[position].kind == "number" else cuts
    parts = np.split(known, np.searchsorted(known, cuts, side="right"))
    ends, printed_ends = (pairwise([-math.inf, *each, math.inf]) for each in (cuts, printed))
    stretches = []
    for values, (low, high), shown in zip(parts, ends, printed_ends, strict=True):
        example = high if high < math.inf else math.nextafter(low, math.inf)
        stretch = _stretch(Condition(position, low, high, gaps=0), values, example)
        stretches.append(stretch._replace(shown=Condition(position, *shown, gaps=0)))
    return stretches


def _of_levels(model: Model, position: int, known: NDArray[np.float64], most: int | None) -> list[Stretch]:
    column = model.schema.columns[position]
    counts = np.bincount(known.astype(np.intp), minlength=len(column.levels) or 2)  # a boolean column lists none
    levels = np.arange(len(counts)) if most is None else np.flatnonzero(counts)
    rare = levels[:0]
    if most is not None and len(levels) > most:
        levels, rare = np.split(levels[np.argsort(-counts[levels], kind="stable")], [most - 1])
    stretches = []
    for level in sorted(levels.tolist()):
        condition = Condition(position, level - 1, level, gaps=0)
        if column.kind == "category":
            condition = Condition(position, levels=frozenset([level]), only=True, gaps=0)
        stretches.append(_stretch(condition, np.full(counts[level], float(level)), level))
    if len(rare):
        condition, values = Condition(position, levels=frozenset(rare.tolist()), only=True), known[np.isin(known, rare)]
        stretches.append(Stretch(condition, None, values, len(values)))
    return stretches


def stretches_of(model: Model, position: int, values: NDArray[np.float64], most: int | None) -> list[Stretch]:
    """Return up to `most` stretches that have rows, and then any gaps. None gives all that the model tells apart."""
    column, is_gap = model.schema.columns[position], np.isnan(values)
    has_few_ranks = column.kind == "ordered" and (most is None or len(column.levels) <= most)
    cut = _of_levels if column.kind in ("category", "boolean") or has_few_ranks else _of_numbers
    stretches = cut(model, position, np.sort(values[~is_gap]), most)
    stretches.append(_stretch(Condition(position, low=math.inf, only=True), values[is_gap], math.nan))
    return [stretch for stretch in stretches if stretch.rows or most is None]
