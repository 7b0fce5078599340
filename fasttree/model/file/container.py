"""The bytes of a model file: plain data as JSON, arrays beside it, and a checksum. See docs/model-file.md."""

import hashlib
import json
import math
import os
import re
import struct
import sys
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

MAGIC = b"\x89fasttree\r\n\x1a"
VERSION = 3

_PRELUDE = struct.Struct("<12sIQQ")  # magic, version, bytes of JSON, bytes of arrays
_DIGEST_SIZE = 32
_ALIGNMENT = 8
_CHUNK = 2**24
_DTYPE = re.compile(r"[<|](b1|[iu][1248]|f[248]|[US][1-9][0-9]{0,7}|[Mm]8\[[1-9]?[0-9]{0,8}[A-Za-z]{1,2}\])")


class ModelFileError(ValueError):
    """A file or a pickle cannot be read. The message is a clause, to follow the name of what was being read."""


class NotPlainError(TypeError):
    """A value is not one that a model file can hold."""


def require(holds: Any, fault: str) -> None:
    """Refuse the file as damaged, with this fault, unless the condition holds."""
    if not holds:
        raise ModelFileError(f"is damaged: {fault}")


def check_version(version: Any) -> None:
    require(type(version) is int and version >= 1, "it has no format version")
    if version > VERSION:
        raise ModelFileError(
            f"has format version {version}, and this fasttree reads up to version {VERSION}. Upgrade fasttree"
        )


def _encode_array(array: np.ndarray, data: bytearray) -> Any:
    if array.dtype == object and array.ndim == 1:
        return {"$objects": [encode(item, data) for item in array.tolist()]}
    array = array.astype(array.dtype.newbyteorder("<"), copy=False)
    if not _DTYPE.fullmatch(array.dtype.str):
        raise NotPlainError(f"an array of {array.dtype}")
    place = {"dtype": array.dtype.str, "shape": list(array.shape), "offset": len(data)}
    data += array.tobytes()
    data += bytes(-len(data) % _ALIGNMENT)
    return {"$array": place}


def encode(value: Any, data: bytearray) -> Any:
    """Plain data as what JSON can hold. The bytes of its arrays are added to `data`."""
    if isinstance(value, np.bool_ | np.str_ | np.integer | np.floating) and not isinstance(value, np.timedelta64):
        value = value.item()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": repr(value)}
    if isinstance(value, np.ndarray):
        return _encode_array(value, data)
    if isinstance(value, list | range):
        return [encode(item, data) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": [encode(item, data) for item in value]}
    if isinstance(value, set | frozenset):
        return {"$set": sorted((encode(item, data) for item in value), key=repr)}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: encode(item, data) for key, item in value.items()}
        return {"$map": [[encode(key, data), encode(item, data)] for key, item in value.items()]}
    if getattr(value, "ndim", None) == 1 and hasattr(value, "tolist"):  # such as some of a data frame's `columns`
        return encode(value.tolist(), data)
    raise NotPlainError(f"a {type(value).__name__}")


class _Decoder:
    """Undoes `encode` for each JSON object.

    Arrays must follow one another, so that a file cannot describe more data than it holds.
    """

    def __init__(self, data: memoryview) -> None:
        self.data, self.used = data, 0

    def _array(self, dtype: Any, shape: Any, offset: Any) -> np.ndarray:
        require(isinstance(dtype, str) and _DTYPE.fullmatch(dtype), "an array has an unknown type")
        require(all(type(size) is int and size >= 0 for size in shape), "an array has an impossible shape")
        kind = np.dtype(dtype)
        size = math.prod(shape) * kind.itemsize
        require(offset == self.used, "an array is out of place")
        require(offset + size <= len(self.data), "an array is larger than the file")
        self.used += size + -size % _ALIGNMENT
        raw = self.data[offset : offset + size]
        if kind.kind in "bU":
            unit, most = ("u1", 1) if kind.kind == "b" else ("<u4", sys.maxunicode)
            require(np.frombuffer(raw, unit).max(initial=0) <= most, "an array holds impossible values")
        return np.frombuffer(raw, kind).reshape(shape).astype(kind.newbyteorder("="))

    def __call__(self, members: dict[str, Any]) -> Any:
        match members:
            case {"$array": {"dtype": dtype, "shape": list(shape), "offset": int(offset)}} if len(shape) <= 8:
                return self._array(dtype, shape, offset)
            case {"$objects": list(items)}:
                return np.fromiter(items, dtype=object, count=len(items))
            case {"$float": "nan" | "inf" | "-inf" as text}:
                return float(text)
            case {"$tuple": list(items)}:
                return tuple(items)
            case {"$set": list(items)}:
                return set(items)
            case {"$map": list(pairs)}:
                return dict(pairs)
        require(not any(key.startswith("$") for key in members), "it holds a value of an unknown kind")
        return members


def seal(header: bytes, data: bytes | bytearray) -> list[bytes | memoryview]:
    """Return the pieces of a file in order: its prelude and header, its arrays, and its checksum."""
    header += b" " * (-len(header) % _ALIGNMENT)
    start = _PRELUDE.pack(MAGIC, VERSION, len(header), len(data)) + header
    digest = hashlib.sha256(start)
    digest.update(data)
    return [start, memoryview(data), digest.digest()]


def pack(contents: dict[str, Any]) -> list[bytes | memoryview]:
    data = bytearray()
    return seal(json.dumps(encode(contents, data), separators=(",", ":"), allow_nan=False).encode("ascii"), data)


def _read_body(file: BinaryIO, prelude: bytes, size: int) -> memoryview:
    """Return the header and the arrays, once the checksum holds. Memory is taken only as bytes arrive."""
    if file.seekable():
        actual, expected = file.seek(0, os.SEEK_END), len(prelude) + size + _DIGEST_SIZE
        fault = "is cut short" if actual < expected else "is oversized"
        require(actual == expected, f"it {fault}, with {actual:,} bytes where it declares {expected:,}")
        file.seek(len(prelude))
    body, digest = bytearray(), hashlib.sha256(prelude)
    while len(body) < size and (chunk := file.read(min(size - len(body), _CHUNK))):
        body += chunk
        digest.update(chunk)
    require(file.read(_DIGEST_SIZE + 1) == digest.digest(), "its checksum does not match its contents")
    return memoryview(body)


def unpack(file: BinaryIO) -> Any:
    prelude = file.read(_PRELUDE.size)
    if MAGIC.startswith(prelude[: len(MAGIC)]):
        require(len(prelude) == _PRELUDE.size, "it is empty or cut short")
    if not prelude.startswith(MAGIC):
        hint = ". It looks like a pickle, which pickle or joblib can open" if prelude.startswith(b"\x80") else ""
        raise ModelFileError(f"is not a fasttree model file{hint}")
    _, version, header_size, data_size = _PRELUDE.unpack(prelude)
    check_version(version)
    try:
        body = _read_body(file, prelude, header_size + data_size)
        return json.loads(str(body[:header_size], "utf-8"), object_hook=_Decoder(body[header_size:]))
    except ModelFileError:
        raise
    except MemoryError:
        raise ModelFileError(f"is oversized: its {header_size + data_size:,} bytes do not fit in memory") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"is damaged: its header cannot be read ({error})") from None
