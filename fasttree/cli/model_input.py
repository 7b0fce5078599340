"""Rows for a saved model, read the way that its training rows were."""

from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fasttree.assess.scored_rows import LabelledRows
from fasttree.cli.console import Console
from fasttree.cli.inputs import as_doubles, gaps, open_data, refuse_infinity, refuse_missing_offset, usable_rows
from fasttree.cli.origin import origin_of, refuse_foreign_clocks
from fasttree.data.alerts import counted, did_you_mean, first_few
from fasttree.data.columns import as_level
from fasttree.data.schema import Column
from fasttree.files.read_options import shown
from fasttree.files.table_file import TableFile
from fasttree.model.fitted import FittedModel, as_fitted
from fasttree.model.model import Model
from fasttree.model.unknown import unknown_columns

Columns = Literal["tested", "present", "all"]

_EXAMPLES = 3


def _file_columns(file: TableFile, model: Model, others: Collection[str], columns: Columns) -> dict[int, str]:
    """Return, by position among the model's inputs, the file's column for each that is to be read."""
    schema = model.schema.inputs
    needed = range(len(schema.names)) if columns == "all" else model.tested_inputs
    if schema.named or all(file.match(schema.names[c]) for c in needed):
        present = {}
        if columns == "present":
            present = {c: found for c, name in enumerate(schema.names) if (found := file.match(name))}
        return present | {c: file.find(schema.names[c], ", which the model needs") for c in needed}
    rest = [name for name in file.names if name not in others]
    if len(rest) != len(schema.names):
        raise ValueError(
            f"The model was fitted on {counted(len(schema.names), 'column')} without names, which are matched by "
            f"position, but {file.label} has {len(rest):,}."
        )
    return {c: rest[c] for c in needed}


class ModelInput:
    """Turns a file's batches into tables for a model, and keeps count of what training did not see."""

    def __init__(
        self,
        file: TableFile,
        model: Model,
        origin: Mapping[str, Any],
        others: Collection[str] = (),
        columns: Columns = "tested",
    ) -> None:
        """`others` are the file's columns that have another part, which matters where the model has no names.

        Only the `columns` asked for are read: those that splits test, also any others that are present, or all.
        """
        self._file, self._model, schema = file, model, model.schema.inputs
        self.names = _file_columns(file, model, others, columns)
        self.wanted: dict[str, Column | None] = {name: schema.columns[c] for c, name in self.names.items()}
        spellings = origin.get("spellings", {})
        self._followed = {c: name for c, name in self.names.items() if schema.names[c] in spellings}
        for c, name in self._followed.items():
            file.follow(name, spellings[schema.names[c]])
        self._has_guessed_encoding = file.has_guessed_encoding(origin.get("encoding"))
        self._unseen: Counter[int] = Counter()
        self._new_gaps: Counter[int] = Counter()
        self._examples: dict[int, dict[Any, None]] = {}

    def features(self, converted: pa.Table, n_rows: int, first_row: int = 0) -> pa.Table:
        """Return a batch with the model's columns, in its order. Those that were not read are all gaps."""
        refuse_infinity(self._file, converted.select(list(self.wanted)), first_row)
        if (offset := self._model.combination.offset) is not None:
            refuse_missing_offset(self._file, self.names[offset], converted[self.names[offset]], first_row)
        clocks = {c: name for c, name in self._followed.items() if c in self._model.tested_inputs}
        refuse_foreign_clocks(self._file, self._model, clocks)
        schema, unread = self._model.schema.inputs, pa.nulls(n_rows, pa.float32())
        columns = [converted[self.names[c]] if c in self.names else unread for c in range(len(schema.names))]
        X = pa.table(columns, schema.names)
        for c in self._model.tested_inputs:
            if not schema.had_gaps[c]:
                self._new_gaps[c] += int(gaps(X.column(c)).sum())
            if schema.columns[c].has_levels:
                self._count_unseen(c, X.column(c))
        return X

    def _count_unseen(self, c: int, cells: pa.ChunkedArray) -> None:
        known = self._model.schema.inputs.level_places(c)
        for found in pc.value_counts(cells).to_pylist():
            level = as_level(found["values"])
            if level is None or level in known:
                continue
            self._refuse_if_garbled(self.names[c], str(level))
            self._unseen[c] += found["counts"]
            examples = self._examples.setdefault(c, {})
            if len(examples) <= _EXAMPLES:  # one more than are shown tells that there are more
                examples[level] = None

    def _refuse_if_garbled(self, name: str, unseen: str) -> None:
        """Refuse an unseen level that is not ASCII, if the encoding was guessed: it may be a known one, misread."""
        if self._has_guessed_encoding and not unseen.isascii():
            raise ValueError(
                f"{self._file.label} is not in Unicode. Read as {self._file.encoding}, its column {name!r} holds "
                f"{shown(unseen)}, which the model does not know. Name the file's encoding with --encoding."
            )

    def unknown_rows(self, X: pa.Table, policy: str, n_jobs: int | None, first_row: int = 0) -> NDArray[np.bool_]:
        """Return the mask of the rows that get no prediction. Under the policy "error", the first is refused."""
        if policy == "route":
            return np.zeros(X.num_rows, dtype=bool)
        columns = unknown_columns(self._model, X, n_jobs)
        if policy == "error" and (columns >= 0).any():
            row = int((columns >= 0).argmax())
            c = int(columns[row])
            name = self.names.get(c, self._model.schema.names[c])  # or it is derived
            level = as_level(X.column(c)[row].as_py()) if c in self.names else None
            problem = "is empty, as it never was" if level is None else f"holds {shown(str(level))}, a level unseen"
            raise ValueError(
                f"{self._file.locate(first_row + row)}: column {name!r} {problem} in training, and the prediction "
                "depends on it. Mend the row, or give --on-unknown route to treat it as any missing value."
            )
        return columns >= 0

    def notes(self, policy: str) -> list[str]:
        notes = self._file.new_notices()
        fate = " They are routed as missing values; see --on-unknown." if policy == "route" else ""
        for c, count in self._unseen.items():
            levels = list(map(str, self._examples[c]))
            listed, known = first_few(levels, _EXAMPLES, shown), self._model.schema.columns[c].levels[:1000]
            notes.append(
                f"Column {self.names[c]!r} has unseen levels in {counted(count, 'row')}: {listed}."
                f"{did_you_mean(levels[0], known)}{fate}"
            )
        notes += (
            f"Column {self.names[c]!r} had no gaps in training, but has them in {counted(count, 'row')}.{fate}"
            for c, count in self._new_gaps.items()
            if count
        )
        return notes


