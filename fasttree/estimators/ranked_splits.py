"""Every column's best split at one node of a tree."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fasttree.data.derived import with_derived_columns
from fasttree.export.conditions import branch_conditions, walk
from fasttree.export.text.wording import MAX_LEVELS, Wording
from fasttree.kernels.base.constants import MULTIWAY
from fasttree.kernels.tree import topology
from fasttree.learn.tree.editing import ColumnSplit, NodeSearch
from fasttree.model.fitted import as_fitted_tree
from fasttree.model.model import Model
from fasttree.model.row_ends import RowEnds
from fasttree.model.short_thresholds import shortest_among
from fasttree.reference import documented
from fasttree.reference.functions import ROWS, WORDING

_SCHEMA = pa.schema(
    {
        "column": pa.string(),
        "condition": pa.string(),
        "gain": pa.float64(),
        "gain_ratio": pa.float64(),
        "threshold": pa.float64(),
        "branches": pa.list_(pa.string()),
        "branch_rows": pa.list_(pa.float64()),
    }
)


def _with_short_rivals(search: NodeSearch, rivals: list[ColumnSplit]) -> Model:
    """Return the model with a short form of each rival's threshold, under which no row of the node changes side."""
    model, source = search.model, with_derived_columns(search.model.schema, search.dataset.source)
    rows, _ = RowEnds.of(model, source, 1).under(model.trees[0], search.node)
    short = {}
    for rival in rivals:
        if rival.stump is not None and model.schema.columns[rival.column].kind == "number":
            threshold = float(rival.stump.threshold[0])
            short[rival.column, threshold] = shortest_among(threshold, source.take(rows).column(rival.column))
    return replace(model, short_thresholds=short | dict(model.short_thresholds))


@documented(ROWS, WORDING)
def rank_splits(
    model: Any, X: Any, y: Any, *, node: int = 0, sample_weight: Any = None, language: str = "en"
) -> pa.Table:
    """Each column's best split at one node, by the model's own criterion and its limits on a branch.

    Parameters
    ----------
    node : int
        As `export_nodes` and `apply` number it. It may be a leaf.

    Returns
    -------
    pyarrow.Table
        A row for each `column`, with the `condition` of its first branch (or of all, if there is one for each
        level), the `gain` in impurity, the `gain_ratio`, the `threshold`, and lists of all `branches` and their
        `branch_rows`. The split that growing would choose is first. A column that offers none has no condition.

    Examples
    --------
    >>> from fasttree import DecisionTreeClassifier, rank_splits
    >>> X, y = {"age": [20, 30, 40, 60], "town": ["a", "b", "b", "b"]}, [0, 0, 1, 1]
    >>> ranked = rank_splits(DecisionTreeClassifier().fit(X, y), X, y)
    >>> ranked["condition"].to_pylist(), ranked["gain"].to_numpy().round(3).tolist()
    (['age <= 35', 'town = a'], [0.5, 0.167])
    """
    tree = as_fitted_tree(model).model.trees[0]
    with model._search_at(node, X, y, sample_weight) as search:
        rivals = search.ranked_splits()
    schema, wording = search.model.schema, Wording(_with_short_rivals(search, rivals), language=language)
    ancestry = set(topology.paths(tree, np.array([node]))[1].tolist())
    *_, visit = walk(tree, among=ancestry)

    def row(rival: ColumnSplit) -> dict[str, Any]:
        column, stump = schema.columns[rival.column], rival.stump
        figures = {"column": column.name, "gain": rival.gain, "gain_ratio": rival.gain_ratio}
        if stump is None:
            return figures
        tests = branch_conditions(stump, 0, stump.shares().tolist())
        branches = [wording.condition(test.after(visit.path.get(rival.column))[0]) for test in tests]
        shown = branches if len(branches) <= MAX_LEVELS else [*branches[:MAX_LEVELS], "..."]
        return figures | {
            "condition": " | ".join(shown) if stump.route[0] & MULTIWAY else branches[0],
            "threshold": None if column.has_levels else stump.threshold[0],
            "branches": branches,
            "branch_rows": rival.branch_rows,
        }

    return pa.Table.from_pylist(list(map(row, rivals)), _SCHEMA)
