"""What exported code needs to know of how a model decides."""

import numpy as np

from fasttree.model.model import COST_TIE, Model


def cost_tolerance(model: Model) -> float:
    """Expected costs this near the least are tied with it, as in `Model.decide`."""
    return 0.0 if model.costs is None else float(COST_TIE * np.abs(model.costs).max())


def tested_columns(model: Model) -> list[int]:
    return np.unique(np.concatenate([tree.feature[~tree.is_leaf] for tree in model.trees])).tolist()
