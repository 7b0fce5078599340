"""What an Arrow type holds, and its values as text on any system."""

from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fasttree.data.derived import utc_offsets

Values = TypeVar("Values", pa.Array, pa.ChunkedArray)

_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def offset_text(seconds: int, separator: str) -> str:
    """Write an offset from UTC as +0530, or with a separator as +05:30."""
    hours, minutes = divmod(abs(seconds) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}{separator}{minutes:02}"


def as_text(values: Values) -> Values:
    """Cast to text as Arrow does. For a zone, even UTC, Arrow needs a system database, so Python's is used."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    zone = getattr(values.type, "tz", None)
    if zone is None:
        return values.cast(pa.string())
    ticks, scale = values.cast(pa.int64()), _TICKS_A_SECOND[values.type.unit]
    offsets = utc_offsets(np.asarray(ticks.fill_null(0)) // scale, zone)
    clocks = pc.add(ticks, pa.array(offsets * scale)).cast(pa.timestamp(values.type.unit)).cast(pa.string())
    distinct, places = np.unique(offsets, return_inverse=True)
    endings = ["Z" if zone == "UTC" else offset_text(offset, "") for offset in distinct.tolist()]
    return pc.binary_join_element_wise(clocks, pa.array(endings, pa.string()).take(places), "")
