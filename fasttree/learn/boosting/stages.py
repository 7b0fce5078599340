"""The stages of a model that grows on rows in memory."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.constants import LEARNERS
from fasttree.kernels.base.team import Team
from fasttree.kernels.grow.gradients import add_leaves, row_starts, start_tree
from fasttree.kernels.grow.grower import Grower
from fasttree.kernels.split.problem import SplitProblem
from fasttree.learn.boosting.rows import ScoredRows
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.settings import TreeSettings, limits_for
from fasttree.learn.tree.grow import gain_scale, prepare
from fasttree.model.tree import Tree

_LEAST_HESSIAN = 1e-3
_RARE_HESSIAN = 0.02
_LARGEST_LOG_STEP = 10.0  # where the hessian is near 0 a full Newton step would diverge
_LARGEST_VALUE = 1e302  # so that MAX_TREES of them have a finite sum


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


class LocalStages:
    def __init__(
        self, rows: ScoredRows, held: ScoredRows | None, settings: BoostingSettings, n_earlier: int, seed: int
    ) -> None:
        self.rows, self.held, self.settings, self.seed, self.team = rows, held, settings, seed, rows.team
        dataset, loss, target = rows.dataset, settings.loss, rows.target
        n_drawn = math.ceil(settings.column_share * dataset.schema.n_inputs)
        recipe = TreeSettings(
            criterion="newton",
            max_depth=settings.max_depth,
            min_samples_leaf=settings.min_leaf_rows,
            max_features=None if n_drawn == dataset.schema.n_inputs else n_drawn,
            max_leaf_nodes=settings.max_leaves,
            directions=settings.directions,
            max_bins=settings.max_bins,
            guard_levels=settings.guard_levels,
        )
        self.prepared = prepare(replace(dataset, weights=None), recipe, self.team, one_tree=False)
        self.usual_hessian = target.usual_weight() * loss.hessian_unit(target)
        self.trees: list[Tree] = []
        self.n_earlier = n_earlier
        self.copies_left = dataset.source.n_columns * 2 // 3  # of the columns that split large nodes
        self.gradients = np.empty((*rows.raw.shape, 2), dtype=np.int32)
        limits, allowed = limits_for(recipe, dataset.n_rows, self.prepared.target, 0), settings.interactions
        self.limits = limits._replace(max_path_columns=allowed.max_columns, column_groups=allowed.groups)
        # Gradients pass through floats, so the units of y and of the weights are taken out first.
        exponents = [target.weight_exponent + round(degree * target.y_exponent) for degree in loss.degrees]
        self.exponents = np.clip(exponents, -1000, 1000)
        self.bits = min(30, 52 - dataset.n_rows.bit_length())  # so that every sum is a whole double

    def add_stage(self) -> None:
        factors, floats = tuple(np.ldexp(1.0, -self.exponents).tolist()), self.gradients.view(np.float32)
        sizes = self.rows.scores.find_gradients(self.settings.loss, None, floats, False, factors, self.team)
        shifts = np.minimum(self.bits - np.frexp(np.array(sizes)[:, :2])[1], 120).tolist()
        n_scores = len(shifts)
        if n_scores > 1 and 2 * n_scores >= self.team.size > 1:
            stage = self.team.map(lambda k, solo: self._grow_tree(k, shifts[k], solo), n_scores)
        else:
            stage = [self._grow_tree(k, shifts[k], self.team) for k in range(n_scores)]
        self.trees += stage
        if self.held is not None:
            self.held.add(stage)
        for tree in stage:
            for column in tree.feature[(tree.feature >= 0) & (tree.rows > tree.rows[0] // 8)].tolist():
                if self.copies_left > 0 and self.prepared.table.copy_codes(column):
                    self.copies_left -= 1

    def _grow_tree(self, score: int, shifts: list[int], team: Team) -> Tree:
        prepared, settings, dataset = self.prepared, self.settings, self.rows.dataset
        # With one score, nothing else needs the table's own tags.
        tags = prepared.target.tag_of_row if len(self.gradients) == 1 else np.empty(dataset.n_rows, dtype=np.uint32)
        start_tree(self.gradients[score], 2.0 ** shifts[0], 2.0 ** shifts[1], tags, team)
        descent_unit, hessian_unit = (self.exponents - shifts).tolist()  # as powers of two
        floor, step = 0.0, np.inf
        with np.errstate(over="ignore"):
            if settings.loss.link != "identity":
                mean_hessian = np.ldexp(self.gradients[score, :, 1].sum() / dataset.n_rows, hessian_unit)
                floor = max(self.usual_hessian - mean_hessian / _RARE_HESSIAN, _LEAST_HESSIAN * self.usual_hessian)
                step = np.ldexp(_LARGEST_LOG_STEP, hessian_unit - descent_unit)
            l2, floor = np.minimum(np.ldexp([settings.l2, floor], -hessian_unit), 1e200).tolist()
            target = replace(prepared.target, gradients=self.gradients[score], l2=l2, hessian_floor=floor)
            problem = SplitProblem(prepared.table, target, None, True, False, LEARNERS["cart"], self.limits)
            number = self.n_earlier + len(self.trees) + score
            arrays = Grower(problem, tags, team).grow(self.seed + (number << 32), step)
            starts = row_starts(arrays["first_child"], arrays["rows"])
            ends, leaves = starts + arrays["rows"].astype(np.int64), arrays["first_child"] < 0
            if settings.loss.reads_residuals:
                values = self._values_of_residuals(arrays, tags, starts, ends)
            else:
                values = np.ldexp(arrays["value"][:, 0].clip(-step, step), descent_unit - hessian_unit)
            values = np.clip(values * settings.learning_rate, -_LARGEST_VALUE, _LARGEST_VALUE)
            impurity = np.ldexp(arrays["loss"] / arrays["rows"], 2 * descent_unit - hessian_unit)
        add_leaves(self.rows.raw[score], tags, starts[leaves], ends[leaves], values[leaves], team)
        routing = {name: arrays[name] for name in ("feature", "first_child", "threshold", "route", "subsets")}
        return Tree(
            prepared.settings.criterion,
            1,
            0,
            **routing,
            value=values[:, None],
            rows=arrays["rows"].astype(np.uint32),
            stored_impurity=np.maximum(impurity, -1e280),
            gain_scale=gain_scale(arrays, ~leaves),
        )

    def _values_of_residuals(
        self, arrays: dict[str, Any], tags: NDArray[np.uint32], starts: NDArray[np.int64], ends: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        """A leaf takes the value that the loss finds for its residuals. Other nodes take a mean of those."""
        dataset, first_child, rows = self.rows.dataset, arrays["first_child"], arrays["rows"]
        residuals, values = (dataset.y[:, 0] - self.rows.raw[0])[tags], np.empty(len(starts))
        for node in reversed(range(len(starts))):
            own, children = slice(starts[node], ends[node]), slice(first_child[node], first_child[node] + 2)
            if first_child[node] >= 0:
                values[node] = (values[children] * (rows[children] / rows[node])).sum()
            else:
                weights = None if dataset.weights is None else dataset.weights[tags[own]]
                values[node] = self.settings.loss.leaf_value(residuals[own], weights)
        if self.limits.directions is not None:
            _monotonic(arrays, values, self.limits.directions)
        return values
