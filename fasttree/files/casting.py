"""Arrow values as text, on any system."""

from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasttree.data.derived import utc_offsets

Values = TypeVar("Values", pa.Array, pa.ChunkedArray)

_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def as_text(values: Values) -> Values:
    """Arrow's own cast. For a time zone, even UTC, that needs a system database, so Python's is asked instead."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    zone = getattr(values.type, "tz", None)
    if zone is None:
        return values.cast(pa.string())
    ticks, scale = values.cast(pa.int64()), _TICKS_A_SECOND[values.type.unit]
    offsets = utc_offsets(np.asarray(ticks.fill_null(0)) // scale, zone)
    clocks = pc.add(ticks, pa.array(offsets * scale)).cast(pa.timestamp(values.type.unit)).cast(pa.string())
    distinct, places = np.unique(offsets, return_inverse=True)
    endings = [
        "Z" if zone == "UTC" else f"{'-' if offset < 0 else '+'}{abs(offset) // 3600:02}{abs(offset) // 60 % 60:02}"
        for offset in distinct.tolist()
    ]
    return pc.binary_join_element_wise(clocks, pa.array(endings, pa.string()).take(places), "")
