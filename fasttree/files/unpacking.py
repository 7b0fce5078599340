"""Standard input, pipes and archives as plain files that can be read more than once."""

import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from contextlib import ExitStack, nullcontext
from typing import IO, Literal

import pyarrow as pa

from fasttree.data.messages import Message
from fasttree.files.read_options import ReadOptions

_CODECS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY&SY": "bz2", rb"\x28\xb5\x2f\xfd": "zstd", rb"\xfd7zXZ\0": "xz"}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_UNREAD_FORMATS = {  # by how they start: the name, and what reads them
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0": ("Stata", "pandas.read_stata"),
    rb"\$FL[23]@\(#\)": ("SPSS", "pandas.read_spss"),
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": ("SAS", "pandas.read_sas"),
}
_LEAST_LIMIT_MB, _MOST_GROWTH = 100, 500
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, UnicodeError)


def scratch_path(cleanup: ExitStack) -> str:
    folder = tempfile.TemporaryDirectory(prefix="fasttree-", ignore_cleanup_errors=True)
    return os.path.join(cleanup.enter_context(folder), "table")


def _start(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(32)


def unpacking_limit(path: str, label: str, options: ReadOptions) -> tuple[int, ValueError]:
    """Return the bytes that a file may grow to, and the error to raise if it grows further."""
    limit = options.max_unpacked_mb or max(_LEAST_LIMIT_MB, _MOST_GROWTH * os.path.getsize(path) // 10**6)
    return limit * 10**6, ValueError(
        Message(
            "{label} unpacks to over {limit:,} MB. If that is expected, raise the limit with `max_unpacked_mb`.",
            label=label,
            limit=limit,
        )
    )


def _unpacked(path: str, label: str, options: ReadOptions, cleanup: ExitStack) -> str:
    """Return the path of a decompressed copy, or of the file itself if it is not compressed."""
    limit, too_large = unpacking_limit(path, label, options)
    start = _start(path)
    stream: IO[bytes]
    if codec := next((codec for magic, codec in _CODECS.items() if re.match(magic, start)), None):
        stream = lzma.open(path) if codec == "xz" else pa.CompressedInputStream(pa.OSFile(path), codec)  # noqa: SIM115
    elif start.startswith(b"PK\3\4"):
        archive = cleanup.enter_context(zipfile.ZipFile(path))
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise too_large
        members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if _WORKBOOK_PARTS & set(members):
            return path
        if len(members) != 1:
            raise ValueError(f"{label} is an archive of {len(members)} files, not a table. Unpack the one you mean.")
        stream = archive.open(members[0])
    else:
        return path
    with stream, open(scratch_path(cleanup), "wb") as copy:
        while copy.write(stream.read(2**20)):
            if copy.tell() > limit:
                raise too_large
    # A compressed workbook is an archive in its turn.
    is_nested = codec and _start(copy.name).startswith(b"PK\3\4")
    return _unpacked(copy.name, label, options, cleanup) if is_nested else copy.name


def unpack(
    path: str, label: str, options: ReadOptions, cleanup: ExitStack
) -> tuple[str, Literal["text", "parquet", "arrow", "workbook"]]:
    """Return a plain file with the table, and its format. Content decides, since extensions are often wrong."""
    if path == "-" or not os.path.isfile(path):
        with (
            nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as pipe,
            open(scratch_path(cleanup), "wb") as copy,
        ):
            shutil.copyfileobj(pipe, copy)
        path = copy.name
    try:
        path = _unpacked(path, label, options, cleanup)
    except (*DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise
        raise ValueError(f"{label} is a damaged, locked or incomplete archive: {error}") from None
    start = _start(path)
    if re.match(rb"PAR1[\0-\x1f]", start):
        return path, "parquet"
    if start.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")):
        return path, "arrow"
    for magic, (name, reader) in _UNREAD_FORMATS.items():
        if re.match(magic, start):
            raise ValueError(f"{label} is in {name}'s format. Read it with {reader}, or save it as CSV or Parquet.")
    return path, "workbook" if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")) else "text"
