"""The table that `train` and `rank` learn from: each column's part, and how it was read."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasttree.cli.arguments import UsageError
from fasttree.cli.console import Console, aligned, counted
from fasttree.cli.inputs import (
    Rows,
    as_doubles,
    gaps,
    is_numeric,
    levels_of,
    listed_columns,
    refuse_infinity,
    usable_rows,
)
from fasttree.cli.screening import has_classes, reason_to_leave_out
from fasttree.data.schema import Column
from fasttree.files.read_options import flag
from fasttree.files.reader import TableFile, is_text

_MOST_COLUMNS_LISTED = 60
_ROOM_FOR_LEVELS = 50
_PARTS = {"weight": "weights", "group": "groups", "split_by_time": "orders the split"}


@dataclass(frozen=True)
class Study:
    file: TableFile
    table: pa.Table  # the rows that have a target and some weight, in every column that is not ignored
    target: str
    classifies: bool
    features: list[str]
    categorical: list[str]  # among the features, whatever their type
    parts: dict[str, str]  # by the destination of --weight, --group and --split-by-time: its column
    left_out: dict[str, str]  # by column: why
    n_dropped: int

    @property
    def rows(self) -> Rows:
        return self.rows_of(self.table)

    def rows_of(self, table: pa.Table) -> Rows:
        weights = as_doubles(table[self.parts["weight"]]) if "weight" in self.parts else None
        return Rows(table.select(self.features), table[self.target], weights)


def _as_target(name: str, values: pa.ChunkedArray, classifies: bool) -> pa.ChunkedArray:
    if not classifies:
        if not (is_numeric(values.type) or pa.types.is_boolean(values.type)):
            raise ValueError(f"Regression needs a target of numbers, and {name!r} holds {_kind(values.type)}.")
        return values.cast(pa.float64(), safe=False)
    if pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        return values
    try:
        return values.cast(pa.int64() if is_numeric(values.type) else pa.string())
    except pa.ArrowInvalid:  # fractions can name classes only as text
        return values.cast(pa.string())


def read_study(
    file: TableFile, arguments: Namespace, task: str, console: Console, sample: pa.Table | None = None
) -> Study:
    """`sample` stands for a table that is too large to read here."""
    target = file.find(arguments.target, " for --target")
    ignored, categorical, kept = (
        listed_columns(file, getattr(arguments, name), flag(name)) for name in ("ignore", "categorical", "keep")
    )
    given = {part: getattr(arguments, part, None) for part in _PARTS}
    parts = {part: file.find(name, f" for {flag(part)}") for part, name in given.items() if name is not None}
    for name in {*ignored, *parts.values()} & {target} | set(ignored) & set(kept):
        raise UsageError(f"Column {name!r} is given two parts that exclude each other.")
    names = [name for name in file.names if name not in ignored or name in parts.values()]
    as_text = {*categorical, parts.get("group")}
    wanted = {name: Column(name, "category") if name in as_text else None for name in names}
    table = file.read(wanted) if sample is None else sample.select(names)
    if target not in table.column_names:
        raise ValueError(f"Column {target!r}, the target, is empty in every row of {file.label}.")

    left_out = dict.fromkeys(ignored, "ignored")
    left_out |= {name: _PARTS[part] for part, name in parts.items() if name not in kept}
    candidates = [name for name in table.column_names if name != target and name not in left_out]
    doubtful = {
        name: reason_to_leave_out(name, table[name]) for name in candidates if name not in (*kept, *categorical)
    }
    suspects = {name: reason for name, reason in doubtful.items() if reason}
    usable, notes = usable_rows(file, table, target, parts.get("weight"))
    features = [name for name in candidates if name not in suspects]
    if not features:
        why = "".join(
            f" {name!r} {reason}; {flag('keep', name)} uses it." for name, reason in list(suspects.items())[:3]
        )
        raise ValueError(f"{file.label} has no column to predict {target!r} from.{why}")
    refuse_infinity(file, table.select(list(dict.fromkeys([*features, target, *parts.values()]))))
    console.note(*file.new_notices(skip=suspects), *(notes if sample is None else ()))
    left_out |= {
        name: f"left out: {reason}" + (f" ({flag('keep', name)} uses it)" if reason != "is empty" else "")
        for name, reason in suspects.items()
    }

    n_dropped = table.num_rows - len(usable)
    table = table.take(usable) if n_dropped else table
    classifies = task == "classification" or (task == "auto" and (target in categorical or has_classes(table[target])))
    table = table.set_column(table.column_names.index(target), target, _as_target(target, table[target], classifies))
    categorical = [name for name in categorical if name in features]
    return Study(file, table.combine_chunks(), target, classifies, features, categorical, parts, left_out, n_dropped)


def _kind(kind: pa.DataType) -> str:
    tests = {
        "categories": is_text,
        "numbers": is_numeric,
        "true/false": pa.types.is_boolean,
        "times": pa.types.is_time,
        "durations": pa.types.is_duration,
        "dates": pa.types.is_temporal,
    }
    return next((word for word, holds in tests.items() if holds(kind)), str(kind))


def _listing(items: list[str], noun: str) -> str:
    whole = ", ".join(items[:_ROOM_FOR_LEVELS])
    return whole if len(whole) <= _ROOM_FOR_LEVELS else f"{counted(len(items), noun)}: {whole[:30]}..."


def _contents(values: pa.ChunkedArray, kind: str) -> str:
    if kind == "categories":
        return _listing(list(map(str, levels_of(values))), "level")
    if kind not in ("numbers", "dates", "times") or gaps(values).all():
        return ""
    if kind != "numbers":
        return " to ".join(str(end.cast(pa.string())).replace(".000000", "") for end in pc.min_max(values).values())
    numbers = as_doubles(values)
    return f"{np.nanmin(numbers):.10g} to {np.nanmax(numbers):.10g}"


def column_facts(study: Study) -> list[dict[str, Any]]:
    facts: list[dict[str, Any]] = []
    for name in study.file.names:
        if name in study.left_out:
            facts.append({"name": name, "role": "unused", "reason": study.left_out[name]})
        elif name in study.table.schema.names:
            values = study.table[name]
            kind = "categories" if name in study.categorical else _kind(values.type)
            contents = _contents(values, kind)
            if name == study.target and study.classifies:
                counts = sorted((found["values"], found["counts"]) for found in pc.value_counts(values).to_pylist())
                kind, contents = "classes", _listing([f"{label} ({count:,})" for label, count in counts], "value")
            facts.append(
                {
                    "name": name,
                    "role": "target" if name == study.target else "feature",
                    "kind": kind,
                    "contents": "; ".join(filter(None, [contents, *study.file.remarks(name)])),
                    "missing": int(gaps(values).sum()),
                }
            )
    return facts


def describe_columns(study: Study, facts: list[dict[str, Any]], n_rows: int) -> list[str]:
    details = f" ({', '.join(study.file.source.details)})" * bool(study.file.source.details)
    rows, n_features = [], 0
    for fact in facts:
        n_features += fact["role"] == "feature"
        if fact["role"] == "unused":
            rows.append([fact["name"], "-", fact["reason"]])
        elif fact["role"] == "target":
            rows.append([fact["name"], "target", f"{fact['kind']}: {fact['contents']}"])
        elif n_features <= _MOST_COLUMNS_LISTED:
            missing = f"{fact['missing']:,} missing" * bool(fact["missing"])
            rows.append([fact["name"], fact["kind"], "; ".join(filter(None, [fact["contents"], missing]))])
    n_described = study.table.num_rows + study.n_dropped
    sampled = f", of which {n_described:,} are described here" * (n_described < n_rows)
    more = n_features - _MOST_COLUMNS_LISTED
    return [
        f"Read {counted(n_rows, 'row')} from {study.file.label}{details}{sampled}",
        "",
        *aligned(rows, n_left=3),
        *([f"  and {counted(more, 'more column')}, which --json lists"] if more > 0 else []),
    ]
