"""Standard input, pipes and archives as plain files that can be read more than once."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from contextlib import ExitStack
from typing import IO, Literal

Format = Literal["text", "parquet", "workbook"]

_COMPRESSED = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9]1AY&SY": bz2.open, rb"\xfd7zXZ\0": lzma.open}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError, RuntimeError, ValueError)


def scratch_path(cleanup: ExitStack) -> str:
    folder = tempfile.TemporaryDirectory(prefix="fasttree-", ignore_cleanup_errors=True)
    return os.path.join(cleanup.enter_context(folder), "table")


def _copied(stream: IO[bytes], cleanup: ExitStack) -> str:
    path = scratch_path(cleanup)
    with open(path, "wb") as copy:
        shutil.copyfileobj(stream, copy, 2**20)
    return path


def _start(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(10)


def _opened_archive(path: str, cleanup: ExitStack) -> str | list[str]:
    """The path of what a compressed file holds, or the names of its members if there is not just one."""
    start = _start(path)
    for magic, opener in _COMPRESSED.items():
        if re.match(magic, start):
            with opener(path) as stream:  # type: ignore[operator]
                return _copied(stream, cleanup)
    if not start.startswith(b"PK\3\4"):
        return path
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if _WORKBOOK_PARTS & set(members):
            return path
        if len(members) != 1:
            return members
        with archive.open(members[0]) as member:
            return _copied(member, cleanup)


def unpack(path: str, label: str, cleanup: ExitStack) -> tuple[str, Format]:
    """A plain file with the table, and its format. Content decides, since extensions are often wrong."""
    if path == "-":
        path = _copied(sys.stdin.buffer, cleanup)
    elif not os.path.isfile(path):
        with open(path, "rb") as pipe:
            path = _copied(pipe, cleanup)
    try:
        inner = _opened_archive(path, cleanup)
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise
        raise ValueError(f"{label} is a damaged, locked or incomplete archive: {error}") from None
    if isinstance(inner, list):
        raise ValueError(f"{label} is an archive of {len(inner)} files, not a table. Unpack the one you mean.")
    start = _start(inner)
    if re.match(rb"PAR1[\0-\x1f]", start):
        return inner, "parquet"
    return inner, "workbook" if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")) else "text"
