"""Which rows are held out: at random, by group or by time."""

import warnings
from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sklearn import model_selection

from fasttree.cli.arguments import flag_of, refuse_given
from fasttree.cli.console import Console, counted
from fasttree.cli.inputs import gaps, is_numeric
from fasttree.cli.study import Study
from fasttree.learn.single import Fold

SCORING_FLAGS = ("test", "split_by_time", "group", "holdout", "folds", "repeats")
HOLDOUT = 0.2

_SMALL = 5000
_FOLDS = _REPEATS = 5


def check_scoring_flags(arguments: Namespace) -> None:
    excluded = {
        "no_score": ("test", "holdout", "folds", "repeats"),
        "test": ("holdout", "folds", "repeats"),
        "split_by_time": ("group", "folds", "repeats"),
        "holdout": ("folds", "repeats"),
    }
    for name, others in excluded.items():
        if getattr(arguments, name) is not None:
            refuse_given(arguments, others, f"cannot be used with {flag_of(name)}")


def _ranks(values: pa.ChunkedArray) -> NDArray[np.int64]:
    values = values.cast(pa.string()) if pa.types.is_dictionary(values.type) else values
    return pc.rank(values, tiebreaker="dense").to_numpy().astype(np.int64)


@dataclass(frozen=True)
class Splitter:
    """`keys` has, for each row, its time's rank (-1 for none), its group, or its class; None splits blindly."""

    by: str  # "time", "group" or "chance"
    n_rows: int
    keys: NDArray[np.int64] | None
    seed: int

    @classmethod
    def of(cls, study: Study, seed: int) -> "Splitter":
        table, parts, n_rows = study.table, study.parts, study.table.num_rows
        if "split_by_time" in parts:
            times = table[parts["split_by_time"]]
            if not (is_numeric(times.type) or pa.types.is_temporal(times.type)):
                raise ValueError(f"--split-by-time needs dates or numbers, and {parts['split_by_time']!r} holds text.")
            return cls("time", n_rows, np.where(gaps(times), -1, _ranks(times)), seed)
        if "group" in parts:
            groups = table[parts["group"]]
            return cls("group", n_rows, np.where(gaps(groups), -1 - np.arange(n_rows), _ranks(groups)), seed)
        return cls("chance", n_rows, _ranks(table[study.target]) if study.classifies else None, seed)

    def within(self, rows: NDArray[np.intp]) -> "Splitter":
        return replace(self, n_rows=len(rows), keys=None if self.keys is None else self.keys[rows])

    @property
    def n_units(self) -> int:
        """How many parts the rows could be cut into."""
        if self.by == "chance" or self.keys is None:
            return self.n_rows
        return len(np.unique(self.keys[self.keys >= 0] if self.by == "time" else self.keys))

    def _cut(self, share: float) -> int:
        """The first time of the latest rows. Rows of one time stay together, and each side gets some."""
        assert self.keys is not None
        times, counts = np.unique(self.keys[self.keys >= 0], return_counts=True)
        return int(times[1 + np.abs(np.cumsum(counts)[:-1] - (1 - share) * counts.sum()).argmin()])

    def _between(self, start: int, end: float) -> Fold:
        assert self.keys is not None
        earlier, later = (self.keys >= 0) & (self.keys < start), (self.keys >= start) & (self.keys < end)
        return np.flatnonzero(earlier), np.flatnonzero(later)

    def _split(self, grouped: type, stratified: type, blind: type, **settings: Any) -> list[Fold]:
        rows = np.empty(self.n_rows)
        if self.by == "group":
            return list(grouped(**settings).split(rows, groups=self.keys))
        if self.keys is not None:
            try:
                with warnings.catch_warnings(action="ignore"):
                    return list(stratified(**settings).split(rows, self.keys))
            except ValueError:  # some class is too rare to be on both sides
                pass
        return list(blind(**settings).split(rows))

    def holdout(self, share: float) -> Fold:
        if self.by == "time":
            return self._between(self._cut(share), np.inf)
        kinds = model_selection.GroupShuffleSplit, model_selection.StratifiedShuffleSplit, model_selection.ShuffleSplit
        size = min(max(round(share * self.n_units), 1), self.n_units - 1)
        return self._split(*kinds, n_splits=1, test_size=size, random_state=self.seed)[0]

    def folds(self, count: int, repeat: int = 0) -> list[Fold]:
        """In time, each fold is scored on the stretch that follows its training rows."""
        if self.by == "time":
            cuts = sorted({self._cut(k / (count + 1)) for k in range(1, count + 1)})
            return [self._between(start, end) for start, end in zip(cuts, [*cuts[1:], np.inf], strict=True)]
        kinds = model_selection.GroupKFold, model_selection.StratifiedKFold, model_selection.KFold
        seed = (self.seed + repeat) % 2**32
        return self._split(*kinds, n_splits=min(count, self.n_units), shuffle=True, random_state=seed)


def _in_time(study: Study, splitter: Splitter, share: float, console: Console) -> tuple[str, list[Fold]]:
    name = study.parts["split_by_time"]
    earlier, later = splitter.holdout(share)
    if n_undated := splitter.n_rows - len(earlier) - len(later):
        console.note(f"{counted(n_undated, 'row')} with no {name} had no part in the score.")
    start = str(pc.min(study.table[name].take(later)).cast(pa.string())).replace(".000000", "")
    return f"the latest {counted(len(later), 'row')} ({name} from {start} on)", [(earlier, later)]


def scoring_splits(study: Study, splitter: Splitter, arguments: Namespace, console: Console) -> tuple[str, list[Fold]]:
    """How the rows are split, in words, and the splits."""
    n_units, small = splitter.n_units, splitter.n_rows <= _SMALL
    if n_units < 2:
        name = study.parts.get("split_by_time") or study.parts.get("group")
        cause = f"Column {name!r} has fewer than two different values" if name else "There is only one row"
        raise ValueError(f"{cause}, so nothing can be held out.")
    if splitter.by == "time":
        return _in_time(study, splitter, arguments.holdout or HOLDOUT, console)
    grouped = f", keeping each {study.parts['group']} together" if splitter.by == "group" else ""
    if arguments.holdout or not (small or arguments.folds or arguments.repeats):
        fold = splitter.holdout(arguments.holdout or HOLDOUT)
        return f"a random hold-out of {counted(len(fold[1]), 'row')}{grouped}", [fold]
    if (arguments.folds or 0) > n_units:
        raise ValueError(f"--folds {arguments.folds} is more than the {n_units:,} {'groups' if grouped else 'rows'}.")
    count = min(arguments.folds or _FOLDS, n_units)
    repeats = arguments.repeats or (_REPEATS if small and count < n_units else 1)
    repeated = f", repeated {repeats} times" * (repeats > 1)
    folds = [fold for repeat in range(repeats) for fold in splitter.folds(count, repeat)]
    return f"{count}-fold cross-validation{repeated}{grouped}", folds
