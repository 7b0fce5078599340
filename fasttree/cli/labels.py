"""What classes, columns, levels and models are called: in flags for costs and labels, and in messages."""

import math
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fasttree.cli.flags import UsageError
from fasttree.data.alerts import first_few
from fasttree.data.schema import Level
from fasttree.export.text.wording import classes_with_target
from fasttree.model.display import Display
from fasttree.model.fitted import FittedModel
from fasttree.model.model import Model

WORDING_FLAGS = ("style", "column_label", "level_label", "class_label", "language")


def _cuts(text: str, mark: str) -> Iterator[tuple[str, str]]:
    """Yield every way to cut the text at a mark, since names may hold the mark too."""
    return ((text[:at], text[at + 1 :]) for at, sign in enumerate(text) if sign == mark)


def named(text: str, known: Sequence[Level]) -> Level | None:
    """Return the one of `known` that a user's text stands for, exactly or but for letter case and spaces."""
    loosely = [item for item in known if str(item).strip().casefold() == text.strip().casefold()]
    exactly = [item for item in loosely if str(item) == text]
    if exactly:
        return exactly[0]
    return loosely[0] if len(loosely) == 1 else None


def not_among(flag: str, text: str, form: str, noun: str, known: Sequence[Level]) -> ValueError:
    return ValueError(f"{flag} {text}: expected {form}. The {noun} are: {first_few(known, 20) or 'none'}.")


def parse_costs(given: Sequence[str], classes: Sequence[Level]) -> dict[tuple[Level, Level], float]:
    costs = {}
    for text in given:
        pair, _, figure = text.rpartition("=")
        try:
            cost = float(figure)
        except ValueError:
            cost = math.nan
        if ":" not in pair or not math.isfinite(cost):
            raise UsageError(f"--cost {text}: expected ACTUAL:PREDICTED=COST, such as bad:good=5.")
        for left, right in _cuts(pair, ":"):
            actual, predicted = named(left, classes), named(right, classes)
            if actual is not None and predicted is not None:
                costs[actual, predicted] = cost
                break
        else:
            raise not_among("--cost", text, "two classes, as ACTUAL:PREDICTED=COST", "classes", classes)
    return costs


def _labels(flag: str, given: Sequence[str], noun: str, known: Sequence[Level]) -> dict[Level, str]:
    labels = {}
    for text in given:
        found = [(item, label) for name, label in _cuts(text, "=") if (item := named(name, known)) is not None]
        if not found:
            raise not_among(flag, text, f"one of the model's {noun}, then = and its label", noun, known)
        labels[found[-1][0]] = found[-1][1]
    return labels


def _level_labels(given: Sequence[str], model: Model) -> dict[Level, dict[Level, str]]:
    levels = {c.name: (False, True) if c.kind == "boolean" else c.levels for c in model.schema.inputs.columns}
    withheld = [model.schema.names[c] for c in model.withheld]  # no split reads them, so no level is ever shown
    names = [name for name in levels if levels[name] or name in withheld]
    labels: dict[Level, dict[Level, str]] = {}
    for text in given:
        found = [(column, rest) for name, rest in _cuts(text, ":") if (column := named(name, names)) is not None]
        if not found:
            raise not_among("--level-label", text, "COL:LEVEL=TEXT", "categorical columns", names)
        column, rest = found[-1]
        if column not in withheld:
            labels.setdefault(column, {}).update(_labels("--level-label", [rest], "levels", levels[str(column)]))
    return labels


def class_named(flag: str, text: str | None, classes: Sequence[Level]) -> Level | None:
    if text is None:
        return None
    found = named(text, classes)
    if found is None:
        raise not_among(flag, text, "a class", "classes", classes)
    return found


def with_labels(fitted: FittedModel, arguments: Namespace) -> FittedModel:
    """Return a copy with the flags' display labels added to those that the model has."""
    model = fitted.model
    old, levels = model.display, _level_labels(arguments.level_label, model)
    display = Display(
        {**old.columns, **_labels("--column-label", arguments.column_label, "columns", model.schema.inputs.names)},
        {**old.levels, **{name: {**old.levels.get(name, {}), **new} for name, new in levels.items()}},
        {**old.classes, **_labels("--class-label", arguments.class_label, "classes", model.class_levels())},
    )
    return fitted if display == old else replace(fitted, model=replace(model, display=display))


def wording(arguments: Namespace, model: Model, target: str | None, default_style: str) -> dict[str, Any]:
    """Return the arguments on wording that the exports share."""
    style = arguments.style or default_style
    class_names = classes_with_target(model, target) if style == "plain" else None
    return {"style": style, "class_names": class_names or None, "language": arguments.language or "en"}


def many_trees(fitted: FittedModel) -> str:
    """Return what an ensemble is, to follow "This model is"."""
    return "boosted" if fitted.kind.family == "boosting" else "a forest"
