"""CSV and its relatives, as cells of text."""

import os
import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fasttree.data.messages import Message
from fasttree.files.read_options import SEPARATORS, WHITESPACE, ReadOptions, shown
from fasttree.files.splitting import find_separator, records, split
from fasttree.files.table_bounds import HEAD_ROWS, MOST_NOTES, count_notes, find_layout, notes_notice
from fasttree.files.text_rows import PADDING, Block, is_blank, offsets_and_bytes, text_table

_HEAD_CHARACTERS, _BLOCK_CHARACTERS, _LONGEST_ROW = 2**18, 2**21, 2**26
_TAIL_BYTES = 2**15
_SEPARATOR_LINE = re.compile(r'"?sep=([\t -!#-~])"?[\r\n]*', re.IGNORECASE)  # Excel's
_OTHER_FORMAT = re.compile(r'\s*(\{\s*"|\[\s*\{|<(!doctype|html|table|\?xml)|%PDF)', re.IGNORECASE)
_LIBSVM = re.compile(r"(#.*|[-+\d.,e]*([ \t]+(qid|\d+):[-+.\deE]+)*([ \t]+#.*)?)\s*")


def _has_row_names(rows: list[list[str]], any_names: bool) -> bool:
    """Tell whether each row starts with a name that has no heading, as R's write.table gives it."""
    header, *body = rows or [[]]
    return (
        len(body) > 1
        and all(len(row) == len(header) + 1 for row in body)
        and not is_blank(row[-1] for row in body)
        and len({row[0] for row in body}) == len(body)
        and (any_names or (len(header) > 1 and all(row[0].isdecimal() for row in body)))
    )


def _may_be_misquoted(column: pa.ChunkedArray) -> bool:
    """Tell whether a cell has a line break, as after an unclosed quote, or a quote that spaces hid from pyarrow."""
    if not pa.types.is_string(column.type):
        return False
    texts = (offsets_and_bytes(cells)[1] for cells in column.chunks if len(cells))
    is_suspect = any(text.min(initial=255) <= ord("\r") or (text == ord('"')).any() for text in texts)
    return is_suspect and bool(pc.any(pc.match_substring_regex(column, '[\r\n]|^ +"')).as_py())


def _refuse_other_format(lines: list[str], label: str) -> None:
    if _OTHER_FORMAT.match("".join(lines[:3])):
        raise ValueError(f"{label} is not a table of separated values: it starts with {shown(lines[0].strip())}.")


def _separator_of(lines: list[str], given: str | None, label: str) -> str:
    """Return the separator that was given or declared, or else find it."""
    if given == " " and any(re.search("^ |  ", line) for line in lines):  # either gaps or alignment
        header, *rows = [record.cells for record in records(lines, " ") if not is_blank(record.cells)] or [[]]
        return " " if all(header[1:]) and all(len(row) == len(header) for row in rows) else WHITESPACE
    if given:
        return given
    if all(map(_LIBSVM.fullmatch, lines)) and any(re.match(r"[^#]*:", line) for line in lines):
        raise ValueError(
            f"{label} is in LIBSVM's format, not a table. Read it with sklearn.datasets.load_svmlight_file."
        )
    separator, in_doubt = find_separator(lines)
    if in_doubt:
        raise ValueError(
            Message(
                "{label} may hold one column, or several separated by spaces. Give `separator='comma'` for one, or "
                "`separator='whitespace'` for several.",
                label=label,
            )
        )
    return separator


