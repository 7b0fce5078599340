"""Conditions and labels in the user's own names, levels and dates."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fasttree.data.alerts import did_you_mean
from fasttree.data.columns import as_level
from fasttree.data.derived import SIGNS, derived_name
from fasttree.data.schema import MICROSECONDS_A_DAY, TEMPORAL, Derivation
from fasttree.export.conditions import Condition
from fasttree.export.given import check_choice, check_count
from fasttree.export.text import printed_values
from fasttree.export.text.languages import Phrasebook
from fasttree.model.model import Model

Names = Iterable[Any] | Mapping[Any, Any] | None
LevelNames = Mapping[str, Mapping[Any, Any]] | None

MAX_LEVELS = 10
_FEW_LEVELS = 4  # so many read better as a list than as "not in" a shorter one


def _as_text(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto")).replace("T", " ")
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value)


def _refuse_swapped(parameter: str, labels: list[str], known: Sequence[Any], noun: str) -> None:
    """Raise if a label is another item's own name. A list goes by position, so it is most likely out of order."""
    own, given = ([text.strip().casefold() for text in texts] for texts in (map(_as_text, known), labels))
    # Numbers are often renumbered on purpose, as 1, 2, 3 for 0, 1, 2.
    taken = set(own) if set(own) == set(given) else {name for name in own if any(map(str.isalpha, name))}
    for item, label, name, folded in zip(known, labels, own, given, strict=True):
        if folded != name and folded in taken:
            raise ValueError(
                f"{parameter} shows {_as_text(item)!r} as {label!r}, which is another of the model's {noun}. "
                f"A list must be in the model's order, {list(map(_as_text, known[:MAX_LEVELS]))}; or give a dictionary."
            )


def _renamed(parameter: str, given: Names, known: Sequence[Any], noun: str, saved: Mapping[Any, str]) -> list[str]:
    """A label for each of `known`, from a list of them all or a mapping of some, or else the model's own."""
    if given is None or isinstance(given, Mapping):
        given, present = given or {}, set(known)
        for key in given:
            if key not in present:
                hint = did_you_mean(key, known)
                raise ValueError(f"{parameter} names {key!r}, which is not among the model's {noun}.{hint}")
        defaults = [saved.get(as_level(item), item) for item in known] if saved else known
        return [_as_text(given.get(item, default)) for item, default in zip(known, defaults, strict=True)]
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"{parameter} must be a list or a dictionary, not {given!r}.")
    labels = list(map(_as_text, given))
    if len(labels) != len(known):
        raise ValueError(f"{parameter} has {len(labels)} item(s), but the model has {len(known)} {noun}.")
    _refuse_swapped(parameter, labels, known, noun)
    return labels


def _quoted(level: str, plain: bool, say: Phrasebook) -> str:
    """Put a level in quotes if it could not be told from its neighbours in a list, or from the words around it."""
    unclear = level != level.strip() or level in ("", say("missing"))
    unclear |= any(mark in level for mark in (*",{}", say("comma"), say("or") + say("missing")))
    unclear |= plain and (say("or") in level or level.startswith(("not ", "anything but ")))
    return f'"{level}"' if unclear else level


def grouped(conditions: Sequence[str], say: Phrasebook) -> list[str]:
    """Return conditions that can be joined by "and": one that has an "or" is put in brackets."""
    word = say("or")
    return [f"({text})" if word in text and len(conditions) > 1 else text for text in conditions]


def joined(conditions: Sequence[str], say: Phrasebook) -> str:
    return say("and").join(grouped(conditions, say))


def classes_with_target(model: Model, target: str | None) -> dict[Any, str]:
    """Labels for classes that are mere numbers or truths: "161 of 170 Survived = 1", not "161 of 170 1"."""
    if target is None or len(model.classes) != 1:
        return {}
    unnamed = [label for label in model.classes[0] if not isinstance(as_level(label), str)]
    return {label: f"{target} = {label}" for label in unnamed if as_level(label) not in model.display.classes}


