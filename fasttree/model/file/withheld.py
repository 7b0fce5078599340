"""The levels of a column that no split reads are training data that no prediction needs.

Files and pickles withhold them. Whatever searches such a column again learns its levels anew, which is
safe because no tree refers to them by number.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fasttree.data.columns import as_category
from fasttree.data.levels import used_levels
from fasttree.data.matching import find_columns
from fasttree.data.outline import outline_of, with_declared_kind
from fasttree.data.schema import Column
from fasttree.data.tables import as_table
from fasttree.model.model import Model


def _with_columns(model: Model, changed: Mapping[int, Column]) -> Model:
    columns = tuple(changed.get(position, column) for position, column in enumerate(model.schema.columns))
    return replace(model, schema=replace(model.schema, columns=columns))


def without_unread_levels(model: Model) -> Model:
    """The model as it is saved. It predicts the same."""
    tested, emptied, withheld = set(model.tested_inputs), {}, dict(model.withheld)
    for position, column in enumerate(model.schema.inputs.columns):
        if position in tested or all(isinstance(level, bool) for level in column.levels):
            continue
        emptied[position] = column._replace(levels=())
        withheld[position] = "text" if column.is_text else "numbers"
    if not emptied:
        return model
    names = {column.name for column in emptied.values()}
    labels = {name: labels for name, labels in model.display.levels.items() if name not in names}
    return replace(_with_columns(model, emptied), display=model.display._replace(levels=labels), withheld=withheld)


def with_levels_from(model: Model, X: Any, ordered_features: Any) -> Model:
    """The model with the levels that X has in its withheld columns."""
    if not model.withheld:
        return model
    table = as_table(X)
    places = find_columns(model.schema, table, "the model")
    own_columns = as_table(dict.fromkeys(model.schema.inputs.names, (0,)))
    listed = outline_of(own_columns, None, ordered_features).columns
    learnt = {}
    for position in model.withheld:
        name = model.schema.names[position]
        raw = table.read(places[position], name)
        column = with_declared_kind(listed[position], raw, ordered_features)
        if column.kind != "ordered":
            column = Column(name, "category", used_levels(as_category(raw)))
        learnt[position] = column
    return replace(_with_columns(model, learnt), withheld={})


def with_shared_levels(models: Sequence[Model]) -> list[Model]:
    """The models, each with the levels that it withholds and another of them has."""
    if not any(model.withheld for model in models):
        return list(models)
    known = {column.name: column for model in models for column in model.schema.columns if column.levels}
    completed = []
    for model in models:
        names = model.schema.names
        found = {position: known[names[position]] for position in model.withheld if names[position] in known}
        left = {position: held for position, held in model.withheld.items() if position not in found}
        completed.append(replace(_with_columns(model, found), withheld=left))
    return completed
