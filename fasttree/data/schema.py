"""What a model knows about its columns."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.spelled import LevelPlaces

Kind = Literal["number", "boolean", "category", "ordered", "date", "datetime", "time", "duration"]
Level = str | bool | int | float

TEMPORAL = ("date", "datetime", "time", "duration")
MICROSECONDS_A_DAY = 86_400_000_000


class Column(NamedTuple):
    """The name and kind of a column. Kernels see every column as numbers, with NaN for a gap.

    A boolean is 0 or 1, and a category is the position of its level. So is an "ordered" column, but
    kernels cut that at a threshold, as they do any number. The four temporal kinds are in microseconds:
    since 1970 in UTC, since midnight, or of length. A "date" is a "datetime" that was midnight in every
    training row.
    """

    name: str
    kind: Kind = "number"
    levels: tuple[Level, ...] = ()  # a category's are sorted: numbers, then text by code point
    timezone: str | None = None

    @property
    def has_levels(self) -> bool:
        return self.kind in ("category", "ordered")

    @property
    def is_text(self) -> bool:
        """Whether a file's cells are to be kept as text: some level is, or none is known yet."""
        return self.has_levels and (not self.levels or any(isinstance(level, str) for level in reversed(self.levels)))


class Derivation(NamedTuple):
    operation: str  # see data/derived.py
    sources: tuple[int, ...]  # positions of the user's columns


@dataclass(frozen=True, eq=False)
class Schema:
    """The `columns` are those that trees test: the user's, which are its `inputs`, and then any that are derived."""

    columns: tuple[Column, ...]
    named: bool  # otherwise the names are made up, and tables are matched by position
    had_gaps: NDArray[np.bool_]  # by column, in the training rows
    whole: NDArray[np.bool_]  # likewise: every value was a whole number
    labels: tuple[str, ...] | None = None  # as InputTable's, where it is not `named`
    derived: tuple[Derivation, ...] = ()  # one for each of the last columns

    @property
    def n_inputs(self) -> int:
        return len(self.columns) - len(self.derived)

    @property
    def inputs(self) -> "Schema":
        return self._without_derived if self.derived else self

    @cached_property
    def _without_derived(self) -> "Schema":
        n = self.n_inputs
        return replace(self, columns=self.columns[:n], had_gaps=self.had_gaps[:n], whole=self.whole[:n], derived=())

    def derivation(self, position: int) -> Derivation | None:
        return self.derived[position - self.n_inputs] if position >= self.n_inputs else None

    def inputs_of(self, positions: Iterable[int]) -> list[int]:
        """Return the user's columns that these are, or are derived from."""
        n = self.n_inputs
        return sorted({each for c in positions for each in ((c,) if c < n else self.derived[c - n].sources)})

    def credited(self, amounts: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return amounts by the user's columns, on the first axis. A derived column's is shared among its sources."""
        own = amounts[: self.n_inputs].copy() if self.derived else amounts
        for amount, (_, sources) in zip(amounts[self.n_inputs :], self.derived, strict=True):
            own[list(sources)] += amount / len(sources)
        return own

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def name_array(self) -> NDArray[np.object_]:
        return np.array(self.names, dtype=object)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether a matrix of numbers can go to the kernels as it is."""
        return not self.derived and all(column.kind in ("number", "boolean") for column in self.columns)

    @cached_property
    def _places(self) -> dict[int, LevelPlaces]:
        return {}

    def level_places(self, position: int) -> LevelPlaces:
        if position not in self._places:
            self._places[position] = LevelPlaces(self.columns[position].levels)
        return self._places[position]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Schema, (self.columns, self.named, self.had_gaps, self.whole, self.labels, self.derived)

    def with_observed(self, had_gaps: NDArray[np.bool_], whole: NDArray[np.bool_]) -> "Schema":
        """Return the schema with what was observed in the training rows."""
        return replace(self, had_gaps=had_gaps, whole=whole)

    def with_inputs_observed_as(self, inputs: "Schema") -> "Schema":
        """Return the schema of a sample with what was observed in all rows, whose schema has no derived columns."""
        for_derived = (0, len(self.derived))
        return self.with_observed(np.pad(inputs.had_gaps, for_derived), np.pad(inputs.whole, for_derived))

    def including(self, earlier: "Schema | None") -> "Schema":
        """Return the schema of these rows and those of an earlier fit together."""
        if earlier is None:
            return self
        return self.with_observed(self.had_gaps | earlier.had_gaps, self.whole & earlier.whole)


def level_order(level: Level) -> tuple[bool, Level]:
    """Return the key that sorts numbers before text."""
    return isinstance(level, str), level


def places_of(levels: tuple[Level, ...]) -> dict[Level | None, int]:
    return {level: place for place, level in enumerate(levels)}
