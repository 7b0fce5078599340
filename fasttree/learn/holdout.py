"""Which rows are held out, for pruning, stopping, choosing and scoring.

Rows are split in units, and a unit is never on both sides. It is the rows of one time, or of one group; without
times or groups, it is a row with its copies.

By time, the held-out rows come after the training rows. Otherwise the units are shuffled, sorted by class and dealt
out like cards, so that every part has its share of each class, however rare.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.learn.dataset import Dataset

Seed = int | np.random.RandomState
UnitKind = Literal["row", "group", "time"]


class Fold(NamedTuple):
    """The numbers of the rows on each side of a split. Those that are made here are sorted."""

    train: NDArray[np.intp]
    test: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Units:
    """The rows of a table, gathered into the units that a split keeps whole."""

    kind: UnitKind
    n_rows: int
    # Each row's unit, from 0 and maybe with numbers unused; None if each row is its own. Times are in their order,
    # and a row with a negative time is on neither side.
    of_row: NDArray[np.intp] | None = None
    labels: NDArray[np.integer] | None = None  # each row's class
    # Dealing the largest units first evens out the parts, but leaves little to the seed if all sizes differ.
    largest_first: bool = True

    @classmethod
    def of(cls, dataset: Dataset) -> "Units":
        if dataset.times is not None:
            return cls("time", dataset.n_rows, dataset.times)
        labels = dataset.y[:, 0] if dataset.classes else None
        if dataset.groups is not None:
            return cls("group", dataset.n_rows, dataset.groups, labels)
        return cls("row", dataset.n_rows, dataset.copies(), labels)

    @cached_property
    def _sizes(self) -> NDArray[np.intp]:
        assert self.of_row is not None
        return np.bincount(self.of_row[self.of_row >= 0])

    @property
    def count(self) -> int:
        return self.n_rows if self.of_row is None else int(np.count_nonzero(self._sizes))

    def set_aside(self, share: float, seed: Seed) -> Fold:
        """Hold out a share of the units, or the latest share of the rows. Each side gets at least one unit."""
        self._check_two_or_more()
        if self.kind == "time":
            return self._in_time([share])[0]
        order = self._dealing_order(seed)
        n_held = min(max(round(share * len(order)), 1), len(order) - 1)
        evenly_spaced = (2 * np.arange(n_held, dtype=np.int64) + 1) * len(order) // (2 * n_held)
        held = order[evenly_spaced]
        del order  # it is as large as the result
        return self._holding_out(held)

    def folds(self, n_folds: int, seed: Seed) -> list[Fold]:
        """Hold out each unit once.

        By time, the rows are cut into `n_folds + 1` stretches, and each but the first is held out from the rows
        before it. There are fewer folds if there are too few different times.
        """
        if self.kind == "time":
            self._check_two_or_more()
            return self._in_time(np.arange(1, n_folds + 1) / (n_folds + 1))
        if n_folds > self.count:
            there_are = f"rows: n_samples={self.count}" if self.kind == "row" else f"groups, which is {self.count}"
            raise ValueError(f"cv={n_folds} asks for more folds than there are {there_are}.")
        order = self._dealing_order(seed)
        return [self._holding_out(order[fold::n_folds]) for fold in range(n_folds)]

    def _check_two_or_more(self) -> None:
        if self.count < 2:
            one = "sample" if self.kind == "row" else self.kind  # scikit-learn's checks look for "1 sample"
            raise ValueError(f"Holding rows out needs at least 2 {self.kind}s, and there is 1 {one}.")

    def _dealing_order(self, seed: Seed) -> NDArray[np.intp]:
        """Return the units that have rows: by class, then by size, then at random."""
        generator = seed if isinstance(seed, np.random.RandomState) else np.random.RandomState(seed % 2**32)
        if self.of_row is None:
            order = generator.permutation(self.n_rows)
        else:
            order = generator.permutation(len(self._sizes))
            order = order[self._sizes[order] > 0]
            if self.largest_first:
                order = order[np.argsort(-self._sizes[order], kind="stable")]
        if self.labels is None:
            return order
        classes = self._unit_classes(self.labels)
        classes = classes.astype(np.min_scalar_type(classes.max()))  # NumPy sorts small integers in linear time
        return order[np.argsort(classes[order], kind="stable")]

    def _unit_classes(self, labels: NDArray[np.integer]) -> NDArray[np.integer]:
        """Return a number for each unit's class. A unit of several rows stands for the rarest class among them."""
        if self.of_row is None:
            return labels
        rank_by_count = np.bincount(labels).argsort().argsort()
        rarest = np.full(len(self._sizes), len(rank_by_count))
        np.minimum.at(rarest, self.of_row, rank_by_count[labels])
        return rarest

    def _holding_out(self, units: NDArray[np.intp]) -> Fold:
        is_held = np.zeros(self.n_rows if self.of_row is None else len(self._sizes), dtype=bool)
        is_held[units] = True
        if self.of_row is not None:
            is_held = is_held[self.of_row]
        return Fold(np.flatnonzero(~is_held), np.flatnonzero(is_held))

    def _in_time(self, shares: Iterable[float]) -> list[Fold]:
        """Cut where each share of the rows is still to come. A fold holds out the rows from one cut to the next."""
        assert self.of_row is not None
        times = np.flatnonzero(self._sizes)
        rows_up_to = np.cumsum(self._sizes[times])
        cuts = set()
        for share in shares:
            last_before = np.abs(rows_up_to[:-1] - (1 - share) * rows_up_to[-1]).argmin()
            cuts.add(times[last_before + 1])
        starts = sorted(cuts)
        folds = []
        for start, end in zip(starts, [*starts[1:], times[-1] + 1], strict=True):
            is_earlier = (self.of_row >= 0) & (self.of_row < start)
            is_held = (self.of_row >= start) & (self.of_row < end)
            folds.append(Fold(np.flatnonzero(is_earlier), np.flatnonzero(is_held)))
        return folds


