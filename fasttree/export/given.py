"""Checks of what the export functions are given."""

from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from fasttree.estimators.parameters import is_integer
from fasttree.model.model import Model

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def fitted_model(estimator: Any) -> Model:
    if hasattr(type(estimator), "_fitted"):  # an estimator or a SavedModel; naming the first would import scikit-learn
        return estimator._fitted()
    kind, hint = type(estimator), ""
    if hasattr(estimator, "best_estimator_"):
        hint = " Pass its best_estimator_."
    elif hasattr(estimator, "steps"):
        hint = " Pass its last step, pipeline[-1]."
    raise TypeError(f"Expected a fitted fasttree estimator, not a {kind.__module__}.{kind.__name__}.{hint}")


def fitted_tree(estimator: Any) -> Model:
    model = fitted_model(estimator)
    if hasattr(estimator, "_tree_class") or not model.is_one_tree:
        raise TypeError(
            f"This reads one tree, and the {type(estimator).__name__} has {len(model.trees)}. Pass one of them, such "
            "as model.estimators_[0]; plot_importances and shap_values describe the whole model."
        )
    return model


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: Any, least: int = 0, *, optional: bool = True) -> None:
    if not (is_integer(value) and value >= least) and not (optional and value is None):
        raise ValueError(f"{name} must be {'None or ' * optional}an integer of at least {least}, not {value!r}.")


def refuses_unknowns(estimator: Any, on_unknown: str | None, choices: Sequence[str]) -> bool:
    """Whether exported code must not route unknown values. None leaves that to the estimator."""
    if on_unknown is None:
        return estimator.on_unknown != "route"
    check_choice("on_unknown", on_unknown, choices)
    return on_unknown != "route"


def optional_package(name: str, extra: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise ImportError(
            f'This needs {name.partition(".")[0]}. Run `pip install ".[{extra}]"` in a clone of fasttree.'
        ) from error


def takes_decision_tree(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let `model` also be passed as `decision_tree=`, which is scikit-learn's name for it."""

    @wraps(function)
    def call(*positional: Arguments.args, **named: Arguments.kwargs) -> Result:
        if "decision_tree" in named and "model" not in named:
            named["model"] = named.pop("decision_tree")
        return function(*positional, **named)

    return call
