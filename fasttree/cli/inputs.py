"""Opening the files that the flags name, and the rows in them that have a target."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fasttree.cli.flags import flag
from fasttree.data.alerts import counted
from fasttree.data.column_readers import from_arrow
from fasttree.data.columns import as_category
from fasttree.data.levels import used_levels
from fasttree.data.schema import Level
from fasttree.files.casting import is_numeric
from fasttree.files.read_options import ReadOptions
from fasttree.files.reader import open_table
from fasttree.files.table_file import TableFile

READING_FLAGS = tuple(field.name for field in fields(ReadOptions))


def open_data(
    path: str, arguments: Namespace, remembered: Mapping[str, Any] | None = None, *, keep_blank_rows: bool = False
) -> AbstractContextManager[TableFile]:
    """Open a file as the flags say. The encoding and words for gaps that are `remembered` from training hold too."""
    remembered = remembered or {}
    given = {name: getattr(arguments, name) for name in READING_FLAGS}
    for name in ("missing", "not_missing"):
        given[name] = (*remembered.get(name, ()), *given[name])
    if given["skip_lines"] is not None:
        given["skip_lines"] = tuple(given["skip_lines"])
    return open_table(
        path, ReadOptions(**given), keep_blank_rows=keep_blank_rows, trained_encoding=remembered.get("encoding")
    )


def listed_columns(file: TableFile, given: Sequence[str], option: str) -> list[str]:
    """Return the columns that a repeated flag names. Commas separate names, unless the whole is a name."""
    names: list[str] = []
    for text in given:
        names += [text] if file.match(text) else filter(None, text.split(","))
    return list(dict.fromkeys(file.find(name, f" for {option}") for name in names))


def gaps(values: pa.ChunkedArray) -> NDArray[np.bool_]:
    return pc.is_null(values, nan_is_null=True).to_numpy()


def levels_of(values: pa.ChunkedArray) -> tuple[Level, ...]:
    return used_levels(as_category(from_arrow("", pc.unique(values))))


def refuse_infinity(file: TableFile, table: pa.Table, first_row: int = 0) -> None:
    """Refuse an infinite cell by its line, which the estimators could not name."""
    for name in [field.name for field in table.schema if field.type in (pa.float32(), pa.float64())]:
        if (row := pc.index(pc.is_inf(table[name]), True).as_py()) >= 0:
            raise ValueError(
                f"{file.locate(first_row + row)}: column {name!r} holds infinity, which no threshold can be set by. "
                "Mend the cell, or give --missing inf to read it as a gap."
            )


def refuse_missing_offset(file: TableFile, name: str, values: pa.ChunkedArray, first_row: int = 0) -> None:
    """Refuse a gap in the offset by its line, which the estimators could not name."""
    if (is_gap := gaps(values)).any():
        raise ValueError(
            f"{file.locate(first_row + int(is_gap.argmax()))}: column {name!r} is the offset, and is empty. Nothing "
            "can stand in for it: fill it in, or leave the row out."
        )


def usable_rows(
    file: TableFile, table: pa.Table, target: str, weight: str | None
) -> tuple[NDArray[np.intp], list[str]]:
    """Return the rows that have a target and some weight, and notes on the others."""
    if table.num_rows == 0:
        raise ValueError(f"{file.label} has column names but no rows.")
    usable, notes = ~gaps(table[target]), []
    if spelled_gaps := file.spelled_gaps(target):
        word = spelled_gaps[0]
        raise ValueError(
            f"Column {target!r} of {file.label}, the target, holds {word!r}. Give {flag('not_missing', word)} if that "
            f"is a class, or {flag('missing', word)} to drop those rows."
        )
    if not usable.any():
        raise ValueError(f"Column {target!r}, the target, is empty in every row of {file.label}.")
    if not usable.all():
        notes.append(f"Dropped {counted(int((~usable).sum()), 'row')} of {file.label} with no target ({target}).")
    if weight is not None:
        if not is_numeric(table.schema.field(weight).type):
            raise ValueError(f"--weight needs a column of numbers, and {weight!r} is not one.")
        weights = as_doubles(table[weight])
        bad = usable & ~(weights >= 0)
        if bad.any():
            raise ValueError(f"{file.locate(int(bad.argmax()))}: the weight ({weight}) is missing or negative.")
        if not weights[usable].any():
            raise ValueError(f"The weight ({weight}) is 0 in every row of {file.label}.")
        if not weights[usable].all():
            notes.append(f"Dropped {counted(int((weights[usable] == 0).sum()), 'row')} of weight 0.")
        usable &= weights > 0
    return np.flatnonzero(usable), notes


def as_doubles(values: pa.ChunkedArray) -> NDArray[np.float64]:
    return values.cast(pa.float64(), safe=False).to_numpy()
