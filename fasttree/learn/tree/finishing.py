"""Splits that were found on bins or on a sample, put as CART puts them on all of a node's rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fasttree.data.schema import Column, Schema
from fasttree.kernels.base.constants import MISSING_LEFT, SAW_MISSING, SUBSET
from fasttree.kernels.base.team import Team
from fasttree.kernels.split.search import between
from fasttree.kernels.table.source import Source
from fasttree.learn.dataset import Dataset
from fasttree.learn.settings import TreeSettings
from fasttree.learn.tree.grow import prepare
from fasttree.model.tree import Tree

_ONE_NUMBER = Schema((Column("x", "number"),), True, np.zeros(1, dtype=bool), np.zeros(1, dtype=bool))


def _best_nearby(
    rows: Dataset,
    values: NDArray[np.float64],
    threshold: float,
    uppers: NDArray[np.float64],
    criterion: str,
    team: Team,
) -> float:
    """Return the best threshold within the two bins beside this one. Clipping leaves no cut outside them."""
    below = int(np.searchsorted(uppers, threshold, side="right"))
    low = uppers[below - 2] if below > 1 else -np.inf
    high = uppers[below] if below < len(uppers) - 1 else np.inf
    inside = values[(low < values) & (values <= high)]
    if len(inside) == 0 or inside.min() == inside.max():
        return threshold
    known = np.flatnonzero(~np.isnan(values))
    clipped = np.clip(values[known], inside.min(), inside.max())
    alone = replace(rows.take(known), source=Source([clipped]), schema=_ONE_NUMBER)
    prepared = prepare(alone, TreeSettings(criterion=criterion, max_depth=1), team, one_tree=True)
    stump = prepared.grow(prepared.all_rows(alone.weights), 0, team)
    return float(stump.threshold[0]) if stump.n_nodes > 1 else threshold


def finished(
    tree: Tree, dataset: Dataset, settings: TreeSettings, uppers: list[NDArray[np.float64] | None] | None, team: Team
) -> Tree:
    """Put each threshold midway between its neighbours, and send gaps to the larger side where a node has none.

    With the `uppers` of the bins, thresholds first move to the best place nearby. The statistics are left as they were.
    """
    thresholds, routes, subsets = tree.threshold.copy(), tree.route.copy(), [np.empty(0, dtype=np.int32)]
    reaching = {0: np.arange(dataset.n_rows)}
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        rows, column = reaching.pop(node), int(tree.feature[node])
        values = dataset.source.take(rows).column(column)
        is_gap, missing_left = np.isnan(values), bool(routes[node] & MISSING_LEFT)
        if routes[node] & SUBSET:
            left = np.isin(values, tree.listed_levels(node)) != missing_left
        else:
            if uppers is not None and (ends := uppers[column]) is not None and thresholds[node] < np.inf:
                own = dataset.take(rows)
                thresholds[node] = _best_nearby(own, values, thresholds[node], ends, settings.criterion, team)
            left = values <= thresholds[node]
            low, high = values.compress(left), values.compress(values > thresholds[node])
            if len(low) and not settings.max_bins:
                thresholds[node] = between(low.max(), high.min()) if len(high) else np.inf
            left |= is_gap & missing_left
        if not is_gap.any():
            missing_left = 2 * int(left.sum()) > len(rows)
        if routes[node] & SUBSET:
            # A subset lists the levels that do not go with the gaps, and its threshold says where the list starts.
            listed = np.flatnonzero(np.bincount(values.compress((left != missing_left) & ~is_gap).astype(np.intp)))
            thresholds[node] = sum(map(len, subsets))
            subsets.append(np.append(len(listed), listed).astype(np.int32))
        routes[node] &= SUBSET
        if missing_left:
            routes[node] |= MISSING_LEFT
        if is_gap.any():
            routes[node] |= SAW_MISSING
        first = int(tree.first_child[node])
        reaching[first], reaching[first + 1] = rows.compress(left), rows.compress(~left)
    return replace(tree, threshold=thresholds, route=routes, subsets=np.concatenate(subsets))
