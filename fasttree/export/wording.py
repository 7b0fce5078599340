"""Conditions and labels in the user's own names, levels and dates."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fasttree.data.alerts import did_you_mean, warn
from fasttree.data.schema import TEMPORAL
from fasttree.export import values
from fasttree.export.arguments import check_choice, check_count
from fasttree.export.conditions import Condition
from fasttree.model.model import Model

Names = Iterable[Any] | Mapping[Any, Any] | None
LevelNames = Mapping[str, Mapping[Any, Any]] | None

MAX_LEVELS = 10
_FEW_LEVELS = 4  # so many read better as a list than as "not in" a shorter one


def _as_text(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto")).replace("T", " ")
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value)


def _warn_if_swapped(parameter: str, labels: list[str], known: Sequence[Any], noun: str) -> None:
    """A list goes by position, so a label that is another item's own name is most likely out of order."""
    own, given = ([text.strip().casefold() for text in texts] for texts in (map(_as_text, known), labels))
    # Numbers are often renumbered on purpose, as 1, 2, 3 for 0, 1, 2.
    taken = set(own) if set(own) == set(given) else {name for name in own if any(map(str.isalpha, name))}
    for item, label, name, folded in zip(known, labels, own, given, strict=True):
        if folded != name and folded in taken:
            warn(
                f"{parameter} shows {_as_text(item)!r} as {label!r}, which is another of the model's {noun}. "
                f"A list must be in the model's order, {list(map(_as_text, known[:MAX_LEVELS]))}; or give a dictionary."
            )
            return


def _renamed(parameter: str, given: Names, known: Sequence[Any], noun: str) -> list[str]:
    """A label for each of `known`, from a list of them all or a mapping of some."""
    if given is None or isinstance(given, Mapping):
        given, present = given or {}, set(known)
        for key in given:
            if key not in present:
                hint = did_you_mean(str(key), [item for item in known if isinstance(item, str)])
                raise ValueError(f"{parameter} names {key!r}, which is not among the model's {noun}.{hint}")
        return [_as_text(given.get(item, item)) for item in known]
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"{parameter} must be a list or a dictionary, not {given!r}.")
    labels = list(map(_as_text, given))
    if len(labels) != len(known):
        raise ValueError(f"{parameter} has {len(labels)} item(s), but the model has {len(known)} {noun}.")
    _warn_if_swapped(parameter, labels, known, noun)
    return labels


def _quoted(level: str, plain: bool) -> str:
    """In quotes if it could not otherwise be told from its neighbours in a list, or from the words around it."""
    unclear = level != level.strip() or level in ("", "missing") or any(mark in level for mark in ",{}")
    unclear |= " or missing" in level or (plain and (" or " in level or level.startswith(("not ", "anything but "))))
    return f'"{level}"' if unclear else level


def grouped(conditions: Sequence[str]) -> list[str]:
    """Ready to be joined by "and": one that has an "or" is put in brackets."""
    return [f"({text})" if " or " in text and len(conditions) > 1 else text for text in conditions]


def joined(conditions: Sequence[str]) -> str:
    return " and ".join(grouped(conditions))


