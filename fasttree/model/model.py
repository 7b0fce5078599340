"""A fitted model: trees, the columns they test and the classes they name."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fasttree.data.encoding import find_infinity, follow_schema
from fasttree.data.schema import Schema
from fasttree.kernels.base.constants import BLEND
from fasttree.kernels.base.team import Team
from fasttree.kernels.predict.predictor import InfiniteValueError, Predictor
from fasttree.kernels.table.source import Source
from fasttree.kernels.tree import topology
from fasttree.model.threads import team_for
from fasttree.model.tree import Tree

Result = TypeVar("Result")

COST_TIE = 1e-12  # expected costs this close, relative to the largest cost, are tied


@dataclass(frozen=True, eq=False)
class Model:
    """Several trees predict the mean of their predictions, added in order.

    Predictions are matrices with a column for each class of each output, padded as in `Tree.value`.
    """

    schema: Schema
    trees: tuple[Tree, ...]
    classes: tuple[NDArray[Any], ...] = ()  # for each output; none for regression
    costs: NDArray[np.float64] | None = None  # [actual, predicted]
    class_tie: float = 0.0  # probabilities this near the highest are tied with it, and made equal

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Model, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def n_outputs(self) -> int:
        return self.trees[0].n_outputs

    @cached_property
    def node_predictions(self) -> NDArray[np.float64]:
        """For a single tree, what a row that ends in each node gets."""
        return self.settle_ties(self.trees[0].predictions())

    @cached_property
    def node_labels(self) -> NDArray[Any]:
        """For a single tree, what `predict` gives for a row that ends in each node."""
        return self.labels(self.node_predictions)

    @cached_property
    def blends(self) -> bool:
        """Whether a row with a gap may end in several leaves."""
        return any(np.any(tree.route & BLEND) for tree in self.trees)

    @cached_property
    def tested_columns(self) -> list[int]:
        """The positions of the columns that some split reads."""
        tested = np.zeros(len(self.schema.columns) + 1, dtype=bool)
        for tree in self.trees:
            tested[tree.feature] = True  # a leaf's -1 marks the spare place
        return np.flatnonzero(tested[:-1]).tolist()

    def encode(self, X: Any, owner: str = "the model") -> Source:
        """A table to predict on. Columns that no split reads are not converted."""
        return follow_schema(self.schema, X, owner, self.tested_columns)

    @cached_property
    def predictor(self) -> Predictor:
        n_columns = len(self.schema.columns)
        if self.blends:
            return Predictor(self.trees, [tree.predictions() for tree in self.trees], 0, n_columns)
        return Predictor(self.trees, [tree.value for tree in self.trees], self.trees[0].n_classes, n_columns)

    @cached_property
    def by_look_up(self) -> bool:
        """Whether a row's prediction is that of one node."""
        return len(self.trees) == 1 and not self.blends

    def is_alike(self, other: "Model") -> bool:
        """Whether the two models' trees could stand in one forest."""
        return (self.schema.columns, self.n_outputs, self.blends) == (
            other.schema.columns,
            other.n_outputs,
            other.blends,
        ) and [known.tolist() for known in self.classes] == [known.tolist() for known in other.classes]

    def settle_ties(self, predictions: NDArray[np.float64]) -> NDArray[np.float64]:
        if not self.class_tie or not self.classes:
            return predictions
        shares = predictions.reshape(-1, self.trees[0].n_classes)
        tied = shares >= shares.max(axis=1, keepdims=True, initial=0) - self.class_tie
        rows = np.flatnonzero(np.count_nonzero(tied, axis=1) > 1)
        level = (shares[rows] * tied[rows]).sum(axis=1) / tied[rows].sum(axis=1)
        shares[rows] = np.where(tied[rows], level[:, None], shares[rows])
        return shares.reshape(predictions.shape)

    def probabilities(self, predictions: NDArray[np.float64], output: int = 0) -> NDArray[np.float64]:
        start = output * self.trees[0].n_classes
        return predictions[:, start : start + len(self.classes[output])]

    def decide(self, probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
        """The most probable class, or with costs the one of least expected cost; the first on a tie."""
        if self.costs is None:
            return probabilities.argmax(axis=1)
        expected = np.zeros(probabilities.shape)
        for actual, costs in enumerate(self.costs):  # not a matrix product, whose rounding varies by CPU
            expected += probabilities[:, actual, None] * costs
        return (expected <= expected.min(axis=1, keepdims=True) + COST_TIE * np.abs(self.costs).max()).argmax(axis=1)

    def labels(self, predictions: NDArray[np.float64]) -> NDArray[Any]:
        """What `predict` gives for these predictions."""
        if not self.classes:
            return predictions[:, 0] if predictions.shape[1] == 1 else predictions
        if len(self.classes) == 1:
            return self.classes[0][self.decide(predictions)]
        outputs = [known[self.decide(self.probabilities(predictions, k))] for k, known in enumerate(self.classes)]
        alike = len({output.dtype.kind for output in outputs}) == 1
        return np.stack(outputs if alike else [output.astype(object) for output in outputs], axis=1)

    def run(self, source: Source, n_jobs: int | None, kernel: Callable[[Source, Team], Result]) -> Result:
        """Call a prediction kernel with threads to suit, and name the cell if it meets infinity."""
        try:
            with team_for(n_jobs, source.n_rows * len(self.trees)) as team:
                return kernel(source, team)
        except InfiniteValueError:
            raise find_infinity(self.schema, source) from None

    def _look_up(self, source: Source, n_jobs: int | None, table: NDArray[Any]) -> NDArray[Any]:
        if table.dtype.hasobject or table.dtype.itemsize == 0:
            return table[self.leaves(source, n_jobs)[:, 0]]
        return self.run(source, n_jobs, lambda rows, team: self.predictor.look_up(rows, table, team))

    def predictions(self, source: Source, n_jobs: int | None) -> NDArray[np.float64]:
        if self.by_look_up:
            return self._look_up(source, n_jobs, self.node_predictions)
        return self.settle_ties(self.run(source, n_jobs, self.predictor.average))

    def predict(self, source: Source, n_jobs: int | None) -> NDArray[Any]:
        if self.by_look_up:
            return self._look_up(source, n_jobs, self.node_labels)
        return self.labels(self.predictions(source, n_jobs))

    def predictions_of_one_row(self, X: NDArray[Any]) -> NDArray[np.float64] | None:
        """The short path, for one finite row of numbers and numeric splits; None for anything else."""
        if not self.schema.is_numeric:
            return None
        if len(self.trees) > 1:
            predictions = self.predictor.average_of_one_row(X)
            return None if predictions is None else self.settle_ties(predictions)
        leaf = self.predictor.leaf_of_one_row(X)
        return None if leaf < 0 else self.node_predictions[leaf : leaf + 1].copy()

    def predict_one_row(self, X: NDArray[Any]) -> NDArray[Any] | None:
        if len(self.trees) == 1 and self.schema.is_numeric:
            leaf = self.predictor.leaf_of_one_row(X)
            return None if leaf < 0 else self.node_labels[leaf : leaf + 1].copy()
        predictions = self.predictions_of_one_row(X)
        return None if predictions is None else self.labels(predictions)

    def leaves(self, source: Source, n_jobs: int | None) -> NDArray[np.int64]:
        """(rows, trees)."""
        return self.run(source, n_jobs, self.predictor.leaves)

    def paths(self, source: Source, n_jobs: int | None) -> list[tuple[NDArray[np.int64], NDArray[np.int32]]]:
        """For each tree, the nodes down to each row's leaf, as (starts, nodes)."""
        leaves = self.leaves(source, n_jobs)
        return [topology.paths(tree, leaves[:, t]) for t, tree in enumerate(self.trees)]

    def importances(self) -> NDArray[np.float64]:
        totals = np.zeros(len(self.schema.columns))
        for tree in self.trees:
            totals += tree.importances(len(totals))
        return totals / totals.sum() if totals.any() else totals
