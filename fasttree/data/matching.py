"""Which of a table's columns are a fitted model's: by name, by label, or by position."""

from collections.abc import Sequence
from typing import Any

from fasttree.data.alerts import did_you_mean, first_few
from fasttree.data.schema import Schema
from fasttree.data.tables import InputTable, as_table, is_pandas, repeated


def _are_positions(labels: Sequence[str]) -> bool:
    """Tell whether the labels are 0, 1, 2, as pandas gives them to a frame that has none."""
    return list(labels) == list(map(str, range(len(labels))))


def _refuse_some_labels(wanted: Sequence[str], given: Sequence[str]) -> None:
    """Refuse a table with only some of the model's labels: the others would be taken by position."""
    shared = set(wanted) & set(given)
    if not shared or len(wanted) != len(given):
        return
    in_step = [label for label in wanted if label in shared] == [label for label in given if label in shared]
    if in_step and (_are_positions(wanted) or _are_positions(given)):
        return
    absent = [label for label in wanted if label not in shared]
    raise ValueError(
        f"X has some of the column labels that the model was fitted on, but not {first_few(absent, 10)}. Give it "
        "the same labels; or to match the columns by position, pass X.to_numpy()."
    )


def _find_by_label(schema: Schema, table: InputTable) -> list[int] | None:
    """Return the inputs' positions by labels such as years, where one side has no names; None if labels do not tell."""
    wanted, given = schema.names if schema.named else schema.labels, table.names or table.labels
    if wanted is None or given is None:
        return None
    places = {label: c for c, label in enumerate(given)}
    if len(places) < len(given) or not all(label in places for label in wanted):
        _refuse_some_labels(wanted, given)
        return None
    # 0, 1, 2 only count a frame's columns, so a frame with more of them is another table.
    if len(given) > len(wanted) and _are_positions(wanted):
        return None
    return [places[label] for label in wanted]


def as_rows(schema: Schema, X: Any) -> InputTable:
    """Return X as a table to predict on. A Series is one row if the model's columns label it."""
    if is_pandas(X, "Series") and X.index.is_unique:
        labels = set(map(str, X.index))
        if schema.named:
            is_one_row = not labels.isdisjoint(schema.names)
        else:
            is_one_row = bool(schema.labels) and labels == set(schema.labels or ())
        if is_one_row:
            return as_table([X.to_dict()])
    return as_table(X)


def find_columns(schema: Schema, table: InputTable, owner: str) -> Sequence[int]:
    """Return where each of the schema's inputs is in the table."""
    schema = schema.inputs
    if not schema.named or table.names is None:
        if positions := _find_by_label(schema, table):
            return positions
        if table.n_columns != len(schema.columns):
            raise ValueError(
                f"X has {table.n_columns} features, but {owner} is expecting {len(schema.columns)} features as input."
            )
        return range(table.n_columns)
    places = {name: c for c, name in enumerate(table.names)}
    absent = [name for name in schema.names if name not in places]
    if absent:
        listed = ", ".join(map(repr, absent[:10])) + (f" and {len(absent) - 10} more" if len(absent) > 10 else "")
        hint = did_you_mean(absent[0], set(table.names) - set(schema.names))
        raise ValueError(f"X lacks columns that {owner} was fitted on: {listed}.{hint}")
    twice = set(repeated(table.names)) & set(schema.names) if len(places) < table.n_columns else None
    if twice:
        raise ValueError(f"X has more than one column named {min(twice)!r}. Give each its own name.")
    return [places[name] for name in schema.names]
