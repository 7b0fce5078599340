"""Differences and ratios of columns that boosting can use, found by letting a quick booster choose among many."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from fasttree.data.derived import pair_operations, with_derivations
from fasttree.data.schema import Derivation, Schema
from fasttree.kernels.base.team import Team
from fasttree.learn.boosting.loop import boost
from fasttree.learn.boosting.problem import BoostingProblem
from fasttree.learn.boosting.settings import BoostingSettings
from fasttree.learn.boosting.stages import RowSplit
from fasttree.learn.dataset import Dataset

_MOST_SOURCES = 12  # the columns that matter most, all of whose pairs are offered
_MOST_KEPT = 12
_FEWEST_VALUES = 5  # the difference of two flags or grades tells a tree nothing new


def _gains(
    sample: Dataset, schema: Schema, settings: BoostingSettings, column_share: float, n_stages: int, team: Team
) -> NDArray[np.float64]:
    """Return what each column gains in a quick booster."""
    quick = replace(
        settings,
        learning_rate=0.3,
        max_leaves=12,
        min_leaf_rows=10,
        max_bins=63,
        row_share=0.7,
        column_share=column_share,
    )
    _, stages = BoostingProblem.of(sample, schema, quick, team).begin(quick, RowSplit(), 0, team)
    boost(stages, n_stages, [], None)
    return np.sum([tree.impurity_falls(len(schema.columns)) for tree in stages.trees(0, n_stages)], axis=0)


def useful_pairs(sample: Dataset, free: list[int], settings: BoostingSettings, team: Team) -> list[Derivation]:
    """Return the derivations from pairs of the `free` columns that gain most, on a sample of training rows."""
    schema = sample.schema
    measures = [c for c in free if schema.columns[c].kind in ("number", "date", "datetime")]
    if len(measures) < 2:
        return []
    gains = _gains(sample, schema, settings, 0.6, 15, team)
    sources: dict[int, bool] = {}  # whether each is never negative, without which a ratio means little
    for c in sorted(measures, key=lambda c: -gains[c]):
        values = sample.source.column(c)
        if len(sources) < _MOST_SOURCES and len(np.unique(values)) >= _FEWEST_VALUES:
            sources[c] = not (values < 0).any()
    offered = [
        Derivation(operation, (first, second))
        for first, second in combinations(sources, 2)
        for operation in pair_operations(schema.columns[first], schema.columns[second])
        if operation == "difference" or (operation == "ratio" and sources[first] and sources[second])
    ]
    if not offered:
        return []
    wider = with_derivations(schema, offered)
    gains = _gains(sample, wider, settings, 0.25, 30, team)[schema.n_inputs :]
    return [wider.derived[place] for place in np.argsort(-gains, kind="stable")[:_MOST_KEPT] if gains[place] > 0]
