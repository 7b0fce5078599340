"""Changing a fitted model by hand. Each method gives a new estimator, and leaves the old one as it was."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fasttree.data.alerts import did_you_mean, warn
from fasttree.data.encoding import follow_schema
from fasttree.data.schema import Column, Schema
from fasttree.estimators import parameters
from fasttree.estimators.base import Estimator
from fasttree.learn.dataset import Dataset
from fasttree.learn.kernel_target import make_target
from fasttree.learn.training_rows import training_summary
from fasttree.learn.tree import c45
from fasttree.learn.tree.editing import NodeSearch
from fasttree.learn.tree.learner import ROUNDING_TIE
from fasttree.learn.tree.recount import recounted
from fasttree.model.file.withheld import with_levels_from
from fasttree.model.model import Model
from fasttree.model.short_thresholds import with_short_thresholds
from fasttree.model.threads import team_for
from fasttree.reference import documented
from fasttree.reference.estimators import FITTING

_OF_THE_FIT = ("ccp_alpha_", "cv_results_", "oob_score_", "oob_prediction_", "oob_decision_function_")


def _position(schema: Schema, column: Any) -> int:
    if parameters.is_integer(column) and schema.labels and str(column) in schema.labels:
        return schema.labels.index(str(column))
    if parameters.is_integer(column) and 0 <= column < len(schema.columns):
        return int(column)
    if isinstance(column, str) and column in schema.names:
        return schema.names.index(column)
    hint = did_you_mean(column, schema.names) or f" It has {schema.names[:20]}."
    raise ValueError(f"The model has no column {column!r}.{hint}")


def _encoded(column: Column, cells: list[Any]) -> list[float]:
    """Some values of a column as the kernels see them."""
    schema = Schema((column,), True, np.zeros(1, dtype=bool), np.zeros(1, dtype=bool))
    numbers = follow_schema(schema, {column.name: cells}).column(0).tolist()
    for cell, number in zip(cells, numbers, strict=True):
        if column.has_levels and math.isnan(number):
            hint = did_you_mean(cell, column.levels) or f" It has {list(column.levels[:20])}."
            raise ValueError(f"Column {column.name!r} has no level {cell!r}.{hint}")
        if not math.isfinite(number):
            raise ValueError(f"The threshold for column {column.name!r} must be finite, not {cell!r}.")
    return numbers


def _threshold(column: Column, threshold: Any) -> float:
    if column.kind == "category":
        raise ValueError(f"Column {column.name!r} has levels without an order, so it takes levels=, not a threshold.")
    if np.ndim(threshold) or (isinstance(threshold, str) and column.kind in ("number", "boolean")):
        raise TypeError(f"The threshold must be one value of column {column.name!r}, not {threshold!r}.")
    (number,) = _encoded(column, [threshold])
    return number + 0.5 if column.kind == "ordered" else number  # midway to the next level


def _levels(column: Column, levels: Any) -> list[int]:
    if column.kind == "boolean":
        raise ValueError(f"Column {column.name!r} has two values, and so one split. Leave levels out.")
    if column.kind != "category":
        raise ValueError(f"Column {column.name!r} is cut along its order, so it takes threshold=, not levels.")
    listed = list(levels) if isinstance(levels, Iterable) and not isinstance(levels, str | bytes) else [levels]
    return sorted(set(map(int, _encoded(column, listed))))


class Refittable(Estimator):
    """A tree or a forest, whose splits can be kept while its nodes are counted on other rows."""

    def _with_all_levels(self, X: Any) -> Model:
        """The model, with the levels of X in the columns whose own were withheld when it was saved."""
        return with_levels_from(self._fitted(), X, self.ordered_features)

    def _rows_like_training(self, model: Model, X: Any, y: Any, sample_weight: Any) -> Dataset:
        self.check_parameters()
        if any(tree.is_boosted for tree in model.trees):
            raise ValueError(
                "This is one tree of a boosted model. It was grown on the gradients of its stage, not on y, so it "
                "cannot be refitted or searched again. Fit a DecisionTreeRegressor instead."
            )
        dataset = self._dataset(X, y, sample_weight, like=model)
        make_target(dataset, model.trees[0].criterion)  # refuses what the criterion cannot take
        if self.kind.algorithm == "c45":
            dataset = c45.with_weights_as_counts(dataset, max(2 * self._setting("min_samples_leaf"), 2))
        return dataset

    def _refuse_constraints(self, method: str) -> None:
        if self._setting("monotonic_cst") is not None:
            raise ValueError(f"{method} cannot keep monotonic_cst. To give it up, set that parameter to None first.")

    def _edited(self, model: Model, **new_attributes: Any) -> Self:
        """Return a copy with this model, and without the ranges and attributes that were true only of the first fit."""
        attributes = {name: value for name, value in self._kept().attributes.items() if name not in _OF_THE_FIT}
        attributes |= new_attributes
        if "bagging" in attributes:
            attributes["bagging"] = None
        edited = object.__new__(type(self))
        edited.__dict__ = vars(self).copy()
        return edited._adopt(replace(model, intervals=None), attributes)

    @documented(FITTING)
    def refit(self, X: Any, y: Any, *, sample_weight: Any = None) -> Self:
        """A new estimator with the same splits, and counts and predictions from these rows.

        X and y have the model's columns, and no new class. A leaf that no row reaches predicts as its nearest
        ancestor with rows. Every tree of a forest counts every row.

        Returns
        -------
        estimator

        Examples
        --------
        >>> from fasttree import DecisionTreeRegressor
        >>> tree = DecisionTreeRegressor().fit([[1], [9]], [10, 90])
        >>> tree.refit([[2], [3], [8]], [20, 30, 80]).predict([[1], [9]]).tolist()
        [25.0, 80.0]
        """
        model = self._with_all_levels(X)
        self._refuse_constraints("refit")
        dataset = self._rows_like_training(model, X, y, sample_weight)
        return self._with_recounted(recounted(model, dataset, self.n_jobs), dataset)

    def _with_recounted(self, model: Model, dataset: Dataset) -> Self:
        n_empty = sum(np.count_nonzero(tree.rows[tree.is_leaf] == 0) for tree in model.trees)
        if n_empty and not model.blends:
            warn(f"No row of X reaches {n_empty:,} of the leaves. Each predicts as its nearest ancestor with rows.")
        if model.is_one_tree and model.classes and model.trees[0].value.dtype.kind == "f":
            model = replace(model, class_tie=model.class_tie or ROUNDING_TIE)
        return self._edited(with_short_thresholds(model, dataset.source), **training_summary(model, dataset))


class Steerable(Refittable):
    """A single tree, whose splits can be changed too."""

    def _check_node(self, node: Any) -> int:
        n_nodes = self._fitted().trees[0].n_nodes
        if not (parameters.is_integer(node) and 0 <= node < n_nodes):
            raise ValueError(f"The tree has no node {node!r}: export_nodes lists them, from 0 to {n_nodes - 1}.")
        return int(node)

    @contextmanager
    def _search_at(self, node: Any, X: Any, y: Any, sample_weight: Any) -> Iterator[NodeSearch]:
        """Open a search at a node. It tries every column's best split, even if `fit` drew columns or splits."""
        node, model = self._check_node(node), self._with_all_levels(X)
        dataset = self._rows_like_training(model, X, y, sample_weight)
        settings = self._tree_settings(replace(dataset, schema=model.schema.inputs), random_splits=False)
        directions = settings.directions
        if directions is not None:  # derived columns are not constrained
            directions = np.pad(directions, (0, len(model.schema.derived)))
        settings = replace(settings, criterion=model.trees[0].criterion, max_features=None, directions=directions)
        with team_for(self.n_jobs, dataset.n_rows * dataset.source.n_columns) as team:
            if model.blends:  # a row with a gap must be divided as these rows go
                model = recounted(model, dataset, team.size)
            yield NodeSearch(model, dataset, settings, team, node)

    @documented(FITTING)
    def collapse(self, node: int) -> Self:
        """A new estimator in which this node is a leaf. Later nodes get new numbers.

        Returns
        -------
        estimator

        Examples
        --------
        >>> from fasttree import DecisionTreeRegressor
        >>> tree = DecisionTreeRegressor().fit([[1], [2], [9]], [10, 20, 90])
        >>> tree.collapse(1).predict([[1], [9]]).tolist()
        [15.0, 90.0]
        """
        model = self._fitted()
        keep = np.arange(model.trees[0].n_nodes) != self._check_node(node)
        return self._edited(replace(model, trees=(model.trees[0].pruned(keep),)))

    @documented(FITTING)
    def resplit(
        self,
        node: int,
        X: Any,
        y: Any,
        *,
        column: str | int | None = None,
        threshold: Any = None,
        levels: Any = None,
        max_leaf_nodes: int | None = None,
        sample_weight: Any = None,
    ) -> Self:
        """A new estimator with this node split as told. What is not told is searched for.

        What is below the node is dropped, and later nodes get new numbers. The whole tree is counted again on X and y.

        Parameters
        ----------
        column : str or int
            A name or a position. By default the best one, or with `threshold` or `levels` the node's own.
        threshold : number, date or ordered level
            Values up to this one take the first branch.
        levels : list
            These take the first branch, and all others the second. Not in ID3 and C4.5.
        max_leaf_nodes : int
            Go on growing below the node, best splits first, until the whole tree has this many leaves.

        Returns
        -------
        estimator

        Examples
        --------
        >>> from fasttree import DecisionTreeClassifier, export_text
        >>> X, y = {"age": [20, 30, 40, 60]}, ["no", "no", "yes", "yes"]
        >>> tree = DecisionTreeClassifier().fit(X, y)
        >>> print(export_text(tree.resplit(0, X, y, column="age", threshold=50)))
        |--- age <= 50 (set by hand)
        |   |--- class: no (2 of 3)
        |--- age > 50 (set by hand)
        |   |--- class: yes (1 of 1)
        """
        model, node = self._with_all_levels(X), self._check_node(node)
        self._refuse_constraints("resplit")
        parameters.check_parameters("resplit", {"max_leaf_nodes": max_leaf_nodes}, self._rules)
        if threshold is not None and levels is not None:
            raise ValueError("Give a threshold or levels, not both.")
        if levels is not None and self.kind.algorithm != "cart":
            raise ValueError(f"{type(self).__name__} gives every level a branch of its own. Leave levels out.")
        position = None if column is None else _position(model.schema, column)
        if threshold is not None or levels is not None:
            position = int(model.trees[0].feature[node]) if position is None else position
            if position < 0:
                raise ValueError(f"Node {node} is a leaf, so say which column the threshold or levels are of.")
            threshold = None if threshold is None else _threshold(model.schema.columns[position], threshold)
            levels = None if levels is None else _levels(model.schema.columns[position], levels)
        with self._search_at(node, X, y, sample_weight) as search:
            return self._with_recounted(search.resplit(position, threshold, levels, max_leaf_nodes), search.dataset)
