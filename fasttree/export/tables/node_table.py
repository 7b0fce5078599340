"""Every node of a model as a row of a table."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fasttree.data.columns import as_level
from fasttree.data.pairing import check_row_labels
from fasttree.export.conditions import Condition, branch_conditions
from fasttree.export.text import printed_values
from fasttree.export.text.wording import Wording
from fasttree.kernels.base.constants import BLEND, MISSING_LEFT, SAW_MISSING, SUBSET
from fasttree.learn.dataset import targets_like
from fasttree.model.fitted import FittedModel, as_fitted
from fasttree.model.model import Model
from fasttree.model.row_ends import RowEnds
from fasttree.model.tree import BY_HAND, Tree, narrowed
from fasttree.reference import documented
from fasttree.reference.functions import ANY_MODEL, HELD_OUT, WORDING

_MOST_OTHERS = 100  # a branch for "every other level" lists up to so many; more would make the table quadratic
_BLANK = 0.123456789  # a threshold that stands for any other

Columns = dict[str, NDArray[Any]]


class _Branches:
    """Numbers the distinct branches of all trees, so that each is put into words once.

    Branches at a plain threshold share a number if only the threshold differs, and their words have a blank for it.
    """

    def __init__(self, model: Model, wording: Wording) -> None:
        self._columns, self._wording = model.schema.columns, wording
        self._is_number = np.array([column.kind == "number" for column in self._columns])
        self._firsts: dict[Any, int] = {}  # for a kind of split, the number of its first branch
        self._merged: list[Condition | None] = [None]  # with the tests above; 0 is for a root
        # By number: a branch's words before its blank and after it, and the levels that pass.
        self.before: list[str | None] = [None]
        self.after = [""]
        self.levels: list[tuple[str, ...] | None] = [None]
        self._level_texts = cache(lambda position: list(map(str, self._columns[position].levels)))
        self._levels = cache(self._passing_levels)

    def _passing_levels(self, merged: Condition) -> tuple[str, ...] | None:
        known = self._level_texts(merged.column)
        if self._columns[merged.column].kind == "ordered":
            return tuple(level for place, level in enumerate(known) if merged.low < place <= merged.high)
        if not known or (not merged.only and len(known) - len(merged.levels) > _MOST_OTHERS):
            return None
        return tuple(map(known.__getitem__, merged.passing_levels(len(known))))

    def _add(self, key: Any, tests: list[Condition], earlier: int, has_blank: bool = False) -> int:
        """Number the branches of a new kind of split, below the branch `earlier`. Return the first number."""
        self._firsts[key] = len(self.after)
        for test in tests:
            branch, merged = test.after(self._merged[earlier])
            text = self._wording.condition(branch)
            before, _, after = text.rpartition(printed_values.exact(_BLANK)) if has_blank else (text, "", "")
            self._merged.append(merged)
            self.before.append(before)
            self.after.append(after)
            self.levels.append(self._levels(merged))
        return self._firsts[key]

    def has_blank(self, tree: Tree) -> NDArray[np.bool_]:
        """Mark the splits at a plain threshold."""
        divides = tree.route & (BLEND | SAW_MISSING) == BLEND | SAW_MISSING
        return ~tree.is_leaf & self._is_number[tree.feature] & np.isfinite(tree.threshold) & ~divides

    def _first_with_blank(self, key: int) -> int:
        """Return the number of the first branch of a split whose key is 256 * column + route."""
        column, route = divmod(key, 256)
        test, left = Condition(column, saw_gaps=bool(route & SAW_MISSING)), bool(route & MISSING_LEFT)
        tests = [test._replace(high=_BLANK, gaps=left), test._replace(low=_BLANK, gaps=not left)]
        return self._firsts.get(key) or self._add(key, tests, 0, has_blank=True)

    def numbers(self, tree: Tree) -> NDArray[np.intp]:
        """Return for each node the number of the branch that leads to it."""
        has_blank, parents = self.has_blank(tree), tree.parents()
        firsts = np.zeros(tree.n_nodes, dtype=np.intp)
        keys, places = np.unique(
            tree.feature[has_blank].astype(np.int64) * 256 + tree.route[has_blank], return_inverse=True
        )
        firsts[has_blank] = np.array(list(map(self._first_with_blank, keys.tolist())), dtype=np.intp)[places]
        offsets = np.arange(tree.n_nodes) - tree.first_child[parents]
        others = np.flatnonzero(~tree.is_leaf & ~has_blank)
        if len(others):
            firsts[others] = self._firsts_in_context(tree, others, offsets)
        return np.where(parents >= 0, firsts[parents] + offsets, 0)

    def _firsts_in_context(self, tree: Tree, nodes: NDArray[np.intp], offsets: NDArray[np.intp]) -> list[int]:
        """Return the number of the first branch of each of these splits.

        Their words depend on the nearest split above that tests the same column, so that is found first.
        """
        parents, places = tree.parents(), np.full(tree.n_nodes, -1)
        places[nodes] = np.arange(len(nodes))
        nearest = tree.nearest((places[parents] >= 0) & (parents >= 0))
        above, climbing = nearest[nodes], np.arange(len(nodes))
        while len(climbing):
            tested = tree.feature[parents[above[climbing]]]
            climbing = climbing[(above[climbing] >= 0) & (tested != tree.feature[nodes[climbing]])]
            above[climbing] = nearest[parents[above[climbing]]]
        shares, subsets, firsts = tree.shares().tolist(), tree.subsets.tolist(), list[int]()
        splits = (nodes, tree.feature[nodes], tree.route[nodes], tree.threshold[nodes])
        contexts = (np.where(above >= 0, places[parents[above]], -1), offsets[above])
        for node, column, route, rule, place, offset in zip(*(a.tolist() for a in (*splits, *contexts)), strict=True):
            if route & SUBSET:
                rule = tuple(subsets[int(rule) : int(rule) + 1 + subsets[int(rule)]])
            elif route & BLEND and route & SAW_MISSING:
                rule = (rule, *(shares[child] for child in tree.children(node)))
            earlier = 0 if place < 0 else firsts[place] + offset
            key = (column, route, rule, earlier)
            firsts.append(self._firsts.get(key) or self._add(key, branch_conditions(tree, node, shares), earlier))
        return firsts


def _training_columns(t: int, tree: Tree, branches: _Branches) -> Columns:
    weights = tree.weights()
    columns = {
        "tree": np.full(tree.n_nodes, t),
        "node": np.arange(tree.n_nodes),
        "parent": tree.parents(),
        "depth": tree.depths(),
        "branch": branches.numbers(tree),
        "has_blank": branches.has_blank(tree),
        "gain": tree.gains(),
        "weight": np.where(tree.rows > 0, weights, 0),
        "impurity": tree.impurities(),
        "predictions": tree.predictions(),
        "counts": tree.class_counts()[:, : tree.n_outputs * tree.n_classes],
    }
    return columns | {name: getattr(tree, name) for name in ("feature", "threshold", "route", "rows")}


def _given_columns(fitted: FittedModel, X: Any, y: Any) -> Columns:
    check_row_labels(X, {"y": y})
    model, source, trees = fitted.model, fitted.encode(X), []
    truth = None if y is None else targets_like(model, y, source.n_rows)
    for t, tree in enumerate(model.trees):
        parts = RowEnds.of(model.member(t), source, fitted.n_jobs)
        columns = {"rows": parts.sums(tree), "counts": np.empty((tree.n_nodes, 0))}
        if truth is not None and model.classes:
            counts = [parts.class_sums(tree, labels, model.n_classes + 1)[:, :-1] for labels in truth.T]
            columns["counts"] = np.hstack(counts)
        elif truth is not None:
            with np.errstate(invalid="ignore"):
                columns["means"] = np.stack([parts.sums(tree, output) / columns["rows"] for output in truth.T], axis=1)
        trees.append(columns)
    return _end_to_end(trees)


def _end_to_end(trees: list[Columns]) -> Columns:
    return {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}


def _counts(counts: NDArray[Any]) -> NDArray[Any]:
    """Return counts as signed integers, unless rows were divided."""
    counts = narrowed(counts.astype(np.float64))
    return counts.astype(np.int64) if counts.dtype.kind == "u" else counts


def _conditions(model: Model, nodes: Columns, branches: _Branches) -> pa.Array:
    """Return the words of each node's branch, with its parent's threshold in any blank."""
    shown = nodes["threshold"].copy()
    for (column, threshold), short in model.short_thresholds.items():
        shown[(nodes["feature"] == column) & (nodes["threshold"] == threshold)] = short
    thresholds, places = np.unique(shown[nodes["has_blank"]], return_inverse=True)
    texts = pa.array([*map(printed_values.exact, thresholds.tolist()), ""], pa.large_string())
    fillings = np.full(len(nodes["node"]), len(thresholds))
    fillings[nodes["has_blank"]] = places
    parents = np.arange(len(fillings)) - nodes["node"] + np.maximum(nodes["parent"], 0)
    before, after = (pa.array(part, texts.type).take(nodes["branch"]) for part in (branches.before, branches.after))
    return pc.binary_join_element_wise(before, texts.take(fillings[parents]), after, texts[-1]).cast(pa.string())


def _by_output(model: Model, nodes: Columns) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    decides = model.classes and not model.combination.sums
    predictions = model.settle_ties(nodes["predictions"]) if decides else nodes["predictions"]
    for output in range(model.n_outputs):
        suffix = f"_{output}" if model.n_outputs > 1 else ""
        if decides:
            decisions = model.decide(model.probabilities(predictions, output))
            columns[f"prediction{suffix}"] = pa.array(model.classes[output]).take(decisions)
        elif model.classes and predictions.shape[1] > 1:  # vector leaves
            for label, added in zip(model.class_levels(), predictions.T, strict=True):
                columns[f"prediction_{label}"] = added
        else:
            columns[f"prediction{suffix}"] = predictions[:, output]
        if "means" in nodes:
            columns[f"mean{suffix}"] = pa.array(nodes["means"][:, output], from_pandas=True)
        if nodes["counts"].size:
            for place, label in enumerate(model.classes[output], start=output * model.n_classes):
                columns[f"count{suffix}_{as_level(label)}"] = _counts(nodes["counts"][:, place])
    return columns


@documented(WORDING, ANY_MODEL, HELD_OUT)
def export_nodes(model: Any, *, X: Any = None, y: Any = None, language: str = "en") -> pa.Table:
    """A table with a row for each node of a tree, a forest or a boosted model.

    With X, `rows` counts those, and `training_rows` is added. With y too, so do the counts by class.

    Returns
    -------
    pyarrow.Table
        `tree`, `node`, `parent`, `depth` and `is_leaf`; the `condition` and `levels` of the branch that leads to
        the node; the `column`, `threshold`, `gain` and `by_hand` of its own split; and its `rows`, `weight`,
        `impurity`, `prediction`, and `count_<class>` for each class. In boosting, `prediction` is what the node adds
        to its raw score; a tree for all classes has `prediction_<class>` for each.

    Examples
    --------
    >>> from fasttree import DecisionTreeClassifier, export_nodes
    >>> tree = DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> export_nodes(tree).select(["condition", "rows", "prediction", "count_yes"]).to_pylist()[2]
    {'condition': 'age > 45', 'rows': 1, 'prediction': 'yes', 'count_yes': 1}
    """
    fitted = as_fitted(model)
    model = fitted.model
    if X is None and y is not None:
        raise ValueError("y was given without X. Pass both, to count these rows in each node.")
    branches = _Branches(model, Wording(model, language=language))
    nodes = _end_to_end([_training_columns(t, tree, branches) for t, tree in enumerate(model.trees)])
    training = {}
    if X is not None:
        training["training_rows"] = _counts(nodes["rows"])
        nodes |= _given_columns(fitted, X, y)
    is_leaf, has_levels = nodes["feature"] < 0, np.array([column.has_levels for column in model.schema.columns])
    return pa.table(
        {
            "tree": nodes["tree"],
            "node": nodes["node"],
            "parent": pa.array(nodes["parent"], pa.int64(), mask=nodes["parent"] < 0),
            "depth": pa.array(nodes["depth"], pa.int64()),
            "is_leaf": is_leaf,
            "condition": _conditions(model, nodes, branches),
            "levels": pa.array(branches.levels, pa.list_(pa.string())).take(nodes["branch"]),
            "column": pa.array(model.schema.names).take(pa.array(nodes["feature"], mask=is_leaf)),
            "threshold": pa.array(nodes["threshold"], mask=is_leaf | has_levels[nodes["feature"]]),
            "gain": pa.array(nodes["gain"], mask=is_leaf),
            "by_hand": nodes["route"] & BY_HAND > 0,
            "rows": _counts(nodes["rows"]),
            **training,
            "weight": nodes["weight"],
            "impurity": nodes["impurity"],
            **_by_output(model, nodes),
        }
    )
