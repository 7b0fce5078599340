"""A column of cells as the levels of a category."""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from fasttree.data.schema import Column
from fasttree.files.cell_column import SAMPLE_CELLS, CellColumn, composed, tidied
from fasttree.files.read_options import shown
from fasttree.files.text_rows import PADDING

_MOST_LEVELS_COMPARED = 2000
TRUE_AND_FALSE = {"true": True, "false": False}
BOOLEAN_WORDS = TRUE_AND_FALSE | {"yes": True, "no": False, "y": True, "n": False, "t": True, "f": False}
_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")


def _loosely(level: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", level).casefold().translate(_STRAIGHT).rstrip(".。").split())


def as_levels(cells: CellColumn) -> pa.ChunkedArray:
    """Return the tidied cells. Spellings of yes and no are merged; other levels that look alike get a notice."""
    if len(cells.sample) > SAMPLE_CELLS // 2 and pc.count_distinct(cells.sample).as_py() > 0.95 * len(cells.sample):
        # Names or free text: finding the distinct cells would cost more than it saves.
        return pa.chunked_array([tidied(chunk, cells.gap_words) for chunk in cells.raw.chunks], pa.string())
    if len(cells.tidy) > _MOST_LEVELS_COMPARED:
        return cells.spread(cells.tidy)
    levels = cells.tidy.to_pylist()
    alike: dict[str, list[str]] = {}
    for level in dict.fromkeys(filter(None, levels)):
        alike.setdefault(_loosely(level), []).append(level)
    twins = next((group for group in alike.values() if len(group) > 1), None)
    if twins and set(alike) in ({"yes", "no"}, {"y", "n"}):
        usual = {
            key: max(group, key=lambda level: cells.count(pc.equal(cells.tidy, level))) for key, group in alike.items()
        }
        return cells.spread(pa.array([level and usual[_loosely(level)] for level in levels], pa.string()))
    if twins:
        cells.notices.append(
            f"Column {cells.name!r} has both {shown(twins[0])} and {shown(twins[1])}, which count as different "
            "levels. If they mean the same, spell them alike."
        )
    return cells.spread(cells.tidy)


def as_known_levels(cells: CellColumn, column: Column) -> pa.ChunkedArray:
    """Return the cells, spelled as a model's levels where they are those.

    A level is never a gap, and is found despite spaces, a whole number's ".0" or a boolean's case.
    """
    known = {level for level in column.levels if isinstance(level, str)}
    spellings = cells.spellings.to_pylist()
    if known.issuperset(spellings):
        return cells.raw
    are_booleans = all(level.lower() in BOOLEAN_WORDS for level in known)

    def key(level: str) -> str:
        level = composed(level.strip(PADDING))
        return level.lower() if are_booleans else re.sub(r"^(-?\d+)\.0+$", r"\1", level)

    by_key = {key(level): level for level in sorted(known, reverse=True)}

    def level_of(cell: str | None, tidy: str | None) -> str | None:
        if cell is None or cell in known:
            return cell
        return tidy if tidy in known else by_key.get(key(cell), tidy)

    return cells.spread(pa.array(list(map(level_of, spellings, cells.tidy.to_pylist())), pa.string()))
