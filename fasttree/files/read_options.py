"""What a user can settle about a file that does not speak for itself."""

import codecs
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from fasttree.data.messages import Message, Parameter

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|"}
WHITESPACE = "whitespace"  # as a separator, any run of spaces and tabs
DATE_ORDERS = ("dmy", "mdy", "ymd")
GAP_WORDS = ("NA", "N/A", "n/a", "?", "null", "NULL", "Null", "NaN", "nan", "#N/A", "<NA>", "\\N")


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_table`, which describes them."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    date_order: str | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    max_unpacked_mb: int | None = None
    skip_lines: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        mark = self.separator_mark
        is_one_character = mark is not None and len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0'
        if mark not in (None, WHITESPACE) and not is_one_character:
            raise self._refusal("separator", f"{', '.join(SEPARATORS)}, {WHITESPACE} or one ASCII character")
        if self.decimal not in (None, ".", ","):
            raise self._refusal("decimal", "'.' or ','")
        if self.date_order not in (None, *DATE_ORDERS):
            raise self._refusal("date_order", "dmy, mdy or ymd")
        if self.header_line is not None and not (isinstance(self.header_line, int) and self.header_line >= 0):
            raise self._refusal("header_line", "a line number, or 0 for a file with no column names")
        if not all(type(line) is int and line != 0 for line in self.skip_lines or ()):
            raise self._refusal("skip_lines", "line numbers, counted from 1, or from the end if negative")
        if self.header_line in (self.skip_lines or ()):
            raise ValueError(Message("`skip_lines` leaves out the line that `header_line` names."))
        if self.max_unpacked_mb is not None and not (
            isinstance(self.max_unpacked_mb, int) and self.max_unpacked_mb > 0
        ):
            raise self._refusal("max_unpacked_mb", "a whole number of megabytes")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise self._refusal("encoding", "the name of a text encoding, such as utf-8 or shift_jis") from None

    def _refusal(self, option: str, allowed: str) -> ValueError:
        return ValueError(
            Message(
                "{option} must be {allowed}, not {given!r}.",
                option=Parameter(option),
                allowed=allowed,
                given=getattr(self, option),
            )
        )

    @property
    def separator_mark(self) -> str | None:
        return self.separator and {**SEPARATORS, "\\t": "\t"}.get(self.separator, self.separator)

    @cached_property
    def gap_words(self) -> list[str]:
        return ["", *(word for word in (*GAP_WORDS, *self.missing) if word not in self.not_missing)]

    @property
    def numbers_mark_gaps(self) -> bool:
        """Whether a mark for gaps is a number, such as -999. That marks a gap however it is spelled."""
        return any(mark[-1:].isdigit() for mark in self.missing)

    def skipped(self, n_lines: int, label: str) -> set[int]:
        """Return the lines to leave out, all counted from 1. `n_lines` is the last line that is not blank."""
        for line in self.skip_lines or ():
            if abs(line) > n_lines:
                raise ValueError(
                    Message(
                        "`skip_lines` names line {line}, but {label} ends at line {last:,}.",
                        line=line,
                        label=label,
                        last=n_lines,
                    )
                )
        return {line if line > 0 else n_lines + 1 + line for line in self.skip_lines or ()}

    def also_skipping(self, lines: Iterable[int]) -> Parameter:
        """Return `skip_lines` for a message, with these lines besides those that it has."""
        return Parameter("skip_lines", [*(self.skip_lines or ()), *map(int, lines)])


def shown(text: str) -> str:
    """Quote a cell for a message, cut short if it is long."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
