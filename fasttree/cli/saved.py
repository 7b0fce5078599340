"""A saved model, and rows read the way that its training rows were."""

from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fasttree.assess.scored_rows import LabelledRows
from fasttree.cli.console import Console
from fasttree.cli.inputs import as_doubles, gaps, open_data, refuse_infinity, usable_rows
from fasttree.data.alerts import counted, did_you_mean, first_few
from fasttree.data.columns import as_level
from fasttree.data.derived import CALENDAR
from fasttree.data.schema import Column
from fasttree.files.read_options import ReadOptions, shown
from fasttree.files.spelling import Spelling
from fasttree.files.table_file import TableFile
from fasttree.model.fitted import as_fitted
from fasttree.model.model import Model
from fasttree.model.unknown import unknown_columns

Columns = Literal["tested", "present", "all"]

_ORIGIN = "trained_from"
_EXAMPLES = 3


def remember_origin(estimator: Any, file: TableFile, target: str, arguments: Namespace) -> None:
    """Keep with the model how its training file was read, so that no later file is guessed at."""
    model = as_fitted(estimator).model
    _refuse_foreign_clocks(file, model, dict(enumerate(model.schema.inputs.names)))
    names = [column.name for column in model.schema.inputs.columns if not column.is_text]
    spellings = {name: file.spelling(name).to_plain() for name in [*names, target]}
    origin = {
        "target": target,
        "missing": list(arguments.missing),
        "not_missing": list(arguments.not_missing),
        "encoding": file.encoding,
        "spellings": {name: plain for name, plain in spellings.items() if plain},
    }
    estimator.set_fitted_model(estimator.fitted_model().with_attributes(**{_ORIGIN: origin}))


def origin_of(estimator: Any) -> dict[str, Any]:
    """What `train` knew about its file; nothing for a model saved from Python."""
    match as_fitted(estimator).attributes.get(_ORIGIN):
        case None:
            return {}
        case {"target": str(), "missing": [*missing], "not_missing": [*kept]} as origin if all(
            isinstance(word, str) for word in (*missing, *kept)
        ):
            with suppress(ValueError, TypeError, AttributeError):
                ReadOptions(encoding=origin.get("encoding"))
                spellings = {name: Spelling.from_plain(plain) for name, plain in origin.get("spellings", {}).items()}
                return origin | {"spellings": spellings}
    raise ValueError(f"The model file is damaged: {_ORIGIN!r} is not as `fasttree train` writes it.")


def _refuse_foreign_clocks(file: TableFile, model: Model, names: Mapping[int, str]) -> None:
    """A model works out hours and weekdays in one zone. `names` has the file's column for each input to check."""
    for operation, (c, *_) in model.schema.derived:
        if operation in CALENDAR["datetime"] and c in names and (row := file.foreign_clock(names[c])) is not None:
            raise ValueError(
                f"{file.locate(row)}: the time in column {names[c]!r} has an offset that its zone, "
                f"{model.schema.columns[c].timezone}, does not, so its hour and weekday would not be the file's own. "
                "Write the times in one zone, or train on local times without offsets."
            )


def many_trees(estimator: Any) -> str:
    return "boosted" if as_fitted(estimator).model.combination.sums else "a forest"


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
        self._file, self._model, schema, tested = file, model, model.schema.inputs, model.tested_inputs
        tested = list(range(len(schema.names))) if columns == "all" else tested
        rest = [name for name in file.names if name not in others]
        if schema.named or all(file.match(schema.names[c]) for c in tested):
            self.names = {
                c: found for c, name in enumerate(schema.names) if columns == "present" and (found := file.match(name))
            }
            self.names |= {c: file.find(schema.names[c], ", which the model needs") for c in tested}
        elif len(rest) == len(schema.names):
            self.names = {c: rest[c] for c in tested}
        else:
            raise ValueError(
                f"The model was fitted on {counted(len(schema.names), 'column')} without names, which are matched by "
                f"position, but {file.label} has {len(rest):,}."
            )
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
        refuse_infinity(self._file, converted.select(list(self.wanted)), first_row)
        clocks = {c: name for c, name in self._followed.items() if c in self._model.tested_inputs}
        _refuse_foreign_clocks(self._file, self._model, clocks)
        schema, unread = self._model.schema.inputs, pa.nulls(n_rows, pa.float32())
        columns = [converted[self.names[c]] if c in self.names else unread for c in range(len(schema.names))]
        X = pa.table(columns, schema.names)
        for c in self._model.tested_inputs:
            if not schema.had_gaps[c]:
                self._new_gaps[c] += int(gaps(X.column(c)).sum())
            if schema.columns[c].has_levels:
                known = schema.level_places(c)
                for found in pc.value_counts(X.column(c)).to_pylist():
                    if (level := as_level(found["values"])) is not None and level not in known:
                        self._refuse_if_garbled(self.names[c], str(level))
                        self._unseen[c] += found["counts"]
                        if len(examples := self._examples.setdefault(c, {})) <= _EXAMPLES:
                            examples[level] = None
        return X

    def _refuse_if_garbled(self, name: str, unseen: str) -> None:
        """Only the model's own levels can bear out an encoding that training did not have."""
        if self._has_guessed_encoding and not unseen.isascii():
            raise ValueError(
                f"{self._file.label} is not in Unicode. Read as {self._file.encoding}, its column {name!r} holds "
                f"{shown(unseen)}, which the model does not know. Name the file's encoding with --encoding."
            )

    def unknown_rows(self, X: pa.Table, policy: str, n_jobs: int | None, first_row: int = 0) -> NDArray[np.bool_]:
        """The rows that get no prediction. Under the policy "error", there are none."""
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


def read_labelled(
    path: str,
    estimator: Any,
    arguments: Namespace,
    console: Console,
    policy: str = "route",
    weight: str | None = None,
    columns: Columns = "tested",
) -> LabelledRows:
    """A file's rows with their known answers."""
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
        table = file.read(({weight: Column(weight)} if weight else {}) | {target: truth} | reader.wanted)
        usable, notes = usable_rows(file, table, target, weight)
        refuse_infinity(file, table.select([target, weight or target]))
        X = reader.features(table, table.num_rows)
        reader.unknown_rows(X, policy, estimator.n_jobs)
        console.note(*reader.notes(policy), *notes)
    if len(usable) < table.num_rows:
        X, table = X.take(usable), table.take(usable)
    rows = LabelledRows.of(X, table[target], as_doubles(table[weight]) if weight else None, classifies=bool(classes))
    return replace(rows, target=target)
