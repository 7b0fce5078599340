"""Finds the few pairs of columns that split the rows clearly better together than either does alone.

Both steps work on a sample that has the classes in equal parts, and take a quantity's quartiles as classes.

1. A shortlist, from the correlations of the columns' ranks: the pairs that add most to what either column
   explains of the classes, with opposite signs; and those that move so closely together that ranks cannot show their
   difference. Where the columns are few, all their pairs.
2. The best split of each operation on each of those pairs, beside the best split of its columns.

Sums are of whole numbers, so that no choice rests on the order in which a CPU adds.
"""

import math
from itertools import combinations, islice

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import pair_operations, related
from fasttree.data.schema import Column, Derivation, Schema
from fasttree.kernels.base.team import Team
from fasttree.kernels.table.source import Source
from fasttree.learn.dataset import Dataset
from fasttree.learn.settings import TreeSettings
from fasttree.learn.tree.grow import prepare

MOST_PAIRS = 8
MOST_COLUMNS = 256  # pairs are sought among so many, those most correlated with the target
_MOST_OUTPUTS, _MOST_CLASSES = 4, 16
_FEWEST_ROWS, _MOST_ROWS = 2000, 20_000  # between these, the sample is a tenth of the table
_SHORTLISTED, _CLOSE = 12, 4  # pairs of each kind
_LEAST_RISE = 1.1  # of a pair's gain over its columns'
_NEARLY = 0.97  # a comparison is taken if it has this share of the best gain,
_FREE_THRESHOLD = 10  # less the chi-squared that choosing a threshold may gain by chance

Pair = tuple[int, int]
Labels = NDArray[np.intp]


def _as_classes(y: NDArray[np.float64], classifies: bool) -> Labels:
    """Return a quantity's quartiles; or the classes, commonest first, with the rarest merged into one."""
    if not classifies:
        edges = np.unique(np.quantile(y, [0.25, 0.5, 0.75], method="lower"))
        return np.searchsorted(edges, y, side="right" if edges[0] > y.min() else "left")
    labels = y.astype(np.intp)
    commonest_first = np.argsort(-np.bincount(labels), kind="stable")
    return np.minimum(np.argsort(commonest_first), _MOST_CLASSES - 1)[labels]


