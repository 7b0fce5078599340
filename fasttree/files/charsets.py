"""Finding a text file's encoding, and turning the file into UTF-8."""

import codecs
import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice

import chardet

from fasttree.files.read_options import ReadOptions, shown
from fasttree.files.unpacking import scratch_path

_SAMPLE_LINES = 2000
_LEAST_CONFIDENCE = 0.01  # below it chardet has found no language, and only its own default is worth taking
_CELL = re.compile(rb'[^,;\t"\n]*[,;\t"\n]?')


def _blocks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while block := file.read(2**17):
            yield block + file.readline()


def _is_plain(text: bytes) -> bool:
    return text.isascii() and b"\0" not in text.rstrip(b"\0")


def _telling_cells(path: str) -> list[bytes]:
    """The distinct cells that are not plain ASCII. The others say nothing of the encoding, and would drown these."""
    lines = (line for block in _blocks(path) if not _is_plain(block) for line in block.splitlines(keepends=True))
    cells = _CELL.findall(b"".join(islice((line for line in lines if not _is_plain(line)), _SAMPLE_LINES)))
    return [cell for cell in dict.fromkeys(cells) if not _is_plain(cell)]


def is_unicode(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf")


def as_utf8(
    path: str, label: str, options: ReadOptions, cleanup: ExitStack, trained: str | None = None
) -> tuple[str, str, list[str]]:
    """The path of the text as valid UTF-8, the encoding that it had, and notices.

    Unicode proves itself. Other text has the encoding that a model was `trained` on, if that was not Unicode.
    """
    encoding, notices, is_text = options.encoding, [], True
    if encoding is None:
        cells = _telling_cells(path)
        if not cells:
            return path, "UTF-8", []
        sample = b"".join(cells)
        if b"\0" in sample:  # a wide character may have been cut at the end
            sample += bytes(-len(sample) % 4)
        guess = chardet.detect(
            sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True, compat_names=False
        )
        found, is_text = guess["encoding"] or "utf-8", guess["encoding"] is not None
        encoding = re.sub("^CP125", "Windows-125", found.upper().removesuffix("-SIG"))
        if not is_unicode(found) and trained and not is_unicode(trained):
            encoding = trained
        elif not is_unicode(found):
            examples = ", ".join(shown(cell.decode(found, "replace").rstrip(',;\t"\r\n')) for cell in cells[:3])
            if guess["confidence"] < _LEAST_CONFIDENCE and found != "cp1252":
                raise ValueError(
                    f"{label} is not in Unicode, and its cells do not tell its encoding: as {encoding} they are "
                    f"{examples}. Name it, as in {options.hint('encoding', 'cp1252')} for Western Europe's Windows."
                )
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
            if not is_text:
                raise ValueError(
                    f"{label} is not a table: it is neither text, Parquet nor an Excel workbook."
                ) from None
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].count(b"\n")
            raise ValueError(
                f"{label}, line {line:,}: the text is not valid {encoding}. Mend the line, or name the file's "
                f"encoding with {options.hint('encoding')}."
            ) from None
    return path if in_place else copy_path, encoding, notices
