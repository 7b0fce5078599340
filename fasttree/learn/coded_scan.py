"""The columns of a scan as bin codes: one reading agrees on bins and levels, and a second encodes the rows.

The codes are held once, in the panels that boosting counts from. Every other reader sees them as a `Source` of
numbers. A column with a code for each value reads as it was. One with bins reads as the upper end of each row's
bin, which a threshold between bins sends the way that it would send the value itself.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fasttree.data.columns import infinity_error
from fasttree.data.encoding import follow_schema
from fasttree.data.scan import Scan
from fasttree.data.schema import Schema
from fasttree.data.tables import as_table, batches_of, scan_of
from fasttree.kernels.base.constants import HAS_FRACTIONS, HAS_GAPS, HAS_INFINITY
from fasttree.kernels.base.team import Team
from fasttree.kernels.table.encode import code_size, encode_into
from fasttree.kernels.table.source import Source
from fasttree.kernels.table.table import Table
from fasttree.learn.bins import spread_rows
from fasttree.learn.codings import Coding, level_codings
from fasttree.learn.column_summaries import (
    ColumnSummary,
    merge_columns,
    outline_with_types,
    shared_column,
    summarise_columns,
)
from fasttree.learn.panels import Panel, make_panels
from fasttree.learn.progress import row_bar
from fasttree.learn.sketch import Sketch, merge_sketches, sketch_columns
from fasttree.model.threads import team_for

Part = TypeVar("Part")

_SUMMARIES_AT_ONCE = 8  # each merge thins the sketches, and moves their points a little


class Binning(NamedTuple):
    """How a scan is to be encoded."""

    max_bins: int
    guard_levels: bool
    n_jobs: int | None = None
    verbose: int = 0


@dataclass(frozen=True, eq=False)
class CodedScan:
    scan: Scan
    schema: Schema
    binning: Binning
    codings: list[Coding]  # of every column, in order
    panels: list[Panel]


class CodedSource(Source):
    """Some or all rows of a scan's codes."""

    coded: CodedScan

    @classmethod
    def of(cls, coded: CodedScan, picked: NDArray[np.int64] | None = None) -> "CodedSource":
        columns = {}
        for codes, lanes in coded.panels:
            for place, lane in enumerate(lanes):
                for j, c in enumerate(lane.columns):
                    values = values_of_codes(coded.codings[c])
                    columns[c] = codes[:, place], values if lane.bins is None else values[lane.bins[j]]
        source = cls([columns[c] for c in range(len(columns))], picked)
        source.coded = coded
        return source

    def take(self, rows: NDArray[Any]) -> "CodedSource":
        source = CodedSource(self.data, super().take(rows).picked)
        source.coded = self.coded
        return source


def values_of_codes(coding: Coding) -> NDArray[np.float64]:
    """Return the number that each code reads as."""
    values = np.append(np.arange(coding.n_codes) if coding.uppers is None else coding.uppers, np.nan)
    return np.repeat(values, 2) if coding.cross_fitted else values


def given_bins(source: Source) -> list[Coding]:
    """Return the codings of the columns whose values a source has lost. A learner must keep those bins."""
    return [coding for coding in source.coded.codings if coding.binned] if isinstance(source, CodedSource) else []


def column_batches(scan: Scan, schema: Schema, positions: Sequence[int]) -> Iterator[tuple[slice, Source]]:
    """Yield each batch's place in the scan, and the values of some columns of the schema, derived ones or not."""
    for rows, batch in batches_of(scan, [schema.names[c] for c in schema.inputs_of(positions)]):
        columns = follow_schema(schema, batch, only=positions).data
        yield rows, Source([columns[c] for c in positions])


def exact_columns(source: Source, positions: Collection[int]) -> Source:
    """Return a source in which these columns have their own values. A scan may have to be read again for them."""
    lost = [coding.column for coding in given_bins(source) if coding.column in positions]
    if not (lost and isinstance(source, CodedSource)):
        return source
    coded, columns = source.coded, list(source.data)
    for c in lost:
        columns[c] = np.empty(coded.scan.num_rows)
    for rows, batch in column_batches(coded.scan, coded.schema, lost):
        for place, c in enumerate(lost):
            columns[c][rows] = batch.column(place)
    return Source(columns, source.picked)


def exact_rows(source: Source) -> Source:
    """Return the rows with their own values. Those of a scan are read into memory, so they should be few."""
    if not isinstance(source, CodedSource):
        return source
    return follow_schema(source.coded.schema, source.coded.scan.collect(source.picked))


def held_sample(X: Any) -> Any:
    """Return X; or of a scan, as many rows as can be held, from all its parts."""
    scan = scan_of(X)
    return X if scan is None else scan.collect(spread_rows(scan.num_rows, scan.batch_rows))


