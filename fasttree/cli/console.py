"""Results go to standard output; notes, errors and progress to standard error."""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from types import SimpleNamespace
from typing import Any

from fasttree.cli.flags import as_flag
from fasttree.data.messages import Message


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    from fasttree.export.text.printed_values import printable  # it needs NumPy, which a usage error should not wait for

    return printable(text)


def _in_flags(message: str) -> str:
    return message.spelled(as_flag) if isinstance(message, Message) else message


def label_of(path: str) -> str:
    return "standard input" if path == "-" else path


def name_of(path: str) -> str:
    """Return a file's name without its folders, for a page that is sent to someone."""
    return os.path.basename(os.path.normpath(label_of(path)))


class Console:
    """Notes wait until the end, where a long report does not push them out of sight and an error stands alone."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self._told: set[str] = set()
        self.shows_progress = sys.stderr is not None and sys.stderr.isatty()
        self._reading: Any = None  # the bar of `count_cells`

    def note(self, *messages: str) -> None:
        for message in map(_in_flags, messages):
            if message not in self.notes:
                self.notes.append(message)

    def note_at_once(self, message: str) -> None:
        message = _in_flags(message)
        if message not in self.notes:
            self._tell("note", message)
            self._told.add(message)
        self.note(message)

    def write(self, content: str | bytes | memoryview) -> None:
        """Write to standard output. Text is in a terminal's encoding on one, and otherwise in UTF-8."""
        self._end_reading()
        if isinstance(content, str) and sys.stdout.isatty():
            sys.stdout.write(content.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
            sys.stdout.flush()
            return
        rest = memoryview(content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content)
        while rest:  # unbuffered output may take only a part
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()

    def report(self, *sections: Iterable[str]) -> None:
        """Write sections of lines, with an empty line between them."""
        texts = ("".join(f"{_printable(line)}\n" for line in section) for section in sections)
        self.write("\n".join(filter(None, texts)))

    def report_json(self, content: dict[str, Any]) -> None:
        self.write(json.dumps({**content, "notes": self.notes}, indent=2, ensure_ascii=False, allow_nan=False) + "\n")

    def progress(self, title: str, unit: str, total: int | None = None, **options: Any) -> Any:
        """Return a progress bar as a context manager; one that does nothing if standard error is no terminal."""
        if not self.shows_progress:
            return nullcontext(SimpleNamespace(update=lambda *_: None))
        from tqdm import tqdm

        return tqdm(desc=title, unit=f" {unit}", total=total, leave=False, delay=0.3, file=sys.stderr, **options)

    def count_cells(self, n_cells: int) -> None:
        """Move a bar by the cells that a scan has read. It stays until something is written."""
        if self.shows_progress:
            if self._reading is None:
                self._reading = self.progress("Reading", "cells", unit_scale=True)
            self._reading.update(n_cells)

    def _end_reading(self) -> None:
        if self._reading is not None:
            self._reading.close()
            self._reading = None

    def _tell(self, kind: str, message: str) -> None:
        self._end_reading()
        if sys.stderr is not None:
            with suppress(OSError):
                print(f"fasttree: {kind}: {_printable(' '.join(message.splitlines()))}", file=sys.stderr)

    def finish(self) -> None:
        sys.stdout.flush()
        for message in self.notes:
            if message not in self._told:
                self._tell("note", message)

    def fail(self, message: str) -> None:
        self._tell("error", _in_flags(message))
