"""The columns of a scan as bin codes: one reading agrees on bins and levels, and a second encodes the rows.

The codes are held once, in the panels that boosting counts from. Every other reader sees them as a `Source` of
numbers. A column with a code for each value reads as it was. One with bins reads as the upper end of each row's
bin, which a threshold between bins sends the way that it would send the value itself.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.data.columns import infinity_error
from fasttree.data.encoding import follow_schema
from fasttree.data.scan import Scan
from fasttree.data.schema import Schema
from fasttree.data.tables import as_table
from fasttree.kernels.base.constants import HAS_FRACTIONS, HAS_GAPS, HAS_INFINITY
from fasttree.kernels.base.team import Team
from fasttree.kernels.table.encode import code_size, encode_into
from fasttree.kernels.table.source import Source
from fasttree.kernels.table.table import Table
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
from fasttree.model.threads import team_for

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
    guard_levels: bool
    codings: list[Coding]  # of every column, in order
    panels: list[Panel]


class CodedSource(Source):
    """Some or all rows of a scan's codes."""

    coded: CodedScan

    @classmethod
    def of(cls, coded: CodedScan) -> "CodedSource":
        columns = {}
        for codes, lanes in coded.panels:
            for place, lane in enumerate(lanes):
                for j, c in enumerate(lane.columns):
                    values = _values_of_codes(coded.codings[c])
                    columns[c] = codes[:, place], values if lane.bins is None else values[lane.bins[j]]
        source = cls([columns[c] for c in range(len(columns))])
        source.coded = coded
        return source

    def take(self, rows: NDArray[Any]) -> "CodedSource":
        source = CodedSource(self.data, super().take(rows).picked)
        source.coded = self.coded
        return source


def _values_of_codes(coding: Coding) -> NDArray[np.float64]:
    values = np.append(np.arange(coding.n_codes) if coding.uppers is None else coding.uppers, np.nan)
    return np.repeat(values, 2) if coding.cross_fitted else values


def given_bins(source: Source) -> list[Coding]:
    """Returns the codings of the columns whose values a source has lost. A learner must keep those bins."""
    return [coding for coding in source.coded.codings if coding.binned] if isinstance(source, CodedSource) else []


def exact_columns(source: Source, positions: Collection[int]) -> Source:
    """Returns a source in which these columns have their own values. A scan may have to be read again for them."""
    lost = [coding.column for coding in given_bins(source) if coding.column in positions]
    if not (lost and isinstance(source, CodedSource)):
        return source
    coded, columns = source.coded, list(source.data)
    schema = replace(coded.schema, columns=tuple(coded.schema.columns[c] for c in lost))
    for c in lost:
        columns[c] = np.empty(coded.scan.num_rows)
    for rows, batch in _encoded_batches(coded.scan.select(schema.names), schema):
        for place, c in enumerate(lost):
            columns[c][rows] = batch.column(place)
    return Source(columns, source.picked)


def exact_rows(source: Source) -> Source:
    """Returns the rows with their own values. Those of a scan are read into memory, so they should be few."""
    if not (isinstance(source, CodedSource) and given_bins(source)):
        return source
    return follow_schema(source.coded.schema, source.coded.scan.collect(source.picked))


def _encoded_batches(scan: Scan, schema: Schema) -> Iterator[tuple[slice, Source]]:
    start = 0
    for batch in scan.batches():
        yield slice(start, start + batch.num_rows), follow_schema(schema, batch)
        start += batch.num_rows


def _merged(summaries: list[list[ColumnSummary]], max_bins: int) -> list[ColumnSummary]:
    return [merge_columns(column, max_bins) for column in zip(*summaries, strict=True)]


def _agree_on_codings(
    scan: Scan, binning: Binning, categorical_features: Any, ordered_features: Any
) -> tuple[Schema, list[Coding]]:
    outline, summaries = None, list[list[ColumnSummary]]()
    n_batches = -(-scan.num_rows // scan.batch_rows)
    with row_bar(binning.verbose, "Finding bins", scan.num_rows) as advance:
        for number, batch in enumerate(map(as_table, scan.batches())):
            outline = outline or outline_with_types(batch, categorical_features, ordered_features)
            summaries.append(summarise_columns(batch, None, outline, binning.max_bins, number, n_batches))
            if len(summaries) == _SUMMARIES_AT_ONCE:
                summaries = [_merged(summaries, binning.max_bins)]
            advance(batch.n_rows)
    assert outline is not None
    whole = _merged(summaries, binning.max_bins)
    columns = tuple(shared_column(*pair, scan.num_rows) for pair in zip(outline.columns, whole, strict=True))
    schema = replace(outline, columns=columns)
    numeric = [
        summary.sketch.coding(c, binning.max_bins, coarse=False)
        for c, summary in enumerate(whole)
        if columns[c].kind != "category"
    ]
    return schema, sorted(numeric + level_codings(schema, binning.guard_levels))


def _encode(
    scan: Scan, schema: Schema, codings: list[Coding], kept: NDArray[np.intp] | None, verbose: int, team: Team
) -> tuple[Schema, list[NDArray[Any]]]:
    """Returns the schema with what was found in the rows, and each column's codes."""
    codes = [np.empty(scan.num_rows, dtype=f"u{code_size(coding)}") for coding in codings]
    found = np.zeros(len(codings), dtype=np.uint8)
    with row_bar(verbose, "Binning", scan.num_rows) as advance:
        for rows, batch in _encoded_batches(scan, schema):
            table = Table(batch)
            encode_into(table, codings, [column[rows] for column in codes], team, rows.start)
            found |= table.facts()
            if len(infinite := np.flatnonzero(found & HAS_INFINITY)):
                row = rows.start + int(np.isinf(batch.column(infinite[0])).argmax())
                raise infinity_error(schema.names[infinite[0]], row if kept is None else kept[row])
            advance(batch.n_rows)
    return schema.with_observed((found & HAS_GAPS) > 0, (found & HAS_FRACTIONS) == 0), codes


def encode_scan(
    scan: Scan, kept: NDArray[np.intp] | None, binning: Binning, categorical_features: Any, ordered_features: Any
) -> tuple[Source, Schema]:
    """Returns the codes and the schema of the `kept` rows, or with None of all."""
    scan = scan if kept is None else scan.take(kept)
    schema, codings = _agree_on_codings(scan, binning, categorical_features, ordered_features)
    with team_for(binning.n_jobs, scan.num_rows * len(codings)) as team:
        schema, codes = _encode(scan, schema, codings, kept, binning.verbose, team)
        panels = make_panels(codings, codes, team)
    return CodedSource.of(CodedScan(scan, schema, binning.guard_levels, codings, panels)), schema