class Delimited:
    """A file of separated values in valid UTF-8, whose first and last lines have been read for its layout."""

    def __init__(self, path: str, label: str, options: ReadOptions) -> None:
        self._path, self._label, self._options = path, label, options
        self.n_bytes = os.path.getsize(path)
        self._skipped: set[int] = set()
        if options.skip_lines:
            self._skipped = options.skipped(self._count_lines(), label)
        first_line = options.header_line or 1
        lines = self._head_lines(first_line)
        _refuse_other_format(lines, label)
        given = options.separator_mark
        if lines and (declared := _SEPARATOR_LINE.fullmatch(lines[0])):
            lines, first_line, given = lines[1:], first_line + 1, given or declared[1]
        self.separator = _separator_of(lines, given, label)
        head = [record for record in records(lines, self.separator, first_line) if not is_blank(record.cells)]
        if not head and not is_blank(lines) and any(line.count('"') % 2 for line in lines):
            raise self._unclosed(first_line + next(n for n, line in enumerate(lines) if line.count('"') % 2))
        rows = [record.cells for record in head]
        any_names = bool(rows) and (lines[0].startswith('"') or (self.separator != "," and len(rows[0]) > 1))
        self._n_left_out = int(options.header_line != 0 and _has_row_names(rows, any_names))
        head[1:] = [record._replace(cells=record.cells[self._n_left_out :]) for record in head[1:]]
        self.layout = find_layout(head, label, "line", options)
        self.names, self.notices = self.layout.names, self.layout.notices
        self.head = [record for record in head if record.line > self.layout.last_header_line]
        self._longest_line = max(map(len, lines))
        self._skip_notes()
        if self._n_left_out:
            self.notices.append(
                f"{label} has one heading fewer than cells. Left out the first cells, as R's row names."
            )
        words = {mark: word + "s" for word, mark in SEPARATORS.items()} | {WHITESPACE: WHITESPACE}
        self.details: list[str] = []
        if self.separator != ",":
            self.details.append(f"separated by {words.get(self.separator, repr(self.separator))}")

    def _lines(self, first_line: int) -> Iterator[str]:
        """Yield the lines. One that is skipped comes as an empty one, so that the others keep their numbers."""
        with open(self._path, encoding="utf-8-sig", newline="") as file:
            lines = islice(iter(partial(file.readline, _LONGEST_ROW), ""), min(first_line - 1, 2**62), None)
            for number, line in enumerate(lines, first_line):
                if len(line) == _LONGEST_ROW:
                    raise ValueError(
                        f"{self._label} is not a table: it has a line of over {_LONGEST_ROW:,} characters."
                    )
                yield "\n" if number in self._skipped else line

    def _count_lines(self) -> int:
        """Return the number of the last line that is not blank."""
        with open(self._path, encoding="utf-8-sig") as file:
            return max((number for number, line in enumerate(file, 1) if line.strip(PADDING)), default=0)

    def _skip_notes(self) -> None:
        """Leave out the notes below the table. Only a file that has some is read to count its lines."""
        with open(self._path, "rb") as file:
            file.seek(max(self.n_bytes - _TAIL_BYTES, 0))
            text = file.read().decode(errors="replace").rstrip(PADDING.replace("\t", ""))
        lines = re.split(r"\r\n?|\n", text)[1:][-MOST_NOTES:]
        while lines and not lines[-1].strip(PADDING):
            lines.pop()
        if self._skipped:
            first = self._count_lines() - len(lines) + 1
            lines = ["" if number in self._skipped else line for number, line in enumerate(lines, first)]
        within_quotes = [at for at, line in enumerate(lines) if line.count('"') % 2]
        lines = lines[within_quotes[-1] + 1 :] if within_quotes else lines
        lines = ["" if line.startswith(("#", "```")) and self.separator not in line else line for line in lines]
        if self.separator == WHITESPACE or not lines:
            return
        tail = [record.cells for record in records([line + "\n" for line in lines], self.separator)]
        body = [record.cells for record in self.head]
        n_notes = count_notes(tail, body, len(self.names), self._options) if len(tail) == len(lines) else 0
        if n_notes and (first := self._count_lines() - n_notes + 1) > self.head[0].line:
            self._skipped.update(range(first, first + n_notes))
            self.head = [record for record in self.head if record.line < first]
            self.notices.append(notes_notice(self._label, "line", first, lines[-n_notes]))

    def has_padded_digits(self) -> bool:
        """Whether any cell starts as 007 does, which pyarrow's conversion to floats would hide."""
        with open(self._path, "rb") as file:
            while block := file.read(2**18):
                text = np.frombuffer(b"\n" + block + file.readline(), np.uint8)
                before = text[:-2]
                starts_cell = (before == ord(self.separator[0])) | (before <= ord("\r")) | (before == ord('"'))
                if (starts_cell & (text[1:-1] == ord("0")) & (text[2:] - ord("0") < 10)).any():
                    return True
        return False

    def _head_lines(self, first_line: int) -> list[str]:
        lines: list[str] = []
        size = n_filled = 0
        for line in self._lines(first_line):
            lines.append(line)
            size, n_filled = size + len(line), n_filled + bool(line.strip())
            if n_filled >= HEAD_ROWS or (size > _HEAD_CHARACTERS and n_filled >= 8):
                break
        return lines

    def _unclosed(self, line: int) -> ValueError:
        return ValueError(
            f"{self._label}, line {line:,}: a quotation mark opens a cell and is not closed. Close it, and write any "
            '" within the cell as "".'
        )

    def _evened(self, cells: list[str], line: int) -> list[str] | None:
        """Return a row at the header's width, if only empty cells at its end differ; None if the line is no row."""
        named = [True] * self._n_left_out + self.layout.named
        count, width = len(cells), len(named)
        if count == 1 and (is_blank(cells) or cells[0].startswith(("#", "```"))):  # a comment, or a copied fence
            return None
        if is_blank(cells) or (is_blank(cells[width:]) and any(named) and not any(named[count:])):
            return (cells + [""] * width)[:width]
        mark = " " if self.separator == WHITESPACE else self.separator
        mend = f"Put a cell that holds {mark!r} in quotes" if count > width else "Fill in the row"
        mend = Message("{mend}, or give {skip} if it is not a row", mend=mend, skip=self._options.also_skipping([line]))
        if line <= self.layout.last_header_line + 2:
            mend = Message("{mend}; or if the layout was misjudged, give `separator` or `header_line`", mend=mend)
        found = f"the row has {count} {'cell' if count == 1 else 'cells'}, but the header has {width}"
        raise ValueError(
            Message(
                "{label}, line {line:,}: {found}: {row}. {mend}.",
                label=self._label,
                line=line,
                found=found,
                row=shown(mark.join(cells)),
                mend=mend,
            )
        )

    def blocks(self) -> Iterator[Block]:
        """Yield the rows below the header, a bounded number at a time."""
        first_line = self.layout.last_header_line + 1
        source = self._lines(first_line)
        n_lines = min(max(16, _BLOCK_CHARACTERS // self._longest_line), 2**16)
        held: list[str] = []  # the lines of the last row, which may go on in the next block
        while True:
            lines = held + list(islice(source, max(n_lines, len(held))))
            is_last = len(lines) == len(held) or len(lines) < n_lines
            table, odd, starts, n_sound = split(lines, self.separator, self._n_left_out + len(self.names))
            n_rows = len(starts) if is_last else max(len(starts) - 1, 0)
            numbers, places = first_line + starts, np.delete(np.arange(len(starts)), list(odd))
            evened = {
                r: row for r in sorted(odd) if r < min(n_rows, n_sound) and (row := self._evened(odd[r], numbers[r]))
            }
            n_taken = int(np.append(starts, len(lines))[n_rows])
            held, first_line = lines[n_taken:], first_line + n_taken
            if n_sound < n_rows or (n_sound < len(starts) and sum(map(len, held)) > _LONGEST_ROW):
                raise self._unclosed(numbers[n_sound])
            if evened:
                places = np.append(places, list(evened))
                table = pa.concat_tables([table, text_table(evened.values(), table.column_names)]).take(
                    places.argsort()
                )
            places = np.sort(places[places < n_rows])
            cells, numbers = pa.table(table[: len(places)].columns[self._n_left_out :], self.names), numbers[places]
            if self._skipped:  # in a table of one column, an empty line is a row
                kept = ~np.isin(numbers, list(self._skipped))
                cells, numbers = cells.filter(kept), numbers[kept]
            yield Block(cells, numbers)
            if is_last:
                return

    def table(self, types: Mapping[str, pa.DataType]) -> pa.Table | None:
        """Read the whole file at pyarrow's full speed, as text but for these types; None if it needs a closer look."""
        skips_rows = max(self._skipped, default=0) > self.layout.last_header_line
        if self.separator == WHITESPACE or self._n_left_out or skips_rows:
            return None
        size, skipped = max(2**20, 16 * self._longest_line), self.layout.last_header_line
        try:
            with pa.OSFile(self._path) as file:
                table = csv.read_csv(
                    file,
                    csv.ReadOptions(column_names=self.names, skip_rows=skipped, block_size=size),
                    csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=len(self.names) > 1),
                    csv.ConvertOptions(
                        column_types={name: types.get(name, pa.string()) for name in self.names},
                        null_values=self._options.gap_words,
                        true_values=["true", "True", "TRUE"],
                        false_values=["false", "False", "FALSE"],
                        check_utf8=False,
                    ),
                )
        except pa.ArrowInvalid:
            return None
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return None if any(pool.map(_may_be_misquoted, table.columns)) else table