class Wording:
    def __init__(
        self,
        model: Model,
        *,
        style: str = "standard",
        feature_names: Names = None,
        class_names: Names | bool = None,
        level_names: LevelNames = None,
        decimals: int | None = None,
        max_levels: int | None = MAX_LEVELS,
        line_breaks: bool = False,
        at_most: str = "<=",
    ) -> None:
        check_choice("style", style, ("standard", "plain"))
        check_count("decimals", decimals)
        check_count("max_levels", max_levels, 1)
        self.schema, self.plain, self.decimals = model.schema, style == "plain", decimals
        self._max_levels, self._line_breaks, self._at_most = max_levels, line_breaks, at_most
        self.columns = self._shown(_renamed("feature_names", feature_names, self.schema.names, "columns"))
        if isinstance(class_names, bool):  # scikit-learn's switch for showing classes, which are always shown
            class_names = None
        if class_names is not None and len(model.classes) > 1:
            raise ValueError("class_names cannot be used with several outputs.")
        self.classes = [
            self._shown(_renamed("class_names", class_names, list(known), "classes")) for known in model.classes
        ]
        self._levels: dict[int, list[str]] = {}
        self._phrases: dict[Condition, str] = {}  # one near the root recurs in most rules
        if not isinstance(level_names, Mapping | None):
            raise TypeError(f"level_names must be a dictionary of column to {{level: label}}, not {level_names!r}.")
        _renamed("level_names", level_names, self.schema.names, "columns")
        for name, given in (level_names or {}).items():
            self._name_levels(self.schema.names.index(name), given)

    def _shown(self, texts: Iterable[str]) -> list[str]:
        return [values.printable(text, line_breaks=self._line_breaks) for text in texts]

    def _name_levels(self, position: int, given: Names) -> list[str]:
        column = self.schema.columns[position]
        if not (column.has_levels or column.kind == "boolean"):
            raise ValueError(
                f"level_names names column {column.name!r}, which has no levels. List it in categorical_features."
            )
        known = (False, True) if column.kind == "boolean" else column.levels
        labels = _renamed("level_names", given, known, f"levels of {column.name!r}")
        self._levels[position] = self._shown(_quoted(label, self.plain) for label in labels)
        return self._levels[position]

    def number(self, number: float) -> str:
        """A figure that no row is compared with."""
        return values.rounded(number, self.decimals)

    def _listed(self, position: int, levels: list[int]) -> str:
        labels = self._levels.get(position) or self._name_levels(position, None)
        shown = [labels[level] for level in levels[: self._max_levels]]
        if len(levels) == 1:
            return shown[0]
        if len(shown) < len(levels):
            shown.append(f"{'' if self.plain else '... '}{len(levels) - len(shown):,} more")
        return f"{', '.join(shown[:-1])} or {shown[-1]}" if self.plain else "{" + ", ".join(shown) + "}"

    def _on_levels(self, condition: Condition, passing: list[int], n_levels: int, gaps: str) -> str | None:
        name = self.columns[condition.column]
        if not passing:
            return None
        if len(passing) == n_levels > 1 and not condition.gaps:
            return f"{name} is not missing"
        stopped = sorted(condition.levels - condition.shut_out)
        if condition.only or not stopped or len(passing) <= max(len(stopped), _FEW_LEVELS):
            levels = passing
            one, many = ("is", "is") if self.plain else ("=", "in")
        else:
            levels = stopped
            one, many = ("is not", "is anything but") if self.plain else ("!=", "not in")
        test = f"{one if len(levels) == 1 else many} {self._listed(condition.column, levels)}"
        if self.plain and levels is stopped:  # after a denial, "or missing" would seem to be denied too
            return f"{name} is {gaps} or {test}" if gaps else f"{name} {test}"
        return f"{name} {test} or {gaps}" if gaps else f"{name} {test}"

    def _threshold(self, position: int, threshold: float) -> str:
        column, whole = self.schema.columns[position], bool(self.schema.whole[position])
        if column.kind == "ordered":
            return self._listed(position, [min(max(math.floor(threshold), 0), len(column.levels) - 1)])
        if column.kind in TEMPORAL:
            return values.temporal(column, threshold, whole)
        if self.plain and whole:
            return values.exact(math.floor(threshold))
        if self.decimals is None:
            return values.exact(threshold)
        text = f"{threshold:.{self.decimals}f}"
        if whole:  # any figure with the same whole part keeps the rows on their sides
            below = math.floor(threshold)
            return text if math.floor(float(text)) == below else f"{below:.{self.decimals}f}"
        return text if float(text) == threshold else f"{'about ' if self.plain else '~'}{text}"

    def _on_numbers(self, condition: Condition) -> str | None:
        position, name = condition.column, self.columns[condition.column]
        if condition.low >= condition.high:
            return None
        low, high = (self._threshold(position, end) if math.isfinite(end) else None for end in condition[1:3])
        if low is None:
            return f"{name} is not missing" if high is None else f"{name} {self._at_most} {high}"
        if high is None:
            return f"{name} > {low}"
        kind = self.schema.columns[position].kind
        whole = kind == "ordered" or (self.plain and self.schema.whole[position] and kind == "number")
        if whole and math.floor(condition.high) - math.floor(condition.low) == 1:
            return f"{name} = {high}"
        return f"{low} < {name} {self._at_most} {high}"

    def condition(self, condition: Condition) -> str:
        if condition not in self._phrases:
            self._phrases[condition] = self._phrase(condition)
        return self._phrases[condition]

    def _phrase(self, condition: Condition) -> str:
        column = self.schema.columns[condition.column]
        gaps = ""
        if condition.saw_gaps and condition.gaps:
            gaps = f"missing ({values.percent(condition.gaps)})" if condition.divides else "missing"
        if column.kind == "category":
            text = self._on_levels(condition, condition.passing_levels(len(column.levels)), len(column.levels), gaps)
        elif column.kind == "boolean":
            truths = [truth for truth in (0, 1) if condition.low < truth <= condition.high]
            text = self._on_levels(condition, truths, 2, gaps)
        elif (text := self._on_numbers(condition)) and gaps:
            text += f" or {gaps}"
        return text or f"{self.columns[condition.column]} {'is missing' if condition.gaps else 'has no possible value'}"

    def conditions(self, path: Mapping[int, Condition]) -> tuple[str, ...]:
        """One for each column, in the order in which they are first tested."""
        return tuple(map(self.condition, path.values()))
