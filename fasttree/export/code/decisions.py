"""What exported code needs to know of how a model decides."""

from typing import Any

import numpy as np

from fasttree.data.derived import derived_name
from fasttree.data.schema import Column, Level, Schema
from fasttree.data.spelled import level_key, spelled_value, zone_of
from fasttree.export.text import printed_values
from fasttree.kernels.base.constants import SUBSET
from fasttree.model.model import COST_TIE, Model


def cost_tolerance(model: Model) -> float:
    """Return how near the least an expected cost must be to tie with it, as in `Model.decide`."""
    return 0.0 if model.costs is None else float(COST_TIE * np.abs(model.costs).max())


def fixed_offset(timezone: str | None) -> int | None:
    """The seconds by which a zone is ahead of UTC; None if its clocks have ever changed."""
    offset = zone_of(timezone or "UTC").utcoffset(None)
    return None if offset is None else int(offset.total_seconds())


def required_offset(part: str, column: Column, target: str) -> int:
    """Return a column's offset from UTC for a `target` that knows no time zones, or raise if it is not fixed."""
    if (offset := fixed_offset(column.timezone)) is None:
        raise ValueError(
            f"{target} cannot work out {derived_name(part, [column.name])} in the time zone {column.timezone}. "
            "Convert the column to local times without a zone, and fit again; or use export_python."
        )
    return offset


def _meaning(level: Level) -> Any:
    """What all spellings of a level share."""
    value = spelled_value(level)
    return level_key(level) if value is None else value


def needed_levels(model: Model, strict: bool) -> dict[int, list[int]]:
    """For each tested column, the places of the levels that exported code must know.

    A level that no subset lists goes with the gaps, as an unseen one does, unless `strict` must tell them apart.
    """
    schema = model.schema
    listed: dict[int, set[int]] = {position: set() for position in model.tested_columns}
    for tree in model.trees:
        for node in np.flatnonzero(tree.route & SUBSET).tolist():
            listed[int(tree.feature[node])].update(tree.listed_levels(node).tolist())
    needed = {}
    for position, places in listed.items():
        column = schema.columns[position]
        if strict or model.blends or column.kind != "category" or schema.derivation(position):
            needed[position] = list(range(len(column.levels)))
            continue
        keys = {_meaning(column.levels[place]) for place in places}  # another spelling must not pass for them
        needed[position] = [place for place, level in enumerate(column.levels) if _meaning(level) in keys]
    return needed


def spellings(schema: Schema, position: int) -> list[list[Level]]:
    """For each level, the ways in which a table may write it. pandas gives whole edges ".0" once there is a gap."""
    places, found = schema.level_places(position), []
    for place, level in enumerate(schema.columns[position].levels):
        others: list[str] = []
        match level_key(level):
            case (opening, float(left), float(right), closing):
                others = [f"{opening}{write(left)}, {write(right)}{closing}" for write in (repr, printed_values.exact)]
        found.append(list(dict.fromkeys([level, *(other for other in others if places.get(other) == place)])))
    return found
