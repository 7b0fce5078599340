"""Finding a text file's encoding, and turning the file into UTF-8."""

import codecs
import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice

import chardet

from fasttree.data.messages import Message
from fasttree.files.read_options import ReadOptions, shown
from fasttree.files.unpacking import scratch_path

_SAMPLE_LINES = 2000
_LEAST_CONFIDENCE = 0.01  # below it chardet has found no language, and only its own default is worth taking
_SURE_CONFIDENCE = 0.05  # below it a guess rests on a few letters
_CLOSE_RIVAL = 0.4  # as a share of the best guess's confidence
_DEFAULT = "cp1252"  # chardet's. It serves so many languages that a few letters often fit a neighbour better
_CELL = re.compile(rb'[^,;\t"\n]*[,;\t"\n]?')


def _blocks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while block := file.read(2**17):
            yield block + file.readline()


def _is_plain(text: bytes) -> bool:
    return text.isascii() and b"\0" not in text.rstrip(b"\0")


def _telling_cells(path: str) -> list[bytes]:
    """Return the distinct cells that are not ASCII. The others say nothing of the encoding, and would drown these."""
    lines = (line for block in _blocks(path) if not _is_plain(block) for line in block.splitlines(keepends=True))
    cells = _CELL.findall(b"".join(islice((line for line in lines if not _is_plain(line)), _SAMPLE_LINES)))
    return [cell for cell in dict.fromkeys(cells) if not _is_plain(cell)]


def is_unicode(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf")


def _examples(cells: list[bytes], encoding: str) -> str:
    return ", ".join(shown(cell.decode(encoding, "replace").rstrip(',;\t"\r\n')) for cell in cells[:3])


def _usual_name(codec: str) -> str:
    return re.sub("^CP125", "Windows-125", codec.upper().removesuffix("-SIG"))


def _guesses(cells: list[bytes]) -> list[tuple[str, float]]:
    """Return chardet's encodings with its confidence in each, the likeliest first; none if the cells are not text."""
    sample = b"".join(cells)
    if b"\0" in sample:  # a wide character may have been cut at the end
        sample += bytes(-len(sample) % 4)
    ranking = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        compat_names=False,
    )
    return [(guess["encoding"], guess["confidence"]) for guess in ranking if guess["encoding"] is not None]


def _refuse_if_unsure(guesses: list[tuple[str, float]], cells: list[bytes], label: str) -> None:
    """Refuse a guess that finds no language, or that barely beats chardet's default, by which a cell is other text."""
    best, confidence = guesses[0]
    if best == _DEFAULT or confidence > _SURE_CONFIDENCE:
        return
    differing = [cell for cell in cells if cell.decode(_DEFAULT, "replace") != cell.decode(best, "replace")]
    if differing and dict(guesses).get(_DEFAULT, 0) >= _CLOSE_RIVAL * confidence:
        readings = (
            f"as {_usual_name(best)} they are {_examples(differing, best)}, and as {_usual_name(_DEFAULT)} "
            f"{_examples(differing, _DEFAULT)}"
        )
    elif confidence < _LEAST_CONFIDENCE:
        readings = f"as {_usual_name(best)} they are {_examples(cells, best)}"
    else:
        return
    raise ValueError(
        Message(
            "{label} is not in Unicode, and its cells do not tell its encoding: {readings}. Name it, as in "
            "`encoding='cp1252'` for Western Europe's Windows.",
            label=label,
            readings=readings,
        )
    )


def as_utf8(
    path: str, label: str, options: ReadOptions, cleanup: ExitStack, trained: str | None = None
) -> tuple[str, str, list[str]]:
    """Return the path of the text as valid UTF-8, the encoding that it had, and notices.

    Unicode proves itself. Other text has the encoding that a model was `trained` on, if that was not Unicode.
    """
    encoding, notices, is_text = options.encoding, list[str](), True
    if encoding is None:
        cells = _telling_cells(path)
        if not cells:
            return path, "UTF-8", []
        guesses = _guesses(cells)
        is_text = bool(guesses)
        found = guesses[0][0] if is_text else "utf-8"
        encoding = _usual_name(found)
        if not is_unicode(found) and trained and not is_unicode(trained):
            encoding = trained
        elif not is_unicode(found):
            _refuse_if_unsure(guesses, cells, label)
            notices.append(
                Message(
                    "{label} is read as {name}: {examples}. If that is wrong, give `encoding`.",
                    label=label,
                    name=encoding,
                    examples=_examples(cells, found),
                )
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
                Message(
                    "{label}, line {line:,}: the text is not valid {name}. Mend the line, or name the file's encoding "
                    "with `encoding`.",
                    label=label,
                    line=line,
                    name=encoding,
                )
            ) from None
    return path if in_place else copy_path, encoding, notices