def _merged_as_they_come(by_batch: Iterable[list[Part]], merge: Callable[[Sequence[Part]], Part]) -> list[Part]:
    """Return one summary for each column, given those of each batch."""
    waiting: list[list[Part]] = []
    for parts in by_batch:
        waiting.append(parts)
        if len(waiting) == _SUMMARIES_AT_ONCE:
            waiting = [list(map(merge, zip(*waiting, strict=True)))]
    return list(map(merge, zip(*waiting, strict=True)))


def _agree_on_codings(scan: Scan, outline: Schema, binning: Binning, team: Team) -> tuple[Schema, list[Coding]]:
    def summaries() -> Iterator[list[ColumnSummary]]:
        for number, batch in enumerate(scan.batches()):
            yield summarise_columns(as_table(batch), None, outline, binning.max_bins, number, scan.n_batches, team)
            advance(batch.num_rows)

    with row_bar(binning.verbose, "Finding bins", scan.num_rows) as advance:
        whole = _merged_as_they_come(summaries(), lambda parts: merge_columns(parts, binning.max_bins))
    columns = tuple(shared_column(*pair, scan.num_rows) for pair in zip(outline.columns, whole, strict=True))
    schema = replace(outline, columns=columns)
    return schema, _codings(schema, {c: summary.sketch for c, summary in enumerate(whole)}, binning)


def _codings(schema: Schema, sketches: dict[int, Sketch], binning: Binning) -> list[Coding]:
    """Return the codings of the columns that there are sketches of. That of a category is not looked at."""
    of_levels = {coding.column: coding for coding in level_codings(schema, binning.guard_levels)}
    return [of_levels.get(c) or sketch.coding(c, binning.max_bins, coarse=False) for c, sketch in sketches.items()]


def scan_codes(
    scan: Scan,
    schema: Schema,
    codings: list[Coding],
    team: Team,
    verbose: int = 0,
    kept: NDArray[np.intp] | None = None,
) -> tuple[Schema, list[NDArray[Any]]]:
    """Return the schema with what was found in the columns that have these codings, and the codes of each.

    If the scan has only the `kept` rows of the user's, a refusal numbers them as the user does.
    """
    positions = [coding.column for coding in codings]
    in_batch = [coding._replace(column=place) for place, coding in enumerate(codings)]
    codes = [np.empty(scan.num_rows, dtype=f"u{code_size(coding)}") for coding in codings]
    found = np.zeros(len(codings), dtype=np.uint8)
    with row_bar(verbose, "Binning", scan.num_rows) as advance:
        for rows, batch in column_batches(scan, schema, positions):
            table = Table(batch)
            encode_into(table, in_batch, [column[rows] for column in codes], team, rows.start)
            found |= table.contents()
            if len(infinite := np.flatnonzero(found & HAS_INFINITY)):
                row = rows.start + int(np.isinf(batch.column(infinite[0])).argmax())
                raise infinity_error(schema.names[positions[infinite[0]]], row if kept is None else kept[row])
            advance(batch.n_rows)
    had_gaps, whole = schema.had_gaps.copy(), schema.whole.copy()
    had_gaps[positions], whole[positions] = (found & HAS_GAPS) > 0, (found & HAS_FRACTIONS) == 0
    return schema.with_observed(had_gaps, whole), codes


def encode_scan(
    scan: Scan, kept: NDArray[np.intp] | None, binning: Binning, categorical_features: Any, ordered_features: Any
) -> tuple[Source, Schema]:
    """Return the codes and the schema of the `kept` rows, or with None of all."""
    outline = outline_with_types(as_table(scan.first_rows()), categorical_features, ordered_features)
    scan = scan if kept is None else scan.take(kept)
    with team_for(binning.n_jobs, scan.num_rows * len(outline.columns)) as team:
        schema, codings = _agree_on_codings(scan, outline, binning, team)
        schema, codes = scan_codes(scan, schema, codings, team, binning.verbose, kept)
        panels = make_panels(codings, codes, team)
    return CodedSource.of(CodedScan(scan, schema, binning, codings, panels)), schema


def with_derived_codes(source: CodedSource, schema: Schema, team: Team) -> CodedSource:
    """Return the source with the schema's derived columns, which are worked out from the values and then binned."""
    coded, positions = source.coded, list(range(schema.n_inputs, len(schema.columns)))
    if not positions:
        return source
    scan, max_bins = coded.scan, coded.binning.max_bins
    batches = enumerate(column_batches(scan, schema, positions))
    sketches = _merged_as_they_come(
        (sketch_columns(batch, max_bins, number, scan.n_batches, team) for number, (_, batch) in batches),
        lambda parts: merge_sketches(parts).thinned(max_bins),
    )
    codings = _codings(schema, dict(zip(positions, sketches, strict=True)), coded.binning)
    schema, codes = scan_codes(scan, schema.with_inputs_observed_as(coded.schema), codings, team)
    panels = coded.panels + make_panels(codings, codes, team)
    return CodedSource.of(CodedScan(scan, schema, coded.binning, coded.codings + codings, panels), source.picked)
