"""What C4.5 does around growing: guards for its absolute tolerances, and the collapse."""

from dataclasses import replace

import numpy as np

from fasttree.data.alerts import warn
from fasttree.kernels.tree import topology
from fasttree.learn.dataset import Dataset
from fasttree.learn.grow import Prepared
from fasttree.model.tree import Tree

CLASS_TIE = 1e-6
_NARROWEST_GAP = 1e-5
_COLLAPSE_SLACK = 1e-3


def with_weights_as_counts(dataset: Dataset, least_total: float) -> Dataset:
    """C4.5 reads a weight as a number of rows. Weights too small for any split are scaled to a mean of 1."""
    if dataset.weights is None:
        return dataset
    mean = float(dataset.weights.mean())
    if mean * dataset.n_rows < least_total <= dataset.n_rows and mean < 0.5:
        return replace(dataset, weights=dataset.weights / mean)
    if mean < 0.1:
        warn(
            f"The weights average {mean:.3g}, and C4.5's rules count a weight of 1 as one row, so the tree will be "
            "smaller than the rows allow. Scale the weights to a mean of 1."
        )
    return dataset


def warn_of_tiny_units(prepared: Prepared) -> None:
    for position, column in enumerate(prepared.schema.columns):
        values = prepared.table.values(position)
        if values is None or len(values) < 2:
            continue
        cuts = np.flatnonzero(values[:-1] + _NARROWEST_GAP < values[1:])
        longest = np.diff(cuts, prepend=-1, append=len(values) - 1).max()
        if longest > max(1, len(values) / 4):
            warn(
                f"C4.5 does not cut between values that are {_NARROWEST_GAP:g} or less apart, as {longest:,} of the "
                f"{len(values):,} values of column {column.name!r} are. Rescale the column to larger units."
            )


def collapse(tree: Tree) -> Tree:
    """Make a leaf of every subtree that gets no more of the training rows right than a leaf would."""
    errors = tree.weights() - tree.value.max(axis=1)
    return tree.pruned(topology.subtree_sums(tree, errors) < errors - _COLLAPSE_SLACK)
