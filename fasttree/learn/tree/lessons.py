"""Lessons: real and made-up rows, with the probabilities or values that small boosters give them as their targets.

A booster's answers have less noise than the target, and can be had for any number of rows. A tree that is searched
for on them spends its few leaves on what holds for fresh rows too.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import with_derived_columns
from fasttree.kernels.base.team import Team
from fasttree.kernels.boost.losses import LOSSES, log_loss
from fasttree.kernels.table.source import Source
from fasttree.learn.boosting.learner import learn_boosting
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.stages import RowSplit
from fasttree.learn.boosting.stopping import EarlyStopping
from fasttree.learn.dataset import Dataset
from fasttree.learn.holdout import Fold
from fasttree.learn.settings import TreeSettings
from fasttree.learn.tree.teaching import swapped_cells
from fasttree.model.model import Model

_SWAP_CHANCES = (0.05, 0.2)  # that a cell is from another row. Without noise, swaps only make rows that never occur.
_MADE_UP_FOR_A_ROW, _MOST_MADE_UP = 8, 40_000  # the most is of rows times classes, which the search takes its time for
_MADE_UP_WEIGHT, _MOST_MADE_UP_WEIGHT = 3, 9000  # in real rows: for each of them, and in all
_LEAST_DOUBT = 0.01  # times the mean. Less is not worth a second row.
_STOPPING = EarlyStopping(patience=10, tolerance=1e-3)


class Answered(NamedTuple):
    """Rows with a booster's answers."""

    cells: NDArray[np.float64]  # (columns, rows)
    answers: NDArray[np.float64]  # (rows, classes) of probabilities, or (rows, 1) of values
    weights: NDArray[np.float64]


def _booster_settings(dataset: Dataset, tree: TreeSettings) -> BoostingSettings:
    has_many_classes = dataset.n_classes > 2
    return BoostingSettings(
        log_loss(dataset.n_classes) if dataset.classes else LOSSES[tree.criterion](),
        learning_rate=0.15,
        max_stages=150,
        max_leaves=10,
        min_leaf_rows=5,
        l2=1.0 if has_many_classes else 3.0,
        column_share=0.4,
        vector_leaves=has_many_classes,
        directions=None if tree.directions is None else tree.directions[: dataset.schema.n_inputs],
    )


def _as_two_classes(rows: Answered, draw: np.random.RandomState) -> tuple[NDArray[Any], ...]:
    """Return the places, classes and shares of rows that stand for these probabilities.

    A row stands once for its likeliest class, and once for all the others, as one drawn by its probability. That is
    exact for two classes, and right on average for more, whose lessons are thus no longer.
    """
    places, likeliest = np.arange(len(rows.answers)), rows.answers.argmax(axis=1)
    others = rows.answers.copy()
    others[places, likeliest] = 0
    running = np.cumsum(others, axis=1)
    rest = running[:, -1]
    drawn = (running <= (draw.random_sample(len(rest)) * rest)[:, None]).sum(axis=1)
    doubtful = np.flatnonzero(rest > _LEAST_DOUBT * rest.mean())
    shares = np.append(1 - rest, rest[doubtful])
    return np.append(places, doubtful), np.append(likeliest, drawn[doubtful]), shares


def _noise(dataset: Dataset, answers: NDArray[np.float64], held_out: NDArray[np.intp]) -> float:
    """Return the squared error of the answers on some held-out rows, as a share of that of their mean."""
    y, weights = dataset.y[held_out], dataset.row_weights()[held_out, None]
    truth = (y == np.arange(dataset.n_classes)).astype(np.float64) if dataset.classes else y
    unit = np.abs(truth).max() or 1.0  # squares of very large targets would overflow
    mean = (weights * truth).sum(axis=0) / weights.sum()
    error, spread = ((weights * ((truth - guess) / unit) ** 2).sum() for guess in (answers[held_out], mean))
    return float(error / spread) if spread > 0 else 1.0