def set_aside(dataset: Dataset, share: float, seed: Seed) -> Fold:
    """Return the rows to train on and a share to hold out, by the dataset's times, groups, copies and classes."""
    return Units.of(dataset).set_aside(share, seed)


def set_aside_in_stretch(
    labels: NDArray[np.integer], before: NDArray[np.intp], totals: NDArray[np.intp], share: float, seed: int
) -> Fold:
    """Return one stretch's part of a split of all rows, which does not depend on where the stretches end.

    Each class has `totals` rows in all, and `before` in earlier stretches. Its rows are cut into equal runs, and one
    row of each run is held out.
    """
    n_runs = np.minimum(np.rint(share * totals).astype(np.int64), totals - 1).clip(0)
    if not n_runs.any():
        n_runs[totals.argmax()] = 1
    is_held = np.zeros(len(labels), dtype=bool)
    for label in np.flatnonzero(n_runs).tolist():
        rows = np.flatnonzero(labels == label)
        first, total, n = int(before[label]), int(totals[label]), int(n_runs[label])
        first_run, end_run = first * n // total, min((first + len(rows)) * n // total + 1, n)
        ends = np.arange(first_run, end_run + 1, dtype=np.int64) * total // n
        draws = np.random.Generator(np.random.PCG64([seed, label]).advance(first_run)).random(len(ends) - 1)
        drawn = ends[:-1] + (np.diff(ends) * draws).astype(np.int64) - first
        is_held[rows[drawn[(drawn >= 0) & (drawn < len(rows))]]] = True
    return Fold(np.flatnonzero(~is_held), np.flatnonzero(is_held))


def make_folds(dataset: Dataset, n_folds: int, seed: Seed) -> list[Fold]:
    """Return folds for cross-validation, by the dataset's times, groups, copies and classes."""
    return Units.of(dataset).folds(n_folds, seed)


def shares_a_unit(fold: Fold, unit_of_row: NDArray[np.intp]) -> bool:
    """Tell whether a split that the user made has some unit on both sides."""
    return bool(np.isin(unit_of_row[fold.test], unit_of_row[fold.train]).any())


def looks_into_future(fold: Fold, times: NDArray[np.intp]) -> bool:
    """Tell whether a split that the user made trains on a row that is not earlier than all those it holds out."""
    return bool(times[fold.train].max() >= times[fold.test].min())
