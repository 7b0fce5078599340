"""The table that `train` and `rank` learn from: each column's part, and how it was read."""

from argparse import Namespace
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from fasttree.assess.columns import fault_of, has_classes
from fasttree.assess.scored_rows import LabelledRows
from fasttree.assess.suspects import predicts
from fasttree.cli.console import Console
from fasttree.cli.flags import UsageError, flag
from fasttree.cli.inputs import as_doubles, listed_columns, refuse_infinity, refuse_missing_offset, usable_rows
from fasttree.data.column_readers import from_arrow
from fasttree.data.levels import spelled_kind, used_levels
from fasttree.data.scan import Scan
from fasttree.data.schema import Column
from fasttree.data.targets import check_class_count
from fasttree.export.text.languages import Phrasebook
from fasttree.files.casting import as_text, is_numeric, is_text
from fasttree.files.scanning import scan_file
from fasttree.files.table_file import TableFile
from fasttree.learn.bins import spread_rows

_PARTS = ("weight", "group", "split_by_time")
_NEARLY_ALL = 0.99


@dataclass(frozen=True)
class TrainingTable:
    file: TableFile
    cells: pa.Table | Scan  # the rows that have a target and some weight, in every column that is not ignored
    target: str
    classifies: bool
    features: list[str]
    categorical: list[str]  # among the features, whatever their type
    parts: dict[str, str]  # by the destination of --weight, --group and --split-by-time: its column
    unused: dict[str, str]  # by column: "ignore", or its part
    faults: dict[str, str]  # by column: why it is left out
    n_dropped: int
    offset: str | None = None  # the feature that --offset-feature names

    def rows(self) -> LabelledRows:
        cells, parts = self.cells, self.parts
        weights = as_doubles(cells[parts["weight"]]) if "weight" in parts else None
        rows = LabelledRows.of(cells.select(self.features), cells[self.target], weights, classifies=self.classifies)
        for by, part in ("group", "group"), ("time", "split_by_time"):
            if part in parts:
                rows = rows.held_out_by(by, from_arrow(parts[part], cells[parts[part]]))
        return replace(rows, target=self.target)


def _as_target(name: str, values: pa.ChunkedArray, classifies: bool) -> pa.ChunkedArray:
    """Return the target as numbers for regression, and as whole numbers, booleans or text for classes."""
    if not classifies:
        if not (is_numeric(values.type) or pa.types.is_boolean(values.type)):
            raise ValueError(f"Regression needs a target of numbers, and {name!r} holds {kind_of(values.type)}.")
        return values.cast(pa.float64(), safe=False)
    if pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        return values
    try:
        return values.cast(pa.int64()) if is_numeric(values.type) else as_text(values)
    except pa.ArrowInvalid:  # fractions can name classes only as text
        check_class_count(pc.unique(values.cast(pa.float64(), safe=False)).to_numpy(), len(values))
        return values.cast(pa.string())


def _with_target(table: pa.Table | Scan, name: str, classifies: bool) -> pa.Table | Scan:
    """Return the table with the target as `_as_target` gives it. A scan holds it only if its file's will not do."""
    given = table[name]
    values = _as_target(name, given, classifies)
    if isinstance(table, Scan) and (values.type == given.type or (is_numeric(given.type) and not classifies)):
        return table
    return table.set_column(table.column_names.index(name), name, values)


def _to_judge(table: pa.Table | Scan, name: str, *others: str) -> pa.Table:
    """Return a column and some others, in memory.

    Of a scan, a sample stands for text that hardly ever repeats, whose levels would be as large as the table.
    """
    columns = table.select([name, *others])
    if not isinstance(columns, Scan):
        return columns
    if is_text(columns.schema.field(name).type):
        sample = columns.collect(spread_rows(columns.num_rows, columns.batch_rows))
        cells = sample[name].drop_null()
        if len(pc.unique(cells)) > _NEARLY_ALL * len(cells) > columns.batch_rows / 100:
            return sample
    return columns.collect()


def _refuse_spelled_numbers(table: pa.Table | Scan, names: list[str]) -> None:
    """Refuse a column of fractions or dates that a few other words have made text."""
    for name in names:
        if not is_text(table.schema.field(name).type):
            continue
        column = from_arrow(name, _to_judge(table, name)[name])
        spelled = spelled_kind(used_levels(column))
        if spelled and spelled[0] != "whole numbers":
            kind, example = spelled
            raise ValueError(
                f"Column {name!r} is text, though nearly all its values are {kind}, such as {example!r}. Mend the "
                f"other cells, or name a word for a gap with {flag('missing')}; or give {flag('categorical', name)} "
                f"if they are codes, or {flag('ignore', name)}."
            )