def read_features(path: str, fitted: FittedModel, arguments: Namespace, console: Console) -> pa.Table:
    """Return a file's rows, read as the model's training rows were. It needs no target."""
    origin = origin_of(fitted)
    with open_data(path, arguments, origin) as file:
        reader = ModelInput(file, fitted.model, origin, [])
        table = file.read(reader.wanted)
        X = reader.features(table, table.num_rows)
        console.note(*reader.notes("route"))
    return X


def read_labelled(
    path: str,
    estimator: Any,
    arguments: Namespace,
    console: Console,
    policy: str = "route",
    weight: str | None = None,
    columns: Columns = "tested",
) -> LabelledRows:
    """Return a file's rows with their known answers, read as the model's training rows were."""
    model, origin = as_fitted(estimator).model, origin_of(estimator)
    if model.n_outputs > 1:
        raise ValueError(f"The model has {model.n_outputs} outputs, and the command line scores only one.")
    name = arguments.target or origin.get("target")
    if name is None:
        raise ValueError("The model was saved from Python, and does not know its target's name. Give --target.")
    with open_data(path, arguments, origin) as file:
        target = file.find(name, ", the target")
        weight = weight and file.find(weight, " for --weight")
        reader = ModelInput(file, model, origin, [target, weight or target], columns)
        if origin.get("target") in origin.get("spellings", {}):
            file.follow(target, origin["spellings"][origin["target"]])
        classes = tuple(model.class_levels())
        truth = Column(target, "category", classes) if classes else Column(target)
        wanted = {weight: Column(weight)} if weight else {}
        table = file.read({**wanted, target: truth, **reader.wanted})
        usable, notes = usable_rows(file, table, target, weight)
        refuse_infinity(file, table.select(list(dict.fromkeys([target, weight or target]))))
        X = reader.features(table, table.num_rows)
        reader.unknown_rows(X, policy, estimator.n_jobs)
        console.note(*reader.notes(policy), *notes)
    if len(usable) < table.num_rows:
        X, table = X.take(usable), table.take(usable)
    rows = LabelledRows.of(X, table[target], as_doubles(table[weight]) if weight else None, classifies=bool(classes))
    return replace(rows, target=target)
