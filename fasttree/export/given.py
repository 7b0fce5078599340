"""Checks of what the export functions are given."""

from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from numbers import Integral
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from fasttree.model.fitted import FittedModel

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: Any, least: int = 0, *, optional: bool = True) -> None:
    if optional and value is None:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        alternative = "None or " if optional else ""
        raise ValueError(f"{name} must be {alternative}an integer of at least {least}, not {value!r}.")


def refuses_unknowns(fitted: FittedModel, on_unknown: str | None, choices: Sequence[str]) -> bool:
    """Whether exported code must not route unknown values. None leaves that to the estimator."""
    if on_unknown is None:
        return fitted.on_unknown != "route"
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