def _refuse_telling_suspects(table: pa.Table | Scan, suspects: dict[str, str], target: str, classifies: bool) -> None:
    """Refuse to leave out a column that predicts the target. Only the user knows if it will for new rows."""
    for name, fault in suspects.items():
        judged = _to_judge(table, name, target)
        column, answers = from_arrow(name, judged[name]), from_arrow(target, judged[target])
        if fault == "empty" or not predicts(column, answers, classifies):
            continue
        mends = f"Give {flag('keep', name)} to use it, or {flag('ignore', name)} to leave it out."
        if column.kind == "category":
            mends += " If it holds amounts, write each as a plain number."
        raise ValueError(f"Column {name!r} {Phrasebook()(f'reason_{fault}')}, and yet predicts {target!r}. {mends}")


def read_training_table(
    file: TableFile,
    arguments: Namespace,
    task: str,
    console: Console,
    sample: pa.Table | None = None,
    *,
    scans: bool = False,
) -> TrainingTable:
    """Read the file, give each column its part, and leave out those that cannot help.

    `sample` stands for a table that is too large to read here. With `scans`, the table is not held, and each column
    is read when it is judged.
    """
    target = file.find(arguments.target, " for --target")
    ignored, categorical, kept = (
        listed_columns(file, getattr(arguments, name), flag(name)) for name in ("ignore", "categorical", "keep")
    )
    given = {part: getattr(arguments, part, None) for part in _PARTS}
    parts = {part: file.find(name, f" for {flag(part)}") for part, name in given.items() if name is not None}
    offset = getattr(arguments, "offset_feature", None)
    if offset is not None:
        offset = file.find(offset, " for --offset-feature")
        kept = [*kept, offset]  # whatever it looks like
    in_conflict = set(ignored) & set(kept)
    if target in (*ignored, *parts.values(), offset):
        in_conflict.add(target)
    if in_conflict:
        raise UsageError(f"Column {min(in_conflict)!r} is given two parts that exclude each other.")
    names = [name for name in file.names if name not in ignored or name in parts.values()]
    read_as_text = {*categorical, parts.get("group")}
    wanted = {name: Column(name, "category") if name in read_as_text else None for name in names}
    if sample is not None:
        table = sample.select(names)
    else:
        table = scan_file(file, wanted, console.count_cells) if scans else file.read(wanted)
    if target not in table.column_names:
        raise ValueError(f"Column {target!r}, the target, is empty in every row of {file.label}.")

    unused = dict.fromkeys(ignored, "ignore") | {name: part for part, name in parts.items() if name not in kept}
    candidates = [name for name in table.column_names if name != target and name not in unused]
    doubtful = {
        name: fault_of(from_arrow(name, _to_judge(table, name)[name]))
        for name in candidates
        if name not in (*kept, *categorical)
    }
    suspects = {name: fault for name, fault in doubtful.items() if fault and fault != "constant"}
    usable, notes = usable_rows(file, table, target, parts.get("weight"))
    features = [name for name in candidates if name not in suspects]
    if not features:
        why = "".join(
            f" {name!r} {Phrasebook()(f'reason_{fault}')}; {flag('keep', name)} uses it."
            for name, fault in list(suspects.items())[:3]
        )
        raise ValueError(f"{file.label} has no column to predict {target!r} from.{why}")
    refuse_infinity(file, table.select(list(dict.fromkeys([*features, target, *parts.values()]))))
    if offset is not None:
        refuse_missing_offset(file, offset, table[offset])
    console.note(*file.new_notices(skip={*suspects, *ignored} - {*parts.values()}))
    if sample is None:  # a sample's counts are not the table's
        console.note(*notes)

    n_dropped = table.num_rows - len(usable)
    table = table.take(usable) if n_dropped else table
    classifies = task == "classification" or (
        task == "auto" and (target in categorical or has_classes(from_arrow(target, table[target])))
    )
    table = _with_target(table, target, classifies)
    undeclared = [
        name
        for name in candidates
        if name not in categorical and not pa.types.is_dictionary(table.schema.field(name).type)
    ]
    _refuse_spelled_numbers(table, undeclared)
    _refuse_telling_suspects(table, suspects, target, classifies)
    categorical = [name for name in categorical if name in features]
    cells = table if isinstance(table, Scan) else table.combine_chunks()
    return TrainingTable(
        file,
        cells,
        target,
        classifies,
        features,
        categorical,
        parts,
        unused,
        suspects,
        n_dropped,
        offset,
    )


def kind_of(kind: pa.DataType) -> str:
    """Return what a column of this type holds, in a word."""
    tests = {
        "categories": is_text,
        "numbers": is_numeric,
        "true/false": pa.types.is_boolean,
        "times": pa.types.is_time,
        "durations": pa.types.is_duration,
        "dates": pa.types.is_temporal,
    }
    return next((word for word, holds in tests.items() if holds(kind)), str(kind))
