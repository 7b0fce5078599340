"""One column of NumPy, pandas, Arrow or polars as a RawColumn."""

import datetime
import decimal
import numbers
import re
import sys
import uuid
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.data.columns import EXACT_INTEGERS, RawColumn, as_level, is_gap, is_number_type, readable
from fasttree.data.schema import Kind, Level
from fasttree.kernels.table.distinct import distinct_objects


def _is_pandas_type(kind: type, name: str) -> bool:
    return "pandas" in sys.modules and issubclass(kind, getattr(sys.modules["pandas"], name))


def _is_temporal(kind: type) -> bool:
    plain = datetime.date | datetime.time | datetime.timedelta | np.datetime64 | np.timedelta64
    return issubclass(kind, plain) or _is_pandas_type(kind, "Period")


def _is_text(kind: type) -> bool:
    return issubclass(kind, str | bytes | uuid.UUID) or _is_pandas_type(kind, "Interval")


def _from_temporal_objects(name: str, items: list[Any], types: set[type]) -> RawColumn:
    """Read dates, times or durations. None is the only gap among the `items`."""
    import pyarrow as pa

    if any(_is_pandas_type(kind, "Period") for kind in types):
        items = [getattr(item, "start_time", item) for item in items]
    if any(issubclass(kind, datetime.datetime) for kind in types):  # Arrow would cut them to dates
        items = [
            datetime.datetime.combine(item, datetime.time()) if type(item) is datetime.date else item for item in items
        ]
    if len({item.utcoffset() is None for item in items if isinstance(item, datetime.datetime)}) > 1:
        raise ValueError(f"Column {name!r} mixes times with a zone and without one. Give all of them a zone, or none.")
    try:
        if types in ({np.datetime64}, {np.timedelta64}):  # NumPy finds a unit that suits them all
            gap = types.pop()("NaT")
            return from_numpy(name, np.array([gap if item is None else item for item in items]))
        array = pa.array(items)
        if any(getattr(item, "nanosecond", 0) or getattr(item, "nanoseconds", 0) for item in items):
            is_instant = pa.types.is_timestamp(array.type)
            array = pa.array(items, pa.timestamp("ns", array.type.tz) if is_instant else pa.duration("ns"))
    except (pa.ArrowException, TypeError) as error:
        raise TypeError(f"Column {name!r} mixes dates and times of different kinds: {error}") from None
    return from_arrow(name, array)


def _from_objects(name: str, values: NDArray[np.object_]) -> RawColumn:
    items = values.tolist()
    types = {str} if str in map(type, items[:100]) else set(map(type, items))
    if any(map(_is_text, types)):
        with suppress(TypeError):  # a cell that has no hash, which is refused below
            levels, codes = distinct_objects(items)
            return RawColumn(name, "category", codes, tuple(map(as_level, levels)))
    if types <= {float, type(None)}:
        return RawColumn(name, "number", values.astype(np.float64))

    missing = np.fromiter(map(is_gap, items), np.bool_, len(items))
    known = values[~missing]
    types = set(map(type, known))
    if types and all(map(_is_temporal, types)):
        return _from_temporal_objects(name, np.where(missing, np.array(None), values).tolist(), types)
    if not all(map(is_number_type, types)):
        row = next(row for row, item in enumerate(items) if not missing[row] and not is_number_type(type(item)))
        raise TypeError(
            f"Column {name!r} holds a {type(items[row]).__name__} in row {row}. Each cell of the argument must be "
            "a string, a number, a date or missing, and dates cannot be mixed with numbers."
        )
    integral = all(issubclass(kind, numbers.Integral | np.bool_) for kind in types)
    filled = np.zeros(len(items), np.int64 if integral and types else np.float64)
    try:
        filled[~missing] = known
    except OverflowError:
        filled = np.zeros(len(items))
        filled[~missing] = [min(max(item, -sys.float_info.max), sys.float_info.max) for item in known]
    # Only Python's own floats are sure to fit, and integers that are small.
    may_merge = filled.dtype.kind == "f" and (decimal.Decimal in types or np.any(np.abs(filled) >= EXACT_INTEGERS))
    is_merged = bool(may_merge) and len(np.unique(filled[~missing])) < len(set(known))
    kind: Kind = "boolean" if types and types <= {bool, np.bool_} else "number"
    return RawColumn(name, kind, filled, missing=missing if missing.any() else None, is_merged=is_merged)


def from_numpy(name: str, values: NDArray[Any]) -> RawColumn:
    if isinstance(values, np.ma.MaskedArray):
        mask = np.ma.getmaskarray(values)
        if values.dtype.kind in "biuf":
            return replace(from_numpy(name, values.data), missing=mask)
        return _from_objects(name, np.where(mask, np.array(None), values.data.astype(object)))
    kind = values.dtype.kind
    if kind in "biuf":
        return RawColumn(name, "boolean" if kind == "b" else "number", readable(values))
    if kind in "Mm":
        return RawColumn(name, "datetime" if kind == "M" else "duration", readable(values))
    if kind in "OUST":
        return _from_objects(name, values.astype(object, copy=False))
    if kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} holds complex numbers, which have no order.")
    raise _unusable_type(name, values.dtype)


def _arrow_levels(dictionary: Any) -> tuple[Level | None, ...]:
    if getattr(dictionary.type, "extension_name", "").startswith("pandas."):
        return tuple(map(as_level, _as_pandas(dictionary)))
    return tuple(map(as_level, dictionary.to_pylist()))