def _cells_of(source: Source) -> NDArray[np.float64]:
    return np.array([source.column(c) for c in range(source.n_columns)])


class Lessons:
    """The lessons of each fold, which come from its training rows alone, and those of the whole table.

    A booster is fitted on each fold, and stopped by the fold's held-out rows.
    """

    def __init__(self, dataset: Dataset, tree: TreeSettings, folds: Sequence[Fold], seed: int, team: Team) -> None:
        if dataset.weights is not None:  # to a mean of 1, in which the made-up rows' weight is given
            weights = dataset.weights / dataset.weights.max()
            dataset = replace(dataset, weights=weights / weights.mean())
        self.dataset, self.seed, self.team = dataset, seed, team
        self.cells, self.draw = _cells_of(dataset.source), np.random.RandomState(seed)
        settings, weights = _booster_settings(dataset, tree), dataset.row_weights()
        boosters = [
            learn_boosting(dataset, settings, seed + k, team, stopping=_STOPPING, split=RowSplit.of(fold)).model
            for k, fold in enumerate(folds)
        ]
        answers = [booster.predictions(dataset.source, team.size) for booster in boosters]
        noise = np.mean([_noise(dataset, own, fold.test) for own, fold in zip(answers, folds, strict=True)])
        self.swap_chance = float(np.clip(noise, *_SWAP_CHANCES))
        n_made_up = min(_MADE_UP_FOR_A_ROW * dataset.n_rows, _MOST_MADE_UP // max(dataset.n_classes, 2))

        self.by_fold = []
        for booster, own, (rows, _) in zip(boosters, answers, folds, strict=True):
            real = Answered(self.cells[:, rows], own[rows], weights[rows])
            self.by_fold.append([real, self._made_up(booster, rows, n_made_up // len(folds))])
        if dataset.times is None:
            pooled = [made_up._replace(weights=made_up.weights / len(folds)) for _, made_up in self.by_fold]
            self.of_all = [Answered(self.cells, np.mean(answers, axis=0), weights), *pooled]
        else:  # no fold has learned from the latest rows
            booster = learn_boosting(dataset, replace(settings, max_stages=len(boosters[0].trees)), seed, team).model
            real = Answered(self.cells, booster.predictions(dataset.source, team.size), weights)
            self.of_all = [real, self._made_up(booster, np.arange(dataset.n_rows), n_made_up)]

    def _made_up(self, booster: Model, rows: NDArray[np.intp], count: int) -> Answered:
        """Return so many rows, made up from the real `rows` and answered by the booster."""
        schema = self.dataset.schema
        originals, origins = swapped_cells(len(rows), (schema.n_inputs, count), self.swap_chance, self.draw)
        inputs = np.take_along_axis(self.cells[: schema.n_inputs], rows[origins], axis=1)
        source = with_derived_columns(schema, Source(list(inputs)))
        share = min(_MADE_UP_WEIGHT * len(rows), _MOST_MADE_UP_WEIGHT) / count
        weights = share * self.dataset.row_weights()[rows[originals]]
        return Answered(_cells_of(source), booster.predictions(source, self.team.size), weights)

    def _as_dataset(self, parts: list[Answered]) -> Dataset:
        cells, answers, weights = zip(*parts, strict=True)
        rows, like = Answered(np.hstack(cells), np.vstack(answers), np.hstack(weights)), self.dataset
        if not like.classes:
            return Dataset(Source(list(rows.cells)), like.schema, rows.answers, (), rows.weights)
        places, labels, shares = _as_two_classes(rows, np.random.RandomState(self.seed))
        source, y = Source([column[places] for column in rows.cells]), labels.astype(like.y.dtype)[:, None]
        return Dataset(source, like.schema, y, like.classes, rows.weights[places] * shares)

    def for_fold(self, number: int) -> Dataset:
        return self._as_dataset(self.by_fold[number])

    def for_all_rows(self) -> Dataset:
        return self._as_dataset(self.of_all)
