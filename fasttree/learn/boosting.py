"""Gradient boosting: each stage grows one tree for each raw score, on the gradients of the loss so far."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import with_derived_columns
from fasttree.kernels.base.constants import LEARNERS
from fasttree.kernels.base.team import Team
from fasttree.kernels.grow.gradients import add_leaves, row_starts, start_tree
from fasttree.kernels.grow.grower import Grower
from fasttree.kernels.split.problem import SplitProblem
from fasttree.learn.dataset import Dataset
from fasttree.learn.grow import gain_scale, prepare
from fasttree.learn.losses import Loss, weighted_quantile
from fasttree.learn.recipe import Recipe, limits_for
from fasttree.model.combination import Combination
from fasttree.model.model import Model
from fasttree.model.tree import Tree

# A leaf's hessian counts as at least a floor. That is slight, but rises to 1 as the mean hessian of a row falls from
# _RARE_HESSIAN to 0, as for a rare class. Otherwise every tree would give each such row a leaf and a huge step.
_LEAST_HESSIAN = 1e-3
_RARE_HESSIAN = 0.02
_LARGEST_LOG_STEP = 10.0  # where the hessian is near 0 a full Newton step would diverge
_LARGEST_VALUE = 1e302  # so that MAX_TREES of them have a finite sum


@dataclass(frozen=True, eq=False)
class Boosting:
    loss: Loss
    learning_rate: float
    l2: float
    max_path_columns: int = 0
    column_groups: NDArray[np.uint32] | None = None


class ScoredRows:
    """Some rows, and the raw scores that a growing model gives them."""

    def __init__(self, dataset: Dataset, model: Model, loss: Loss, team: Team, y_exponent: int = 0) -> None:
        """Squared errors are those of y divided by 2 to the power `y_exponent`."""
        dataset = replace(dataset, source=with_derived_columns(model.schema, dataset.source))
        self.dataset, self.loss, self.team = dataset, loss, team
        if model.trees:
            self.raw = np.ascontiguousarray(model.raw_scores(dataset.source, team.size).T)
        else:
            self.raw = np.repeat(np.array(model.combination.start)[:, None], dataset.n_rows, axis=1)
        self.scores = loss.scores(self.raw, dataset, 2.0**-y_exponent)
        self.y_exponent = y_exponent
        self.weight = dataset.n_rows if dataset.weights is None else float(dataset.weights.sum())

    @cached_property
    def mean_y(self) -> float:
        return float(np.average(self.dataset.y[:, 0], weights=self.dataset.weights))

    def mean_loss(self) -> float:
        return self.loss.factor * self.scores.total_loss(self.team) / self.weight

    def add(self, model: Model, stage: list[Tree]) -> None:
        alone = Model(model.schema, tuple(stage), combination=Combination((0.0,) * len(stage)))
        self.raw += alone.raw_scores(self.dataset.source, self.team.size).T


def _exponent(size: float) -> int:
    return min(max(math.frexp(size)[1], -900), 900)


def _usual_hessian(dataset: Dataset, loss: Loss) -> float:
    """The unit of hessians: the weight of a usual row, for Poisson times the usual count that is not 0."""
    weight = 1.0 if dataset.weights is None else float(np.median(dataset.weights))
    if loss.name == "poisson" and dataset.y.any():
        return weight * float(np.median(dataset.y[dataset.y > 0]))
    return weight


def _monotonic(arrays: dict[str, Any], values: NDArray[np.float64], directions: NDArray[np.int8]) -> None:
    """Clip values that were set after growing, as growing would have."""
    bounds = np.tile([-np.inf, np.inf], (len(values), 1))
    for node in np.flatnonzero(arrays["first_child"] >= 0):
        children, direction = arrays["first_child"][node] + np.arange(2), directions[arrays["feature"][node]]
        bounds[children] = bounds[node]
        if direction:
            low, high = children[::direction]
            bounds[low, 1] = bounds[high, 0] = np.clip(values[children], *bounds[node]).mean()
    np.clip(values, *bounds.T, out=values)


class Booster:
    def __init__(self, dataset: Dataset, recipe: Recipe, plan: Boosting, model: Model, seed: int, team: Team) -> None:
        """`model` has the trees to go on from, if any."""
        self.plan, self.seed, self.team = plan, seed, team
        self.prepared = prepare(replace(dataset, weights=None), recipe, team, one_tree=False)
        y_exponent = _exponent(np.abs(dataset.y).max()) if plan.loss.name == "squared_error" else 0
        self.rows = ScoredRows(dataset, model, plan.loss, team, y_exponent)
        self.usual_hessian = _usual_hessian(dataset, plan.loss)
        self.n_trees = len(model.trees)
        self.copies_left = dataset.source.n_columns * 2 // 3  # of the columns that split large nodes
        self.gradients = np.empty((*self.rows.raw.shape, 2), dtype=np.int32)
        limits = limits_for(recipe, dataset.n_rows, self.prepared.target, 0)
        self.limits = limits._replace(max_path_columns=plan.max_path_columns, column_groups=plan.column_groups)
        # Gradients pass through floats, so the units of y and of the weights are taken out first.
        weight = 0 if dataset.weights is None else _exponent(dataset.weights.max())
        y = _exponent(np.abs(dataset.y).max()) if plan.loss.name in ("squared_error", "poisson") else 0
        self.exponents = np.clip([weight + y, weight + y * (plan.loss.name == "poisson")], -1000, 1000)
        self.bits = min(30, 52 - dataset.n_rows.bit_length())  # so that every sum is a whole double

    def grow_stage(self) -> list[Tree]:
        descent, hessian = np.ldexp(1.0, -self.exponents).tolist()
        largest = self.rows.scores.find_gradients(self.gradients, descent, hessian, self.team)
        shifts = np.minimum(self.bits - np.frexp(largest)[1], 120).tolist()
        n_scores = len(shifts)
        if n_scores > 1 and 2 * n_scores >= self.team.size > 1:
            stage = self.team.map(lambda k, solo: self._grow_tree(k, shifts[k], solo), n_scores)
        else:
            stage = [self._grow_tree(k, shifts[k], self.team) for k in range(n_scores)]
        self.n_trees += n_scores
        for tree in stage if self.copies_left > 0 else ():
            for column in tree.feature[(tree.feature >= 0) & (tree.rows > tree.rows[0] // 8)].tolist():
                self.copies_left -= self.copies_left > 0 and self.prepared.table.copy_codes(column)
        return stage

    def _grow_tree(self, score: int, shifts: list[int], team: Team) -> Tree:
        prepared, plan, dataset = self.prepared, self.plan, self.rows.dataset
        # With one score, nothing else needs the table's own tags.
        tags = prepared.target.tag_of_row if len(self.gradients) == 1 else np.empty(dataset.n_rows, dtype=np.uint32)
        start_tree(self.gradients[score], 2.0 ** shifts[0], 2.0 ** shifts[1], tags, team)
        descent_unit, hessian_unit = (self.exponents - shifts).tolist()  # as powers of two
        floor = 0.0
        if plan.loss.link != "identity":
            mean_hessian = np.ldexp(self.gradients[score, :, 1].sum() / dataset.n_rows, hessian_unit)
            floor = max(self.usual_hessian - mean_hessian / _RARE_HESSIAN, _LEAST_HESSIAN * self.usual_hessian)
        with np.errstate(over="ignore"):
            l2, floor = np.minimum(np.ldexp([plan.l2, floor], -hessian_unit), 1e200).tolist()
            target = replace(prepared.target, gradients=self.gradients[score], l2=l2, hessian_floor=floor)
            problem = SplitProblem(prepared.table, target, None, True, False, LEARNERS["cart"], self.limits)
            step = np.inf if plan.loss.link == "identity" else np.ldexp(_LARGEST_LOG_STEP, hessian_unit - descent_unit)
            arrays = Grower(problem, tags, team).grow(self.seed + ((self.n_trees + score) << 32), step)
            starts = row_starts(arrays["first_child"], arrays["rows"])
            ends, leaves = starts + arrays["rows"].astype(np.int64), arrays["first_child"] < 0
            if plan.loss.name == "quantile":
                values = self._quantiles(arrays, tags, starts, ends)
            else:
                values = np.ldexp(arrays["value"][:, 0].clip(-step, step), descent_unit - hessian_unit)
            values = np.clip(values * plan.learning_rate, -_LARGEST_VALUE, _LARGEST_VALUE)
            impurity = np.ldexp(arrays["loss"] / arrays["rows"], 2 * descent_unit - hessian_unit)
        add_leaves(self.rows.raw[score], tags, starts[leaves], ends[leaves], values[leaves], team)
        routing = {name: arrays[name] for name in ("feature", "first_child", "threshold", "route", "subsets")}
        return Tree(
            prepared.recipe.criterion,
            1,
            0,
            **routing,
            value=values[:, None],
            rows=arrays["rows"].astype(np.uint32),
            stored_impurity=np.maximum(impurity, -1e280),
            gain_scale=gain_scale(arrays, ~leaves),
        )

    def _quantiles(
        self, arrays: dict[str, Any], tags: NDArray[np.uint32], starts: NDArray[np.int64], ends: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        """This loss has no curvature, so a leaf takes the quantile of its residuals. Others take a mean of those."""
        dataset, first_child, rows = self.rows.dataset, arrays["first_child"], arrays["rows"]
        residuals, values = (dataset.y[:, 0] - self.rows.raw[0])[tags], np.empty(len(starts))
        for node in reversed(range(len(starts))):
            own, children = slice(starts[node], ends[node]), slice(first_child[node], first_child[node] + 2)
            if first_child[node] >= 0:
                values[node] = (values[children] * (rows[children] / rows[node])).sum()
            else:
                weights = None if dataset.weights is None else dataset.weights[tags[own]]
                values[node] = weighted_quantile(residuals[own], weights, self.plan.loss.quantile)
        if self.limits.directions is not None:
            _monotonic(arrays, values, self.limits.directions)
        return values
