"""Trees, forests and boosting that train and predict on a Dask cluster. Only the six classes are public.

They are imported when first used, so that a worker that runs this package's tasks never loads scikit-learn.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if find_spec("dask") is None or find_spec("distributed") is None:
    raise ImportError('Training on a cluster needs Dask. In a clone of fasttree, run: pip install ".[dask]"')

__all__ = [
    "DaskDecisionTreeClassifier",
    "DaskDecisionTreeRegressor",
    "DaskHistGradientBoostingClassifier",
    "DaskHistGradientBoostingRegressor",
    "DaskRandomForestClassifier",
    "DaskRandomForestRegressor",
]

if TYPE_CHECKING:
    from fasttree.dask.boosting.estimators import DaskHistGradientBoostingClassifier, DaskHistGradientBoostingRegressor
    from fasttree.dask.estimators import (
        DaskDecisionTreeClassifier,
        DaskDecisionTreeRegressor,
        DaskRandomForestClassifier,
        DaskRandomForestRegressor,
    )


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fasttree.dask' has no attribute {name!r}")
    if "Boosting" in name:
        return getattr(import_module("fasttree.dask.boosting.estimators"), name)
    return getattr(import_module("fasttree.dask.estimators"), name)


def __dir__() -> list[str]:
    return __all__
