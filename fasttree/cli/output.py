"""Where results go: a file, which is never left half-written, or standard output."""

import os
from collections.abc import Iterable, Iterator

import pyarrow as pa

from fasttree.cli.arguments import UsageError
from fasttree.cli.console import Console
from fasttree.files.writing import encoded
from fasttree.model.atomic import write_atomically


def check_destination(path: str | None, inputs: Iterable[str | None]) -> None:
    """Before the work, so that none is wasted and no input is lost."""
    if path is None or path == "-":
        return
    if not path or os.path.isdir(path):
        raise IsADirectoryError(f"Cannot write {path!r}: give the name of a file, not of a folder.")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {os.path.dirname(path)}.")
    if os.path.isfile(path) and any(
        given and os.path.exists(given) and os.path.samefile(given, path) for given in inputs
    ):
        raise UsageError(f"Writing {path} would overwrite an input. Choose another name.")


def write(path: str | None, pieces: Iterable[bytes], console: Console) -> None:
    if path is not None and path != "-":
        write_atomically(path, pieces)
        return
    for piece in pieces:
        console.write(piece)


def write_tables(path: str | None, tables: Iterator[pa.Table], console: Console) -> None:
    try:
        pieces = encoded(tables, path)
    except ValueError as error:  # of the extension: nothing has been read yet
        raise UsageError(str(error)) from None
    write(path, pieces, console)
