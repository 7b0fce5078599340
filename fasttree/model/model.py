"""The trees of a fit, and prediction with them. fitted.py adds what kind of estimator made them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fasttree.data.columns import as_levels
from fasttree.data.encoding import find_infinity, follow_schema
from fasttree.data.matching import as_rows
from fasttree.data.messages import Message
from fasttree.data.one_row import RowReader
from fasttree.data.schema import Level, Schema
from fasttree.kernels.base.constants import BLEND
from fasttree.kernels.base.team import Team
from fasttree.kernels.predict.predictor import InfiniteValueError, Predictor
from fasttree.kernels.table.source import Source
from fasttree.kernels.tree import topology
from fasttree.model.combination import MEAN, Combination
from fasttree.model.display import NO_LABELS, Display
from fasttree.model.intervals import Intervals
from fasttree.model.threads import team_for
from fasttree.model.tree import Tree

Result = TypeVar("Result")

COST_TIE = 1e-12  # expected costs this close, relative to the largest cost, are tied


def read_offsets(source: Source, position: int, schema: Schema) -> NDArray[np.float64]:
    """Return the column that is added to the raw scores. Nothing can stand in for a gap in it."""
    offsets = source.column(position)
    if not (is_finite := np.isfinite(offsets)).all():
        row = int(is_finite.argmin())
        raise ValueError(
            Message(
                "Column {name!r} is the `offset_feature`, and is missing or infinite in row {row}. Fill it in, or "
                "leave the row out.",
                name=schema.names[position],
                row=row if source.picked is None else int(source.picked[row]),
            )
        )
    return offsets


def _with_offsets(raw: NDArray[np.float64], offsets: NDArray[np.float64] | None) -> NDArray[np.float64]:
    return raw if offsets is None else raw + offsets[:, None]


@dataclass(frozen=True, eq=False)
class Model:
    """Trees, with the columns that they test, the classes that they name and the way that they combine.

    Predictions are matrices with a column for each class of each output, padded as in `Tree.value`.
    Summed trees are regression trees, whatever the model predicts.
    """

    schema: Schema
    trees: tuple[Tree, ...]
    classes: tuple[NDArray[Any], ...] = ()  # for each output; none for regression
    costs: NDArray[np.float64] | None = None  # [actual, predicted]
    class_tie: float = 0.0  # probabilities this near the highest are tied with it, and made equal
    combination: Combination = MEAN
    display: Display = NO_LABELS
    withheld: Mapping[int, str] = field(default_factory=dict)  # by column, "text" or "numbers"; see withheld.py
    intervals: Intervals | None = None
    # By column and threshold, what text shows in its place; see short_thresholds.py.
    short_thresholds: Mapping[tuple[int, float], float] = field(default_factory=dict)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Model, tuple(getattr(self, each.name) for each in fields(self))

    @property
    def n_outputs(self) -> int:
        if self.combination.sums:
            return 1 if self.classes else len(self.combination.start)
        return self.trees[0].n_outputs

    @cached_property
    def n_classes(self) -> int:
        """The number of classes in the output that has most; 0 for regression."""
        return max(map(len, self.classes), default=0)

    @property
    def n_predictions(self) -> int:
        """The number of columns in a matrix of predictions."""
        return self.n_outputs * max(self.n_classes, 1)

    @cached_property
    def is_one_tree(self) -> bool:
        """Whether the model predicts what its only tree does."""
        return len(self.trees) == 1 and not self.combination.sums

    def class_levels(self, output: int = 0) -> list[Level]:
        """The classes as plain data; none for regression."""
        return as_levels(self.classes[output]) if self.classes else []

    def member(self, t: int) -> "Model":
        """One tree by itself. A summed tree predicts what it adds to its raw score."""
        if self.combination.sums:
            return Model(self.schema, (self.trees[t],), display=self.display, withheld=self.withheld)
        return replace(self, trees=(self.trees[t],))

    def groups(self) -> list[tuple[Tree, ...]]:
        """The trees that add to the same raw scores, in the order of those scores."""
        step = self.combination.n_groups
        return [self.trees[first::step] for first in range(step)]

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
        """The positions of the columns that some split reads, and of any offset."""
        tested = np.zeros(len(self.schema.columns) + 1, dtype=bool)
        for tree in self.trees:
            tested[tree.feature] = True  # a leaf's -1 marks the spare place
        if self.combination.offset is not None:
            tested[self.combination.offset] = True
        return np.flatnonzero(tested[:-1]).tolist()

    @cached_property
    def tested_inputs(self) -> list[int]:
        """The user's columns that some split reads, as they are or through a derived column."""
        return self.schema.inputs_of(self.tested_columns)

    def encode(self, X: Any, owner: str = "the model", n_jobs: int | None = 1) -> Source:
        """Return X as the kernels read it. Columns that no split reads are not converted."""
        table = as_rows(self.schema, X)
        with team_for(n_jobs, table.n_rows) as team:
            return follow_schema(self.schema, table, owner, self.tested_columns, team)

    @cached_property
    def predictor(self) -> Predictor:
        n_columns = len(self.schema.columns)
        if self.blends:
            return Predictor(self.trees, [tree.predictions() for tree in self.trees], 0, n_columns)
        values = [tree.value for tree in self.trees]
        return Predictor(self.trees, values, self.trees[0].n_classes, n_columns, self.combination.start)

    @cached_property
    def by_look_up(self) -> bool:
        """Whether a row's prediction is that of one node."""
        return self.is_one_tree and not self.blends

    def is_alike(self, other: "Model") -> bool:
        """Whether the two models' trees could stand in one forest."""
        own, theirs = (
            (model.schema.columns, model.n_outputs, model.blends, [known.tolist() for known in model.classes])
            for model in (self, other)
        )
        return own == theirs

    def settle_ties(self, predictions: NDArray[np.float64]) -> NDArray[np.float64]:
        """Make equal the probabilities that are within `class_tie` of the highest. It may change its argument."""
        if not self.class_tie or not self.classes:
            return predictions
        shares = predictions.reshape(-1, self.n_classes)
        tied = shares >= shares.max(axis=1, keepdims=True, initial=0) - self.class_tie
        rows = np.flatnonzero(np.count_nonzero(tied, axis=1) > 1)
        level = (shares[rows] * tied[rows]).sum(axis=1) / tied[rows].sum(axis=1)
        shares[rows] = np.where(tied[rows], level[:, None], shares[rows])
        return shares.reshape(predictions.shape)

    def probabilities(self, predictions: NDArray[np.float64], output: int = 0) -> NDArray[np.float64]:
        """Return the columns of one output's classes, without the padding."""
        start = output * self.n_classes
        return predictions[:, start : start + len(self.classes[output])]

    def decide(self, probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
        """The most probable class, or with costs the one of least expected cost; the first on a tie."""
        if self.costs is None:
            return probabilities.argmax(axis=1)
        expected = np.zeros(probabilities.shape)
        for actual, costs in enumerate(self.costs):  # not a matrix product, whose rounding varies by CPU
            expected += probabilities[:, actual, None] * costs
        is_least = expected <= expected.min(axis=1, keepdims=True) + COST_TIE * np.abs(self.costs).max()
        return is_least.argmax(axis=1)

    def labels(self, predictions: NDArray[np.float64]) -> NDArray[Any]:
        """What `predict` gives for these predictions."""
        if not self.classes:
            return predictions[:, 0] if predictions.shape[1] == 1 else predictions
        if len(self.classes) == 1:
            return self.classes[0][self.decide(predictions)]
        outputs = [known[self.decide(self.probabilities(predictions, k))] for k, known in enumerate(self.classes)]
        alike = len({output.dtype.kind for output in outputs}) == 1
        return np.stack(outputs if alike else [output.astype(object) for output in outputs], axis=1)

    def run(
        self, source: Source, n_jobs: int | None, kernel: Callable[[Source, Team], Result], work_a_row: int = 0
    ) -> Result:
        """Call a prediction kernel with threads to suit, and name the cell if it meets infinity."""
        try:
            with team_for(n_jobs, source.n_rows * (work_a_row or len(self.trees))) as team:
                return kernel(source, team)
        except InfiniteValueError:
            raise find_infinity(self.schema, source) from None

    def _look_up(self, source: Source, n_jobs: int | None, table: NDArray[Any]) -> NDArray[Any]:
        """Return for each row the entry of `table` at its leaf."""
        if table.dtype.hasobject or table.dtype.itemsize == 0:
            return table.take(self.leaves(source, n_jobs)[:, 0], axis=0)
        return self.run(source, n_jobs, lambda rows, team: self.predictor.look_up(rows, table, team))

    def offsets(self, source: Source) -> NDArray[np.float64] | None:
        """Return what each row adds to its raw score, if the model has an offset."""
        position = self.combination.offset
        return None if position is None else read_offsets(source, position, self.schema)

    def raw_scores(self, source: Source, n_jobs: int | None) -> NDArray[np.float64]:
        """Return the (rows, scores) means or sums of the trees, with any offset, before the link."""
        return _with_offsets(self.run(source, n_jobs, self.predictor.scores), self.offsets(source))

    def staged_raw_scores(self, source: Source, n_jobs: int | None) -> Iterator[NDArray[np.float64]]:
        """For summed trees, the raw scores after each stage. The last are exactly `raw_scores`."""
        start, per_stage, offsets = self.combination.start, self.combination.n_groups, self.offsets(source)
        raw, from_zero = np.array(start), replace(self.combination, start=(0.0,) * len(start), offset=None)
        for first in range(0, len(self.trees), per_stage):
            stage = Model(self.schema, self.trees[first : first + per_stage], combination=from_zero)
            raw = raw + stage.raw_scores(source, n_jobs)
            yield _with_offsets(raw.copy(), offsets)

    def linked(self, raw: NDArray[np.float64]) -> NDArray[np.float64]:
        """The predictions for these raw scores."""
        return self.settle_ties(self.combination.linked(raw))

    def predictions(self, source: Source, n_jobs: int | None) -> NDArray[np.float64]:
        if self.by_look_up:
            return self._look_up(source, n_jobs, self.node_predictions)
        return self.linked(self.raw_scores(source, n_jobs))

    def predict(self, source: Source, n_jobs: int | None) -> NDArray[Any]:
        if self.by_look_up:
            return self._look_up(source, n_jobs, self.node_labels)
        return self.labels(self.predictions(source, n_jobs))

    @cached_property
    def _row_reader(self) -> RowReader:
        return RowReader(self.schema, self.tested_columns)

    def _one_row(self, X: Any) -> NDArray[Any] | None:
        if self.combination.offset is not None:
            return None
        if type(X) is np.ndarray:
            return X if self.schema.is_numeric else None
        return self._row_reader.read(X)

    def predictions_of_one_row(self, X: Any, may_have_gaps: bool = False) -> NDArray[np.float64] | None:
        """Return `predictions` by a short path, for one row of plain values that no tree divides; or else None."""
        if (row := self._one_row(X)) is None:
            return None
        if not self.is_one_tree:
            raw = self.predictor.scores_of_one_row(row, may_have_gaps)
            return None if raw is None else self.linked(raw)
        leaf = self.predictor.leaf_of_one_row(row, may_have_gaps)
        return None if leaf < 0 else self.node_predictions[leaf : leaf + 1].copy()

    def predict_one_row(self, X: Any, may_have_gaps: bool = False) -> NDArray[Any] | None:
        """Return `predict` by the same short path, or None."""
        if not self.is_one_tree:
            predictions = self.predictions_of_one_row(X, may_have_gaps)
            return None if predictions is None else self.labels(predictions)
        if (row := self._one_row(X)) is None:
            return None
        leaf = self.predictor.leaf_of_one_row(row, may_have_gaps)
        return None if leaf < 0 else self.node_labels[leaf : leaf + 1].copy()

    def leaves(self, source: Source, n_jobs: int | None) -> NDArray[np.int64]:
        """Return each row's leaf in each tree, as (rows, trees)."""
        return self.run(source, n_jobs, self.predictor.leaves)

    def paths(self, source: Source, n_jobs: int | None) -> list[Any]:
        """For each tree, a sparse (rows, nodes) matrix that marks the nodes on each row's path."""
        from scipy.sparse import csr_matrix

        leaves, matrices = self.leaves(source, n_jobs), []
        for t, tree in enumerate(self.trees):
            starts, nodes = topology.paths(tree, leaves[:, t])
            marks = np.ones(len(nodes), dtype=np.intp)
            matrices.append(csr_matrix((marks, nodes, starts), shape=(len(leaves), tree.n_nodes)))
        return matrices

    def importances(self) -> NDArray[np.float64]:
        """Return each input column's share of the fall in impurity.

        A forest's trees count equally. Summed trees count in proportion to their gain.
        """
        totals = np.zeros(len(self.schema.columns))
        for tree in self.trees:
            if self.combination.sums:
                totals += tree.impurity_falls(len(totals)) * tree.weights()[0]
            else:
                totals += tree.importances(len(totals))
        return self.schema.credited(totals / totals.sum() if totals.any() else totals)
