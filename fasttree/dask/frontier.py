"""The open nodes of some growing trees, and the rules that they grow by. Both are small enough to send to tasks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.dask.tasks import Payload
from fasttree.kernels.base.constants import LEARNERS
from fasttree.kernels.base.team import Team
from fasttree.kernels.grow.grower import Grower
from fasttree.kernels.split.problem import SplitProblem
from fasttree.kernels.table import encode
from fasttree.kernels.table.source import Source
from fasttree.kernels.table.table import Table
from fasttree.learn.codings import Coding
from fasttree.learn.kernel_target import Target
from fasttree.learn.settings import Limits

MOVE_FIELDS = [
    ("threshold", np.float64),
    ("key", np.uint32),  # the highest code that goes left, or where the levels of a subset are listed
    ("column", np.int32),
    ("route", np.uint8),
    ("outcome", np.uint8),  # one of kernels.cluster.histograms.OUTCOMES
]


@dataclass(frozen=True, eq=False)
class GrowthRules(Payload):
    target: Target  # of no rows
    limits: Limits
    place_of_column: NDArray[np.int64]  # where each column's bins start, and where the last one's end
    coarse: NDArray[np.int32]  # the columns that are searched by bounds
    weighted: bool  # by the user's weights, or by draws
    whole: bool  # every weight is a whole number
    weight_exponent: int  # weights are divided by 2 to this power
    tree_weight: float  # in those units; with a bootstrap, the number of draws to expect
    draw_rate: float | None  # the draws that a tree can expect for each unit of weight; None without a bootstrap

    @property
    def n_places(self) -> int:
        return int(self.place_of_column[-1])

    @property
    def n_values(self) -> int:
        return self.target.n_outputs * max(self.target.n_classes, 1)

    @property
    def counts_classes(self) -> bool:
        """Whether nodes keep unweighted class counts, because their values are something else."""
        reweighted = self.weighted and self.draw_rate is None
        return self.target.n_classes > 0 and (reweighted or self.limits.directions is not None)

    @property
    def searches_all_columns(self) -> bool:
        return self.limits.max_features >= len(self.place_of_column) - 1

    @property
    def is_exact(self) -> bool:
        """Whether bins hold whole numbers. Only then may memory and placement decide how they are added up."""
        return self.whole and self.target.n_classes > 0

    @property
    def subtracts(self) -> bool:
        return self.is_exact and self.searches_all_columns

    def problem(self, table: Table, target: Target, weights: NDArray[np.float64] | None) -> SplitProblem:
        return SplitProblem(table, target, weights, self.whole, self.counts_classes, LEARNERS["cart"], self.limits)

    def without_rows(self, codings: list[Coding]) -> SplitProblem:
        """Return the problem in which splits are searched from sums alone."""
        table = Table(Source(np.empty((0, len(codings)))))
        codings = [c if c.uppers is None else c._replace(uppers=np.require(c.uppers, None, "A")) for c in codings]
        encode.encode(table, codings, True, Team(1))
        table.coarsen(self.coarse)
        return self.problem(table, self.target, np.empty(0) if self.weighted else None)

    def grower(self, table: Table, target: Target, weights: NDArray[np.float64] | None) -> Grower:
        return Grower(self.problem(table, target, weights), target.packed_by_row, Team(1))

    def new_nodes(self, n: int) -> NDArray[Any]:
        fields: list[Any] = [
            ("id", np.int64),  # among the nodes of all the trees that grow together
            ("seed", np.uint64),  # decides which columns the node draws
            ("draw_seed", np.uint64),  # and which rows its tree does
            ("rows", np.float64),
            ("lower", np.float64),  # monotonic constraints: the bounds on its prediction
            ("upper", np.float64),
            ("centre", np.float64, (0 if self.target.n_classes else self.n_values,)),  # close to its mean
            ("tree", np.int32),
            ("depth", np.int32),
            ("scope", np.uint8),  # one of kernels.cluster.histograms.SCOPES
        ]
        return np.zeros(n, dtype=np.dtype(fields, align=True))

    def new_results(self, n: int) -> NDArray[Any]:
        """Return room for `n` nodes' statistics and splits, named as in the arrays that a grower gives."""
        fields: list[Any] = [
            *((name, np.float64) for name in ("rows", "weight", "loss", "gain")),
            ("value", np.float64, (self.n_values,)),
            ("class_rows", np.float64, (self.n_values if self.counts_classes else 0,)),
            *MOVE_FIELDS,
        ]
        return np.zeros(n, dtype=np.dtype(fields, align=True))


@dataclass(frozen=True, eq=False)
class Pass(Payload):
    """The stretch of the open nodes that one pass over the shards counts."""

    first: int
    nodes: NDArray[Any]
    parents: NDArray[np.int64]  # for a node found by subtraction, its parent's place in the pass before; else -1
    siblings: NDArray[np.int64]  # and its sibling's in this one


@dataclass(frozen=True, eq=False)
class Moves(Payload):
    """What becomes of the rows of each open node."""

    moves: NDArray[Any]
    subsets: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Decisions(Payload):
    results: NDArray[Any]
    subsets: NDArray[np.int32]  # laid out as in a Tree
    successors: NDArray[Any]  # the next round's nodes, as many for each result as its outcome says

    def moves(self) -> Moves:
        moves = np.empty(len(self.results), dtype=np.dtype(MOVE_FIELDS, align=True))
        for name, _ in MOVE_FIELDS:
            moves[name] = self.results[name]
        return Moves(moves, self.subsets)