def _as_pandas(array: Any) -> Any:
    """Return a Series of periods or intervals, whose Arrow types exist only once pandas has registered them."""
    return sys.modules["pandas"].Series(array.type.to_pandas_dtype().__from_arrow__(array))


def _from_dictionaries(name: str, chunks: list[Any], ordered: bool) -> RawColumn:
    """Join dictionary chunks. Arrow cannot, if their levels together outnumber their index type or hold a null."""
    import pyarrow as pa

    levels: list[Level | None] = []
    own: tuple[Level | None, ...] = ()
    parts, longest, dictionary = [], own, None
    for chunk in chunks:
        if dictionary is None or not chunk.dictionary.equals(dictionary):
            dictionary, own = chunk.dictionary, _arrow_levels(chunk.dictionary)
            levels += own
            longest = max(longest, own, key=len)
        # The indices are read apart from the levels, since converting the two together makes a level of null.
        codes, start = chunk.indices.cast(pa.int32()).fill_null(-1).to_numpy(), len(levels) - len(own)
        parts.append(np.where(codes < 0, codes, codes + start) if start else codes)
    codes = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.int32), *parts])
    return RawColumn(name, "category", codes, tuple(levels), declared=True, order=longest if ordered else ())


def _from_text(name: str, array: Any) -> RawColumn:
    import pyarrow as pa

    if "view" in str(array.type) or ("large" not in str(array.type) and array.nbytes >= 2**31):
        try:
            array = array.cast(pa.large_binary())
        except pa.ArrowNotImplementedError:  # as in Arrow 16
            array = pa.array(array.to_pylist(), pa.large_binary())
    encoded = array.dictionary_encode()
    parts = getattr(encoded, "chunks", [encoded])
    if len(parts) > 1:  # with no rows there are none, which Arrow 16 cannot combine
        parts = [encoded.combine_chunks()]  # the codes, which are smaller than the text
    return replace(_from_dictionaries(name, parts, False), declared=False)


def _from_extension(name: str, array: Any) -> RawColumn:
    extension = array.type.extension_name
    if extension.startswith("pandas."):
        return from_pandas(name, _as_pandas(array))
    if extension == "arrow.uuid":
        return _from_objects(name, np.array(array.to_pylist(), dtype=object))
    if extension in ("arrow.json", "arrow.bool8"):
        return from_arrow(name, array.storage if extension == "arrow.json" else array.storage.cast("bool"))
    raise _unusable_type(name, array.type)


def _unusable_type(name: str, kind: Any) -> TypeError:
    return TypeError(f"Column {name!r} has the type {kind}, which is not numbers, text or dates. Drop or convert it.")


def from_arrow(name: str, array: Any) -> RawColumn:
    import pyarrow as pa

    types = pa.types
    if types.is_dictionary(array.type):
        return _from_dictionaries(name, getattr(array, "chunks", [array]), array.type.ordered)
    if re.fullmatch(r"(large_|fixed_size_)?(string|binary)(_view|\[\d+\])?", str(array.type)):
        return _from_text(name, array)
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _from_extension(name, array)
    if types.is_null(kind) or types.is_decimal(kind):
        doubles = array.cast(pa.string()).cast(pa.float64())
        is_merged = getattr(kind, "precision", 0) > sys.float_info.dig and len(doubles.unique()) < len(array.unique())
        return replace(from_arrow(name, doubles), is_merged=is_merged)
    if types.is_floating(kind):
        return from_numpy(name, array.to_numpy(zero_copy_only=False))
    if types.is_integer(kind) or types.is_boolean(kind):
        missing = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
        filled = array if missing is None else array.fill_null(False if types.is_boolean(kind) else 0)
        return replace(from_numpy(name, filled.to_numpy(zero_copy_only=False)), missing=missing)
    if types.is_time(kind):
        ticks = array.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
        return RawColumn(name, "time", ticks.to_numpy(zero_copy_only=False))
    if types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind):
        return replace(from_numpy(name, array.to_numpy(zero_copy_only=False)), timezone=getattr(kind, "tz", None))
    raise _unusable_type(name, kind)


def from_series(name: str, series: Any) -> RawColumn:
    """Read a column of polars, or of another library whose columns have `to_arrow`."""
    kind = str(getattr(series, "dtype", ""))
    if kind == "Object":  # Arrow would be given the objects' addresses
        raise _unusable_type(name, kind)
    if kind in ("Int128", "UInt128"):  # which Arrow lacks
        return _from_objects(name, np.array(series.to_list(), dtype=object))
    column = from_arrow(name, series.to_arrow())
    return replace(column, order=tuple(series.dtype.categories)) if kind.startswith("Enum") else column


def from_pandas(name: str, series: Any) -> RawColumn:
    if isinstance(series.dtype, np.dtype):
        return from_numpy(name, series.to_numpy())
    pandas = sys.modules["pandas"]
    if isinstance(series.dtype, pandas.CategoricalDtype):
        levels = tuple(map(as_level, series.array.categories.tolist()))
        order = levels if series.dtype.ordered else ()
        return RawColumn(name, "category", series.array.codes, levels, declared=True, order=order)
    if isinstance(series.dtype, pandas.SparseDtype):
        return from_numpy(name, np.asarray(series))
    if isinstance(series.dtype, pandas.PeriodDtype):
        return from_numpy(name, series.dt.start_time.to_numpy())
    if isinstance(series.dtype, pandas.IntervalDtype):
        return from_pandas(name, series.astype("category"))
    import pyarrow as pa

    return from_arrow(name, pa.array(series))
