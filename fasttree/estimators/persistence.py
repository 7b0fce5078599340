"""Saving, loading and pickling estimators."""

import inspect
import os
import re
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np

import fasttree
from fasttree.data.alerts import warn
from fasttree.estimators.parameters import ParameterError
from fasttree.kernels.base.constants import BLEND
from fasttree.model import container
from fasttree.model.atomic import write_atomically
from fasttree.model.container import ModelFileError, NotPlainError, require
from fasttree.model.model import Model
from fasttree.model.state import array_entry, entry, model_state, read_model

if TYPE_CHECKING:
    from fasttree.estimators.base import Estimator

# The only classes that a file can name.
_ESTIMATORS = (
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "ID3Classifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
)
_FITTED = "_fitted_state"
_FACT_NAME = re.compile(r"[a-z][a-z0-9_]*")


def _fitted_state(estimator: "Estimator") -> dict[str, Any]:
    model = estimator._fitted()  # first, since it brings the facts of an edited forest up to date
    return {"model": model_state(model), "facts": estimator._facts}


def _check_forest_facts(facts: dict[str, Any], model: Model) -> None:
    """A kernel draws `estimators_samples_` from these."""
    seeds = array_entry(facts, "seeds", "iu", [len(model.trees)])
    require(seeds.min() >= 0 and seeds.max() < 2**32, "a seed is out of range")
    if entry(facts, "bagging", dict | None) is None:  # a forest from a cluster has none
        return
    bagging = entry(facts, "bagging", dict)
    require(bagging.keys() <= {"n_rows", "n_draws", "weights", "kept"}, "'bagging' has an unknown entry")
    n_rows, n_draws = entry(bagging, "n_rows", int), entry(bagging, "n_draws", int | None)
    require(0 < n_rows < 2**31 and (n_draws is None or 0 < n_draws < 2**31), "the size of the samples is wrong")
    if entry(bagging, "weights", np.ndarray | None) is not None:
        weights = array_entry(bagging, "weights", "f", [n_rows])
        require(weights.dtype == np.float64 and np.all((weights > 0) & (weights <= 1e290)), "a row's weight is wrong")
    if entry(bagging, "kept", np.ndarray | None) is not None:
        array_entry(bagging, "kept", "iu", [n_rows])


def _check_tree_facts(facts: dict[str, Any]) -> None:
    """`plot_pruning` draws these."""
    if "cv_results_" in facts:
        leaves = array_entry(facts["cv_results_"], "leaves", "iu", [None])
        require(len(leaves) and leaves.min() > 0, "'leaves' is not a list of sizes")
        for name in ("alpha", "loss", "standard_error"):
            array_entry(facts["cv_results_"], name, "f", [len(leaves)])


def _read_fitted(estimator: "Estimator", state: Any) -> tuple[Model, dict[str, Any]]:
    model, facts = read_model(entry(state, "model", dict)), entry(state, "facts", dict)
    divides = estimator._learner != "cart"
    suits = all(tree.n_nodes == 1 or bool(tree.route[0] & BLEND) == divides for tree in model.trees)
    require(suits and bool(model.classes) == estimator._classifies, "the trees do not suit the estimator")
    require(not divides or len(model.classes) == 1, "the outputs do not suit the estimator")
    require(all(isinstance(name, str) and _FACT_NAME.fullmatch(name) for name in facts), "an attribute is misnamed")
    if hasattr(estimator, "_tree_class"):
        _check_forest_facts(facts, model)
    else:
        require(len(model.trees) == 1, "a single tree's file holds several")
        _check_tree_facts(facts)
    return model, facts


def _public_class(kind: type) -> type:
    for base in kind.__mro__:
        if base.__name__ in _ESTIMATORS and base is getattr(fasttree, base.__name__):
            if not kind.__module__.startswith("fasttree."):
                warn(f"A model file holds no code, so this {kind.__name__} will load as a {base.__name__}.")
            return base
    raise TypeError(f"{kind.__name__} does not derive from one of fasttree's estimators. Use pickle.")


def _plain(named: dict[str, Any], consequence: str) -> dict[str, Any]:
    kept = {}
    for name, value in named.items():
        try:
            container.encode(value, bytearray())
            kept[name] = value
        except NotPlainError as error:
            warn(f"{name} holds {error}, which is not plain data, so {consequence}. Predictions are not affected.")
    return kept


class Persistent:
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a file that `fasttree.load` reads. A failure leaves any old file.

        A parameter that is not plain data, such as a splitter, is written as its default, with a warning.
        """
        estimator = cast("Estimator", self)
        state = _fitted_state(estimator)
        kind = _public_class(type(self))
        defaults = {name: parameter.default for name, parameter in inspect.signature(kind).parameters.items()}
        given = {name: getattr(self, name, default) for name, default in defaults.items()}
        parameters = defaults | _plain(given, "the file has its default")
        kind(**parameters)._check_parameters()  # or the file could not be loaded
        contents = {
            "estimator": kind.__name__,
            "written_by": fasttree.__version__,
            "parameters": parameters,
            "model": state["model"],
            "facts": _plain(state["facts"], "the file lacks it"),
        }
        write_atomically(path, container.pack(contents))

    def __getstate__(self) -> dict[str, Any]:
        estimator = cast("Estimator", self)
        if not estimator.__sklearn_is_fitted__():
            return dict(vars(self))
        fitted = {"version": container.VERSION, **_fitted_state(estimator)}
        derived = estimator._derived(estimator._model, estimator._facts)
        return {name: value for name, value in vars(self).items() if name not in derived} | {_FITTED: fitted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        estimator = cast("Estimator", self)
        attributes = {name: value for name, value in state.items() if name != _FITTED}
        vars(self).update(_added_parameters(type(self), attributes), **attributes)
        if _FITTED in state:
            try:
                container.check_version(entry(state[_FITTED], "version", int))
                estimator._adopt(*_read_fitted(estimator, state[_FITTED]))
            except ModelFileError as error:
                raise ModelFileError(f"The pickled {type(self).__name__} {error}.") from None
            vars(self).update(attributes)  # a subclass's own fitted attributes, which `_adopt` drops


def _added_parameters(kind: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    """The defaults of parameters that did not exist when a pickle was made."""
    absent = [name for name in kind._get_param_names() if name not in attributes and not hasattr(kind, name)]
    declared = inspect.signature(kind.__init__).parameters if absent else {}
    return {name: declared[name].default for name in absent if declared[name].default is not inspect.Parameter.empty}


def read_estimator(file: BinaryIO) -> "Estimator":
    contents = container.unpack(file)
    name = entry(contents, "estimator", str)
    if name not in _ESTIMATORS:
        raise ModelFileError(f"holds a {name[:60]!r}, which this fasttree does not have. Upgrade fasttree")
    estimator: Estimator = getattr(fasttree, name)()
    for parameter, value in entry(contents, "parameters", dict).items():
        if parameter in estimator._get_param_names():
            setattr(estimator, parameter, value)
        else:
            warn(f"The model file sets {parameter!r}, which {name} lacks in this release. It is left out.")
    try:
        estimator._check_parameters()
    except ParameterError as error:
        raise ModelFileError(f"is damaged, or from a later release. {str(error).removesuffix('.')}") from None
    return estimator._adopt(*_read_fitted(estimator, contents))


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` wrote. The file runs no code, and is checked in full before it is used."""
    with open(os.fspath(path), "rb") as file:
        try:
            return read_estimator(file)
        except ModelFileError as error:
            raise ModelFileError(f"{os.fspath(path)!r} {error}.") from None
