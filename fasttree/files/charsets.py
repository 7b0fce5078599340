"""Finding a text file's encoding, and turning the file into UTF-8."""

import codecs
import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import filterfalse, islice

import chardet

from fasttree.files.read_options import ReadOptions, shown
from fasttree.files.unpacking import scratch_path

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_LEGACY = ("gb18030", "big5", "cp932", "cp949", "cp1250", "cp1251", "cp1252", "cp1254")
_SAMPLE_LINES = 2000
_AMOUNT = re.compile(rb"(?=.*\d)[ -?]*+[\x80-\xff][ -?]*")  # such as £5.50, which is in no language


def _blocks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while block := file.read(2**17):
            yield block + file.readline()


def _telling_cells(path: str) -> list[bytes]:
    """The distinct cells that are not ASCII. The others say nothing of the encoding, and would drown these."""
    start = next(_blocks(path), b"")
    if start.startswith((b"\xfe", b"\xff")) or b"\0" in start[: start.find(b"\n") + 2]:
        return [start[:4096]]  # UTF-16 and UTF-32 cannot be cut at a byte
    lines = (
        line for block in _blocks(path) if not block.isascii() for line in block.splitlines() if not line.isascii()
    )
    cells = re.split(rb'[,;\t"\0\x1a]', b",".join(islice(lines, _SAMPLE_LINES)))
    return [cell for cell in dict.fromkeys(cells) if not cell.isascii()]


def as_utf8(path: str, label: str, options: ReadOptions, cleanup: ExitStack) -> tuple[str, str, list[str]]:
    """The path of the text as valid UTF-8, the encoding that it had, and notices."""
    encoding, notices = options.encoding, []
    if encoding is None:
        cells = _telling_cells(path)
        if not cells:
            return path, "UTF-8", []
        sample = b"".join(cell + b";" for cell in filterfalse(_AMOUNT.fullmatch, cells))
        found = chardet.detect(
            sample, include_encodings=_UNICODE + _LEGACY, empty_input_encoding="cp1252", compat_names=False
        )["encoding"]
        if found is None:
            raise ValueError(f"{label} is not a table: it is neither text, Parquet nor an Excel workbook.")
        encoding = re.sub("^CP125", "Windows-125", found.upper().removesuffix("-SIG"))
        if found not in _UNICODE:
            examples = ", ".join(shown(cell.decode(found, "replace")) for cell in cells[:3])
            notices.append(
                f"{label} is read as {encoding}: {examples}. If that is wrong, give {options.hint('encoding')}."
            )
    in_place = codecs.lookup(encoding).name == "utf-8"
    decoder, line, copy_path = codecs.getincrementaldecoder(encoding)(), 1, scratch_path(cleanup)
    with open(copy_path, "wb") as copy:
        try:
            for block in _blocks(path):
                text = decoder.decode(block)
                line += text.count("\n")
                if not in_place:
                    copy.write(text.encode())
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].count(b"\n")
            raise ValueError(
                f"{label}, line {line:,}: the text is not valid {encoding}. Mend the line, or name the file's "
                f"encoding with {options.hint('encoding')}."
            ) from None
    return path if in_place else copy_path, encoding, notices