class Wording:
    """Puts one model's conditions and figures into words, in one style and language and with the user's labels."""

    def __init__(
        self,
        model: Model,
        style: str = "standard",
        feature_names: Names = None,
        class_names: Names | bool = None,
        level_names: LevelNames = None,
        decimals: int | None = None,
        max_levels: int | None = MAX_LEVELS,
        language: str = "en",
        *,
        line_breaks: bool = False,
        at_most: str = "<=",
    ) -> None:
        self.say, self._saved = Phrasebook(language), model.display
        check_choice("style", style, ("standard", "plain"))
        check_count("decimals", decimals)
        check_count("max_levels", max_levels, 1)
        self.schema, self.plain, self.decimals = model.schema, style == "plain", decimals
        self._max_levels, self._line_breaks, self._at_most = max_levels, line_breaks, at_most
        self._short_thresholds = model.short_thresholds
        names = self.schema.inputs.names
        self.columns = self._shown(_renamed("feature_names", feature_names, names, "columns", self._saved.columns))
        self.columns += map(self._derived_name, self.schema.derived)
        if isinstance(class_names, bool):  # scikit-learn's switch for showing classes, which are always shown
            class_names = None
        if class_names is not None and len(model.classes) > 1:
            raise ValueError("class_names cannot be used with several outputs.")
        self.classes = [
            self._shown(_renamed("class_names", class_names, list(known), "classes", self._saved.classes))
            for known in model.classes
        ]
        self._levels: dict[int, list[str]] = {}
        self._phrases: dict[Condition, str] = {}  # one near the root recurs in most rules
        if not isinstance(level_names, Mapping | None):
            raise TypeError(f"level_names must be a dictionary of column to {{level: label}}, not {level_names!r}.")
        _renamed("level_names", level_names, names, "columns", {})  # only to refuse an unknown column
        for name, given in (level_names or {}).items():
            if (position := self.schema.names.index(name)) not in model.withheld:
                self._name_levels(position, given)

    def with_exact_thresholds(self) -> "Wording":
        """Return a copy that writes every digit of a threshold."""
        exact = copy.copy(self)
        exact._short_thresholds, exact._phrases = {}, {}
        return exact

    def _shown(self, texts: Iterable[str]) -> list[str]:
        return [printed_values.printable(text, line_breaks=self._line_breaks) for text in texts]

    def _derived_name(self, derivation: Derivation) -> str:
        operation, names = derivation.operation, [self.columns[c] for c in derivation.sources]
        if operation not in SIGNS:
            return self.say(f"{operation}_of", name=names[0])
        # A comparison is named only to say that it is missing, as the difference then is.
        return derived_name("difference" if operation == "greater" else operation, names)

    def _name_levels(self, position: int, given: Names) -> list[str]:
        column = self.schema.columns[position]
        if not (column.has_levels or column.kind == "boolean"):
            raise ValueError(
                f"level_names names column {column.name!r}, which has no levels. List it in categorical_features."
            )
        known = (False, True) if column.kind == "boolean" else column.levels
        if derivation := self.schema.derivation(position):
            known = tuple(self.say(f"{derivation.operation}_names").split())
        labels = _renamed(
            "level_names", given, known, f"levels of {column.name!r}", self._saved.levels.get(column.name, {})
        )
        self._levels[position] = self._shown(_quoted(label, self.plain, self.say) for label in labels)
        return self._levels[position]

    def in_style(self, key: str) -> str:
        """Return the key of a phrase that has a plain form too."""
        return f"plain_{key}" if self.plain else key

    def number(self, number: float) -> str:
        """Write a figure that may be rounded, since no row is compared with it."""
        return printed_values.rounded(number, self.decimals)

    def level(self, position: int, level: int) -> str:
        """Return the label of one level of a column."""
        return self._listed(position, [level])

    def _listed(self, position: int, levels: list[int], most: int | None = None) -> str:
        labels, say = self._levels.get(position) or self._name_levels(position, None), self.say
        shown = [labels[level] for level in levels[:most]]
        if len(levels) == 1:
            return shown[0]
        if len(shown) < len(levels):
            more = say("more_levels", n=len(levels) - len(shown))
            shown.append(more if self.plain else f"... {more}")
        if self.plain:
            return say("either", first=say("comma").join(shown[:-1]), second=shown[-1])
        return "{" + ", ".join(shown) + "}"

    def _on_levels(self, condition: Condition, passing: list[int], gaps: str, most: int | None) -> str | None:
        name, say = self.columns[condition.column], self.say
        if not passing:
            return None
        n_levels = len(self.schema.columns[condition.column].levels) or 2  # a boolean column lists none
        if n_levels > 1 and len(passing) == n_levels and not condition.gaps:
            return say("is_not_missing", name=name)
        stopped = sorted(condition.levels - condition.shut_out)
        denies = not condition.only and bool(stopped) and len(passing) > max(len(stopped), _FEW_LEVELS)
        levels = stopped if denies else passing
        key = self.in_style("not_in_levels" if denies else "in_levels")
        test = say(key, n=len(levels), levels=self._listed(condition.column, levels, most))
        if self.plain and denies and gaps:  # after a denial, "or missing" would seem to be denied too
            return say("missing_or_test", name=name, gaps=gaps, test=test)
        return say("either", first=f"{name} {test}", second=gaps) if gaps else f"{name} {test}"

    def _threshold(self, position: int, threshold: float) -> str:
        column, whole = self.schema.columns[position], bool(self.schema.whole[position])
        if column.kind == "ordered":
            return self._listed(position, [min(max(math.floor(threshold), 0), len(column.levels) - 1)])
        if column.kind == "duration" and all(
            self.schema.columns[c].kind == "date" for c in self.schema.inputs_of([position])
        ):
            threshold -= threshold % MICROSECONDS_A_DAY  # dates are whole days apart
        if column.kind in TEMPORAL:
            return printed_values.temporal(column, threshold, whole, self.say.language)
        if self.plain and whole:
            return printed_values.exact(math.floor(threshold))
        if self.decimals is None:
            return printed_values.exact(self._short_thresholds.get((position, threshold), threshold))
        text = f"{threshold:.{self.decimals}f}"
        if whole:  # any figure with the same whole part keeps the rows on their sides
            below = math.floor(threshold)
            return text if math.floor(float(text)) == below else f"{below:.{self.decimals}f}"
        if float(text) == threshold:
            return text
        return self.say("about", value=text) if self.plain else f"~{text}"

    def _on_numbers(self, condition: Condition) -> str | None:
        position, name = condition.column, self.columns[condition.column]
        if condition.low >= condition.high:
            return None
        ends = (condition.low, condition.high)
        low, high = (self._threshold(position, end) if math.isfinite(end) else None for end in ends)
        if low is None:
            return self.say("is_not_missing", name=name) if high is None else f"{name} {self._at_most} {high}"
        if high is None:
            return f"{name} > {low}"
        kind = self.schema.columns[position].kind
        whole = kind == "ordered" or (self.plain and self.schema.whole[position] and kind == "number")
        if whole and math.floor(condition.high) - math.floor(condition.low) == 1:
            return f"{name} = {high}"
        return f"{low} < {name} {self._at_most} {high}"

    def condition(self, condition: Condition) -> str:
        if condition not in self._phrases:
            self._phrases[condition] = self._phrase(condition, self._max_levels)
        return self._phrases[condition]

    def in_full(self, condition: Condition) -> str:
        return self._phrase(condition, None)

    def cut_short(self) -> list[str]:
        """Return in full each condition so far whose list of levels was shortened."""
        of_levels = (item for item in self._phrases.items() if self.schema.columns[item[0].column].kind == "category")
        return list(dict.fromkeys(full for condition, text in of_levels if (full := self.in_full(condition)) != text))

    def _phrase(self, condition: Condition, most_levels: int | None) -> str:
        column, say = self.schema.columns[condition.column], self.say
        gaps = ""
        if condition.saw_gaps and condition.gaps:
            gaps = (
                say("missing_in_part", share=printed_values.percent(condition.gaps))
                if condition.divides
                else say("missing")
            )
        if column.kind == "category":
            text = self._on_levels(condition, condition.passing_levels(len(column.levels)), gaps, most_levels)
        elif column.kind == "boolean":
            truths = [truth for truth in (0, 1) if condition.low < truth <= condition.high]
            if (derivation := self.schema.derivation(condition.column)) and len(truths) == 1:
                text = f" {'>' if truths[0] else self._at_most} ".join(self.columns[c] for c in derivation.sources)
                return say("either", first=text, second=gaps) if gaps else text
            text = self._on_levels(condition, truths, gaps, most_levels)
        elif (text := self._on_numbers(condition)) and gaps:
            text = say("either", first=text, second=gaps)
        return text or say("is_missing" if condition.gaps else "is_impossible", name=self.columns[condition.column])

    def joined(self, conditions: Sequence[str]) -> str:
        return joined(conditions, self.say)

    def premise(self, conditions: Sequence[str]) -> str:
        """A rule's "if" in a table, where it cannot be left out."""
        return self.joined(conditions) or self.say("always")

    def conditions(self, path: Mapping[int, Condition]) -> tuple[str, ...]:
        """Return a path's condition on each column, in the order in which they are first tested."""
        return tuple(map(self.condition, path.values()))
