"""An estimator's fitted state as files and pickles hold it: how it is written, and checked when it comes back."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from fasttree import __version__
from fasttree.data.alerts import warn
from fasttree.kernels.base.constants import BLEND
from fasttree.model.file import container
from fasttree.model.file.atomic import write_atomically
from fasttree.model.file.container import ModelFileError, NotPlainError, require
from fasttree.model.file.state import array_entry, entry, model_state, read_model
from fasttree.model.fitted import FittedModel
from fasttree.model.kinds import KINDS, Kind
from fasttree.model.model import Model

_ATTRIBUTES_BY_ROW = ("oob_prediction_", "oob_decision_function_")
_PREDICTING_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")
_ATTRIBUTE_NAME = re.compile(r"[a-z][a-z0-9_]*")


def _check_forest_attributes(attributes: dict[str, Any], model: Model) -> None:
    """Check the seeds and the bagging, from which a kernel draws `estimators_samples_`."""
    seeds = array_entry(attributes, "seeds", "iu", [len(model.trees)])
    require(seeds.min() >= 0 and seeds.max() < 2**32, "a seed is out of range")
    if entry(attributes, "bagging", dict | None) is None:  # a forest from a cluster has none
        return
    bagging = entry(attributes, "bagging", dict)
    require(bagging.keys() <= {"n_rows", "n_draws", "weights", "kept"}, "'bagging' has an unknown entry")
    n_rows, n_draws = entry(bagging, "n_rows", int), entry(bagging, "n_draws", int | None)
    require(0 < n_rows < 2**31 and (n_draws is None or 0 < n_draws < 2**31), "the size of the samples is wrong")
    if entry(bagging, "weights", np.ndarray | None) is not None:
        weights = array_entry(bagging, "weights", "f", [n_rows])
        require(weights.dtype == np.float64 and np.all((weights > 0) & (weights <= 1e290)), "a row's weight is wrong")
    if entry(bagging, "kept", np.ndarray | None) is not None:
        array_entry(bagging, "kept", "iu", [n_rows])


def _check_tree_attributes(attributes: dict[str, Any]) -> None:
    """Check the results of cross-validation, which `plot_pruning` draws."""
    if "cv_results_" in attributes:
        leaves = array_entry(attributes["cv_results_"], "leaves", "iu", [None])
        require(len(leaves) and leaves.min() > 0, "'leaves' is not a list of sizes")
        for name in ("alpha", "loss", "standard_error"):
            array_entry(attributes["cv_results_"], name, "f", [len(leaves)])


def read_fitted(state: Any, kind: Kind) -> tuple[Model, dict[str, Any]]:
    """Return the model and the attributes of a file or a pickle, once they are known to suit the kind of estimator."""
    model, attributes = read_model(entry(state, "model", dict)), entry(state, "facts", dict)
    divides_rows = kind.algorithm != "cart"
    suits = (
        all(tree.n_nodes == 1 or bool(tree.route[0] & BLEND) == divides_rows for tree in model.trees)
        and model.combination.sums == (kind.family == "boosting")
        and bool(model.classes) == kind.classifies
    )
    require(suits, "the trees do not suit the estimator")
    require(not divides_rows or len(model.classes) == 1, "the outputs do not suit the estimator")
    require(
        all(isinstance(name, str) and _ATTRIBUTE_NAME.fullmatch(name) for name in attributes),
        "an attribute is misnamed",
    )
    if kind.family == "forest":
        _check_forest_attributes(attributes, model)
    elif kind.family == "boosting":
        require(0 <= entry(attributes, "seed", int) < 2**32, "a seed is out of range")
        for name in attributes.keys() & {"train_score_", "validation_score_"}:
            array_entry(attributes, name, "f", [None])
    else:
        require(len(model.trees) == 1, "a single tree's file holds several")
        _check_tree_attributes(attributes)
    return model, attributes


def _check_subclass(given: type, base: type) -> None:
    """Refuse a subclass that may predict otherwise than its base, since a file holds no code. Warn of any other."""
    for method in _PREDICTING_METHODS:
        owner = next((each for each in given.__mro__ if method in vars(each)), base)
        if hasattr(base, method) and not owner.__module__.startswith("fasttree."):
            raise TypeError(
                f"{given.__name__} has its own {method}, and a model file holds no code, so it would load as a "
                f"{base.__name__} that may predict otherwise. Use pickle."
            )
    warn(f"A model file holds no code, so this {given.__name__} will load as a {base.__name__}.")


def public_class(given: type) -> Any:
    """Return the class of fasttree's as which an estimator of this class is saved."""
    for base in given.__mro__:
        if base.__name__ in KINDS and base.__module__.startswith("fasttree.estimators."):
            if not given.__module__.startswith("fasttree."):
                _check_subclass(given, base)
            return base
    raise TypeError(f"{given.__name__} does not derive from one of fasttree's estimators. Use pickle.")


def plain(named: dict[str, Any], consequence: str) -> dict[str, Any]:
    """Return the entries that a file can hold, and warn of each other one."""
    kept = {}
    for name, value in named.items():
        try:
            container.encode(value, bytearray())
            kept[name] = value
        except NotPlainError as error:
            warn(f"{name} holds {error}, which is not plain data, so {consequence}. Predictions are not affected.")
    return kept


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a model file, and put its name in any ModelFileError that the block raises."""
    with open(os.fspath(path), "rb") as file:
        try:
            yield file
        except ModelFileError as error:
            raise ModelFileError(f"{os.fspath(path)!r} {error}.") from None


def read_file(file: BinaryIO) -> tuple[Kind, Any]:
    """Return the kind of estimator, and the contents, which are still to be checked."""
    contents = container.unpack(file)
    name = entry(contents, "estimator", str)
    if name not in KINDS:
        raise ModelFileError(f"holds a {name[:60]!r}, which this fasttree does not have. Upgrade fasttree")
    return KINDS[name], contents


def open_model(path: str | os.PathLike[str]) -> FittedModel:
    """Return a file's fitted model without scikit-learn, which takes seconds to import.

    Of the parameters, only `on_unknown` is checked: the rules for the others belong to the estimators.
    """
    with opened(path) as file:
        kind, contents = read_file(file)
        model, attributes = read_fitted(contents, kind)
        parameters = entry(contents, "parameters", dict)
        on_unknown = parameters.get("on_unknown", "route")
        require(isinstance(on_unknown, str) and on_unknown in ("route", "error"), "'on_unknown' is wrong")
    return FittedModel(model, kind, parameters, attributes, kind.name, on_unknown)


def _without_row_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the attributes that tell of single training rows: their weights and out-of-bag predictions."""
    kept = {name: value for name, value in attributes.items() if name not in _ATTRIBUTES_BY_ROW}
    bagging = kept.get("bagging") or {}
    if bagging.get("weights") is not None or bagging.get("kept") is not None:
        kept["bagging"] = None
    return kept


def write_file(
    path: str | os.PathLike[str], name: str, parameters: dict[str, Any], model: Model, attributes: Mapping[str, Any]
) -> None:
    contents = {
        "estimator": name,
        "written_by": __version__,
        "parameters": parameters,
        "model": model_state(model),
        "facts": plain(_without_row_attributes(attributes), "the file lacks it"),
    }
    write_atomically(path, container.pack(contents))


def pickled_state(model: Model, attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {"version": container.VERSION, "model": model_state(model), "facts": _without_row_attributes(attributes)}
