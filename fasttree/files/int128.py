"""The 128-bit integers that polars writes to Parquet, which Arrow has no type for.

They are stored as 16 bytes, lowest first. Only the writer's Arrow schema, in the footer, says that they are integers
and whether they have a sign. pyarrow refuses that schema whole, so it is hidden from pyarrow and read here.
"""

import base64
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

AS_DECIMAL = pa.decimal256(39, 0)  # holds every value, with a sign or without

_SCHEMA_KEY, _HIDDEN_KEY = b"ARROW:schema", b"ARROW:unused"  # of one length, so that the footer stays valid
# The positions of fields in the tables of Arrow's Message.fbs and Schema.fbs.
_MESSAGE_HEADER, _SCHEMA_FIELDS = 2, 1
_FIELD_NAME, _FIELD_TYPE_TAG, _FIELD_TYPE = 0, 2, 3
_INT_WIDTH, _INT_IS_SIGNED = 0, 1
_INT_TAG = 2


def footer_with_hidden_schema(source: pa.NativeFile) -> pq.FileMetaData:
    size = int.from_bytes(source.read_at(4, source.size() - 8), "little") + 8
    footer = source.read_at(size, source.size() - size).replace(_SCHEMA_KEY, _HIDDEN_KEY)
    return pq.read_metadata(pa.BufferReader(b"PAR1" + footer))


def _signs_by_column(message: bytes) -> dict[str, bool]:
    """Walk the FlatBuffers message of an Arrow schema."""

    def number(form: str, at: int) -> int:
        return struct.unpack_from(form, message, at)[0]

    def follow(pointer: int) -> int:
        return pointer + number("<I", pointer)

    def member(table: int, position: int) -> int:
        """Return where a field of a table is; 0 if it is left out, as one with its default value is."""
        directory, entry = table - number("<i", table), 4 + 2 * position
        offset = number("<H", directory + entry) if entry < number("<H", directory) else 0
        return table + offset if offset else 0

    schema = follow(member(follow(0), _MESSAGE_HEADER))
    fields = follow(member(schema, _SCHEMA_FIELDS))
    signs = {}
    for k in range(number("<I", fields)):
        field = follow(fields + 4 + 4 * k)
        if message[member(field, _FIELD_TYPE_TAG)] != _INT_TAG:
            continue
        integer = follow(member(field, _FIELD_TYPE))
        if number("<i", member(integer, _INT_WIDTH)) == 128:
            text, is_signed = follow(member(field, _FIELD_NAME)), member(integer, _INT_IS_SIGNED)
            name = message[text + 4 : text + 4 + number("<I", text)].decode()
            signs[name] = is_signed != 0 and message[is_signed] != 0
    return signs


def int128_columns(file: pq.ParquetFile) -> dict[str, bool]:
    """Return the columns of 128-bit integers, each with whether it has a sign."""
    hidden = (file.metadata.metadata or {}).get(_HIDDEN_KEY)
    if hidden is None:
        return {}
    try:
        signs = _signs_by_column(base64.b64decode(hidden)[8:])  # after a marker and the length
    except (struct.error, IndexError, ValueError):
        raise pa.ArrowInvalid("its Arrow schema is damaged") from None
    return {
        field.name: signs[field.name]
        for field in file.schema_arrow
        if field.name in signs and field.type == pa.binary(16)
    }


def as_decimals(values: pa.ChunkedArray, is_signed: bool) -> pa.Array:
    """Return the integers exactly. A decimal is stored as they are, but in twice the bytes."""
    words = np.zeros((len(values), 4), "<i8")
    words[:, :2] = np.frombuffer(b"".join(values.fill_null(bytes(16)).to_pylist()), "<i8").reshape(-1, 2)
    if is_signed:
        words[words[:, 1] < 0, 2:] = -1
    filled = np.packbits(values.is_valid().to_numpy(), bitorder="little")
    return pa.Array.from_buffers(AS_DECIMAL, len(values), [pa.py_buffer(filled), pa.py_buffer(words)])
