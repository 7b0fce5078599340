"""Finding a text file's encoding, and turning the file into UTF-8."""

import codecs
import re
from collections.abc import Iterator
from contextlib import ExitStack

import pyarrow as pa

from fasttree.files.read_options import ReadOptions
from fasttree.files.unpacking import scratch_path

_BLOCK = 2**18
_MARKS = (  # UTF-32's little-endian mark begins with UTF-16's
    (codecs.BOM_UTF32_LE, "UTF-32"),
    (codecs.BOM_UTF32_BE, "UTF-32"),
    (codecs.BOM_UTF16_LE, "UTF-16"),
    (codecs.BOM_UTF16_BE, "UTF-16"),
    (codecs.BOM_UTF8, "UTF-8"),
)
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_FOUR_BYTE_GB = re.compile(rb"[\x81-\x84\x90-\x9a][0-9][\x81-\xfe][0-9]")
_CONTROLS = re.compile(rb"[\x01-\x08\x0e-\x19]")


def _blocks(path: str, start: int = 0) -> Iterator[bytes]:
    """Each ends on a line end where one is near, and never within a UTF-8 character."""
    with open(path, "rb") as file:
        file.seek(start)
        while block := file.read(_BLOCK):
            block += file.readline(_BLOCK)
            for _ in range(3):
                if b"\x80" <= file.peek(1)[:1] < b"\xc0":
                    block += file.read(1)
            yield block


def _is_utf8(path: str) -> bool:
    block, n_ascii = bytearray(_BLOCK), 0
    with open(path, "rb", buffering=0) as file:  # most files are all ASCII, which needs no copies to tell
        while (size := file.readinto(block)) and block.isascii():
            n_ascii += size
    try:
        for text in _blocks(path, n_ascii):
            pa.array([text]).cast(pa.string())  # faster than `decode`
    except pa.ArrowInvalid:
        return False
    return True


def _decoded(sample: bytes, encoding: str) -> str | None:
    try:
        return codecs.getincrementaldecoder(encoding)().decode(sample + b"\n")
    except UnicodeError:
        return None


def _looks_western(sample: bytes) -> bool:
    """Western text has its accents and signs one at a time, or two or three within a word."""
    fitting = total = 0
    for run in _HIGH_RUN.finditer(sample):
        start, end = run.span()
        signs = run[0].decode("cp1252", "replace")
        beside = sample[max(start - 1, 0) : start] + sample[end : end + 1]
        in_word = (
            len(signs) <= 3 and signs.isalpha() and (beside.isalpha() or (beside.islower() and signs[1:].islower()))
        )
        total += len(signs)
        fitting += len(signs) if len(signs) == 1 or in_word or signs in ("\xa0€", "€\xa0", "\xa0°") else 0
    return 2 * fitting > total


def _looks_chinese(sample: bytes) -> bool:
    """Nearly any bytes are valid GB18030, but real text keeps largely to its common part, GB2312."""
    text = _decoded(sample, "gb18030")
    if text is None:
        return False
    wide = re.sub(r"[\0-\x7f]+", "", text)
    return len(wide.encode("gb2312", "ignore")) / 2 >= 0.4 * len(wide) or bool(_FOUR_BYTE_GB.search(sample))


def _legacy_encoding(path: str) -> str | None:
    """For a file that is not valid UTF-8; None if it fits neither candidate."""
    lines: list[bytes] = []
    for block in _blocks(path):
        if not block.isascii():
            lines += (line for line in block.splitlines() if not line.isascii())
        if sum(map(len, lines)) > _BLOCK:
            break
    sample = b"\n".join(lines)
    runs = _HIGH_RUN.findall(sample)
    if 2 * sum(_decoded(run, "utf-8") is not None and len(run) != 2 for run in runs) > len(runs) or (
        2 * sum(_decoded(line, "utf-8") is not None for line in lines) > len(lines) and not _looks_chinese(sample)
    ):
        return "UTF-8"  # with some damage, which transcoding will point to
    if _looks_western(sample) and _decoded(sample, "cp1252") is not None:
        mixed = any(re.search(rb"[\xc2\xc3][\x80-\xbf]", line) and _decoded(line, "utf-8") for line in lines)
        return "UTF-8" if mixed else "Windows-1252"
    return "GB18030" if _looks_chinese(sample) else None


def _evident_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > max(len(start) // 16, 4 * min(even, odd)):
        return "UTF-16LE" if odd > even else "UTF-16BE"
    return None


def _transcoded(path: str, encoding: str, label: str, options: ReadOptions, cleanup: ExitStack) -> str:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    copy_path = scratch_path(cleanup)
    with open(copy_path, "wb") as copy:
        try:
            for block in _blocks(path):
                text = decoder.decode(block)
                line += text.count("\n")
                copy.write(text.encode())
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].count(b"\n")
            raise ValueError(
                f"{label}, line {line:,}: the text is not valid {encoding}. Mend the line, or name the file's "
                f"encoding with {options.hint('encoding')}."
            ) from None
    return copy_path


def as_utf8(path: str, label: str, options: ReadOptions, cleanup: ExitStack) -> tuple[str, str]:
    """The path of the text as valid UTF-8, and the encoding that it had."""
    with open(path, "rb") as file:
        start = file.read(4096)
    encoding = options.encoding or _evident_encoding(start)
    if encoding is None and len(_CONTROLS.findall(start)) > max(len(start) // 50, 1):
        raise ValueError(f"{label} is not a table: it is neither text, Parquet nor an Excel workbook.")
    if (encoding is None or codecs.lookup(encoding).name == "utf-8") and _is_utf8(path):
        return path, "UTF-8"
    encoding = encoding or _legacy_encoding(path)
    if encoding is None:
        raise ValueError(
            f"{label} is not in UTF-8, UTF-16, GB18030 or Windows-1252. Name its encoding, such as "
            f"{options.hint('encoding', 'shift_jis')}, or save it as UTF-8."
        )
    return _transcoded(path, encoding, label, options, cleanup), encoding
