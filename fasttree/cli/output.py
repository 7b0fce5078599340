"""Where results go: a file, which is never left half-written, or standard output."""

import os
from argparse import Namespace
from collections.abc import Iterable, Iterator

import pyarrow as pa

from fasttree.cli.console import Console
from fasttree.cli.flags import UsageError, refuse_given
from fasttree.files.writing import encoded
from fasttree.model.file.atomic import write_atomically


def is_same(path: str, other: str | None) -> bool:
    if other is None:
        return False
    if os.path.exists(path) and os.path.exists(other):
        return os.path.samefile(path, other)
    return os.path.realpath(path) == os.path.realpath(other)


def check_report(arguments: Namespace, inputs: Iterable[str | None]) -> None:
    if arguments.report is None:
        refuse_given(arguments, ["title"], "is for --report")
    elif not arguments.report.lower().endswith((".html", ".htm")):
        raise UsageError("--report writes a web page. Name a file that ends in .html.")
    check_destination(arguments.report, inputs)


def check_destination(path: str | None, inputs: Iterable[str | None]) -> None:
    """Refuse a path that cannot be written or is an input, before any work is wasted on it."""
    if path is None or path == "-":
        return
    if not path or os.path.isdir(path):
        raise IsADirectoryError(f"Cannot write {path!r}: give the name of a file, not of a folder.")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {os.path.dirname(path)}.")
    if os.path.isfile(path) and any(is_same(path, given) for given in inputs):
        raise UsageError(f"Writing {path} would overwrite an input. Choose another name.")


def write(path: str | None, pieces: Iterable[str | bytes], console: Console) -> None:
    if path is not None and path != "-":
        write_atomically(path, (piece.encode() if isinstance(piece, str) else piece for piece in pieces))
        return
    for piece in pieces:
        console.write(piece)


def write_tables(path: str | None, tables: Iterator[pa.Table], console: Console) -> None:
    try:
        pieces = encoded(tables, path)
    except ValueError as error:  # of the extension: nothing has been read yet
        raise UsageError(str(error)) from None
    write(path, pieces, console)
