"""Labels that a model is shown with, in place of the names in its table. Predictions use none of them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fasttree.data.schema import Level
from fasttree.model.file.container import require


class Display(NamedTuple):
    columns: Mapping[Level, str] = {}
    levels: Mapping[Level, Mapping[Level, str]] = {}  # by column
    classes: Mapping[Level, str] = {}


NO_LABELS = Display()


def _are_labels(labels: Any) -> bool:
    return isinstance(labels, dict) and all(isinstance(label, str) for label in labels.values())


def read_display(state: Any) -> Display:
    if state is None:
        return NO_LABELS
    require(isinstance(state, dict) and state.keys() == set(Display._fields), "the display labels are incomplete")
    require(isinstance(state["levels"], dict), "a display label is not text")
    tables = [state["columns"], state["classes"], *state["levels"].values()]
    require(all(map(_are_labels, tables)), "a display label is not text")
    return Display(**state)
