"""Trees and forests that train and predict on a Dask cluster. Only the four classes are public.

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
    "DaskRandomForestClassifier",
    "DaskRandomForestRegressor",
]

if TYPE_CHECKING:
    from fasttree.dask.estimators import (
        DaskDecisionTreeClassifier,
        DaskDecisionTreeRegressor,
        DaskRandomForestClassifier,
        DaskRandomForestRegressor,
    )


def __getattr__(name: str) -> Any:
    if "Boosting" in name:
        raise ImportError("Boosting does not run on Dask. Use a Dask forest, or fit boosting on one machine.")
    if name not in __all__:
        raise AttributeError(f"module 'fasttree.dask' has no attribute {name!r}")
    return getattr(import_module("fasttree.dask.estimators"), name)


def __dir__() -> list[str]:
    return __all__
