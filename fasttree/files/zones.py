"""The time zone of a column whose cells have offsets from UTC, so that its hours and weekdays are the file's own."""

import re
import zoneinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fasttree.data.derived import utc_offsets
from fasttree.files.casting import offset_text
from fasttree.files.text_rows import PADDING

_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?$")
_MOST_OFFSETS_IN_A_ZONE = 4
_ROWS_TRIED_FIRST = 8


def _seconds_ahead(ending: str) -> int:
    found = _OFFSET.search(ending)
    if found is None:  # such as Z
        return 0
    seconds = 3600 * int(found[2]) + 60 * int(found[3] or 0)
    return -seconds if found[1] == "-" else seconds


def written_offsets(cells: pa.ChunkedArray) -> NDArray[np.int64]:
    """Return the seconds by which each cell says that it is ahead of UTC."""
    if pc.all(pc.ends_with(cells, "Z")).as_py():
        return np.zeros(len(cells), np.int64)
    endings = pc.utf8_slice_codeunits(pc.utf8_rtrim(cells, PADDING), -len("+00:00"))
    distinct = pc.unique(endings)
    offsets = np.array([_seconds_ahead(ending) for ending in distinct.to_pylist()], np.int64)
    return offsets[pc.index_in(endings, distinct).to_numpy()]


def zone_with(seconds: NDArray[np.int64], offsets: NDArray[np.int64]) -> str:
    """Return a zone that has each offset at its instant: a sole offset itself, and UTC if none fits."""
    distinct, first_rows = np.unique(offsets, return_index=True)
    if not distinct.any() or len(distinct) > _MOST_OFFSETS_IN_A_ZONE or np.abs(distinct).max() >= 86_400:
        return "UTC"
    if len(distinct) == 1:
        return offset_text(int(distinct[0]), ":")
    few = np.append(first_rows, np.linspace(0, len(seconds) - 1, _ROWS_TRIED_FIRST, dtype=np.intp))
    for zone in sorted(name for name in zoneinfo.available_timezones() if "/" in name):
        if all(np.array_equal(utc_offsets(seconds[rows], zone), offsets[rows]) for rows in (few, slice(None))):
            return zone
    return "UTC"