def _sample(labels: Labels, size: int) -> NDArray[np.intp]:
    """Return up to `size` rows, evenly spaced within each class, and with the classes in equal parts."""
    if len(labels) <= size:
        return np.arange(len(labels))
    classes = [np.flatnonzero(labels == k) for k in np.flatnonzero(np.bincount(labels))]
    sizes = [min(len(rows), size // len(classes)) for rows in classes]
    spread = [rows[np.arange(n, dtype=np.int64) * len(rows) // n] for rows, n in zip(classes, sizes, strict=True)]
    return np.sort(np.concatenate(spread))


def _centred_ranks(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """For each line of a matrix, return each cell's centred rank, and the line's count of distinct values.

    That rank is the number of cells below it less the number above it, or 0 for a gap.
    """
    order = values.argsort(axis=1)  # with gaps last
    ordered = np.take_along_axis(values, order, axis=1)
    known = ~np.isnan(ordered)
    places = np.arange(values.shape[1], dtype=np.int32)
    edges = np.ones((len(values), len(places) + 1), dtype=bool)  # before each run of equal values, and after the last
    edges[:, 1:-1] = ordered[:, 1:] != ordered[:, :-1]
    n_below = np.maximum.accumulate(edges[:, :-1] * places, axis=1)
    n_after_run = np.maximum.accumulate(edges[:, :0:-1] * places, axis=1)[:, ::-1]
    n_above = n_after_run - (~known).sum(axis=1, dtype=np.int32)[:, None]
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, (n_below - n_above) * known, axis=1)
    return ranks, np.count_nonzero(edges[:, :-1] & known, axis=1)


def _correlations(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the correlations of centred lines. A matrix product would start threads of its own."""
    lengths = [np.sqrt(np.einsum("ik,ik->i", lines, lines)) for lines in (first, second)]
    return np.einsum("ik,jk->ij", first, second) / np.outer(*lengths)


def _highest(figures: NDArray[np.float64], least: float, count: int) -> list[Pair]:
    """Return up to `count` pairs whose figures in a symmetric matrix are highest, and above `least`."""
    first, second = np.nonzero(np.triu(figures > least, 1))
    best = np.argsort(-figures[first, second], kind="stable")[:count]
    return list(zip(first[best].tolist(), second[best].tolist(), strict=True))


def _shortlist(source: Source, columns: list[int], labels: Labels) -> list[Pair]:
    ranks, n_values = _centred_ranks(np.stack(list(map(source.column, columns))))
    varied = np.flatnonzero(n_values > 2)  # the difference of two flags says nothing that a person could read
    classes = labels == np.unique(labels)[:, None]
    targets = (len(labels) * classes - classes.sum(axis=1, keepdims=True)).astype(np.float64)
    if len(classes) == 2:  # the one mirrors the other
        targets = targets[1:]
    with_target = _correlations(targets, ranks[varied])
    kept = np.sort(np.argsort(-abs(with_target).max(axis=0), kind="stable")[:MOST_COLUMNS])
    ranks, positions = ranks[varied[kept]], np.array(columns)[varied[kept]].tolist()
    between = _correlations(ranks, ranks)
    rises = np.zeros(between.shape)
    for alone in with_target[:, kept]:
        partial = alone - between * alone[:, None]  # of each column, beside each other
        have_opposite_signs = partial * partial.T < 0
        rises += np.minimum(partial**2, partial.T**2) * have_opposite_signs
    rises /= np.maximum(1 - between**2, 1e-6)
    return [(positions[i], positions[j]) for i, j in _highest(rises, 0, _SHORTLISTED) + _highest(between, 0.95, _CLOSE)]


def _gains(columns: list[NDArray[np.float64]], labels: Labels, team: Team) -> list[float]:
    """Return the share of the Gini impurity that each column's best split removes."""
    counts, unobserved = np.bincount(labels), np.zeros(len(columns), dtype=bool)
    schema = Schema((Column(""),) * len(columns), False, unobserved, unobserved)
    dataset = Dataset(Source(columns), schema, labels.astype(np.int32)[:, None], (np.arange(len(counts)),), None)
    prepared = prepare(dataset, TreeSettings("id3", "gini"), team, one_tree=True)
    falls = prepared.grower(prepared.all_rows(None), team)[0].score(("gini",))[0, :, 0]
    return (falls / (len(labels) - (counts**2).sum() / len(labels))).tolist()


def _candidates(schema: Schema, pair: Pair, cells: dict[int, NDArray[np.float64]]) -> list[Derivation]:
    """Return the operations on a pair, turned as people write them.

    Differences are mostly positive, and ratios mostly below 1 unless a 0 is in the way.
    """
    high, low = pair
    if np.count_nonzero(cells[high] > cells[low]) < np.count_nonzero(cells[high] < cells[low]):
        high, low = low, high
    turned: dict[str, list[Pair]] = {
        "greater": [pair, pair[::-1]],
        "difference": [(high, low)],
        "ratio": [(high, low) if np.sum(cells[high] == 0) > np.sum(cells[low] == 0) else (low, high)],
    }
    operations = pair_operations(*(schema.columns[c] for c in pair))
    return [Derivation(operation, sources) for operation in operations for sources in turned[operation]]


class _PairGains:
    """The gains, on a sample, of some pairs' columns and of every operation on them."""

    def __init__(self, sample: Dataset, labels: Labels, pairs: list[Pair], team: Team) -> None:
        self._labels, self._team = labels, team
        cells = {c: sample.source.column(c) for c in sorted({c for pair in pairs for c in pair})}
        for column in cells.values():
            column[np.isinf(column)] = np.nan  # growing refuses it, and names the cell
        self.candidates = {pair: found for pair in pairs if (found := _candidates(sample.schema, pair, cells))}
        self._values = {
            each: related(each.operation, *(cells[c] for c in each.sources))
            for found in self.candidates.values()
            for each in found
        }
        gains = _gains([*cells.values(), *self._values.values()], labels, team)
        self._gain = dict(zip([*cells, *self._values], gains, strict=True))
        # Rows times gain is about chi-squared, and the largest of n such figures on noise is about 2 ln n.
        self._by_chance = 12 + 1.4 * (sample.source.n_columns**2 // 2).bit_length()
        self._by_chance /= math.sqrt(max(len(np.unique(labels)) - 1, 1))

    def rise(self, pair: Pair) -> float:
        """Return the rise in gain from the better column to the best operation; 0 if slight, or maybe chance."""
        alone, best = max(self._gain[c] for c in pair), max(self._gain[each] for each in self.candidates[pair])
        is_clear = best >= _LEAST_RISE * alone and len(self._labels) * (best - alone) > self._by_chance * (1 - alone)
        return best - alone if is_clear else 0.0

    def _matters_among(self, measure: Derivation, rows: NDArray[np.bool_]) -> bool:
        labels = self._labels[rows]
        if len(np.unique(labels)) < 2:
            return False
        return len(labels) * _gains([self._values[measure][rows]], labels, self._team)[0] > self._by_chance

    def operations(self, pair: Pair) -> list[Derivation]:
        """Return what to derive. A comparison reads best, so the difference or the ratio must say more to be taken."""
        found = self.candidates[pair]
        comparison, measure = (max(some, key=self._gain.__getitem__) for some in (found[:2], found[2:]))
        best = self._gain[measure]
        if self._gain[comparison] < _NEARLY * best - _FREE_THRESHOLD * (1 - best) / len(self._labels):
            return [measure]
        says_more = any(self._matters_among(measure, self._values[comparison] == side) for side in (0, 1))
        return [comparison, measure] if says_more else [comparison]


def _screen(dataset: Dataset, columns: list[int], labels: Labels, team: Team) -> list[tuple[float, list[Derivation]]]:
    """Return, for each pair that passes, the rise in gain that it brings, and what to derive from it."""
    size = min(max(dataset.n_rows // 10, _FEWEST_ROWS), _MOST_ROWS)
    rows, pairs = _sample(labels, min(size // 2, _MOST_ROWS // 5)), list[Pair]()
    for kinds, few in ((("number",), 3), (("date", "datetime"), 6)):
        group = [c for c in columns if dataset.schema.columns[c].kind in kinds]
        if len(group) > few:
            pairs += _shortlist(dataset.source.take(rows), group, labels[rows])
        else:
            pairs += combinations(group, 2)
    if not pairs:
        return []
    rows = _sample(labels, size)
    trial = _PairGains(dataset.take(rows), labels[rows], pairs, team)
    passed = sorted(filter(trial.rise, trial.candidates), key=trial.rise, reverse=True)[:MOST_PAIRS]
    return [(trial.rise(pair), trial.operations(pair)) for pair in passed]


def screened_pairs(dataset: Dataset, columns: list[int], team: Team) -> list[Derivation]:
    """Return what to derive from pairs of these `columns`, the best first."""
    outputs = [_as_classes(y, bool(dataset.classes)) for y in dataset.y.T[:_MOST_OUTPUTS]]
    passed = [found for labels in outputs if np.ptp(labels) for found in _screen(dataset, columns, labels, team)]
    by_pair: dict[frozenset[int], list[Derivation]] = {}
    for _, chosen in sorted(passed, key=lambda found: -found[0]):
        by_pair.setdefault(frozenset(chosen[0].sources), chosen)
    return [each for chosen in islice(by_pair.values(), MOST_PAIRS) for each in chosen]
