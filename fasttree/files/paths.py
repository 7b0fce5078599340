"""The files that a name stands for: itself, or the Parquet parts in a folder or of a pattern."""

import glob
import os
import re
from pathlib import Path

import pyarrow as pa

from fasttree.data.alerts import did_you_mean

_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def _is_part(path: str) -> bool:
    """A damaged part must not be passed over as a README is, so its name is enough."""
    with open(path, "rb") as file:
        return path.lower().endswith((".parquet", ".pq")) or file.read(4) == b"PAR1"


def _in_folder(folder: str) -> list[str]:
    """Return the Parquet files that pyarrow finds: at any depth, but for names that start with "." or "_"."""
    import pyarrow.dataset as ds
    from pyarrow.fs import LocalFileSystem

    found = ds.dataset(os.path.abspath(folder), pa.schema([]), format="parquet", filesystem=LocalFileSystem()).files
    return [os.path.join(folder, os.path.relpath(path, folder)) for path in found if _is_part(path)]


def _refuse_logged_table(path: str, parts: list[str]) -> None:
    """Such a table keeps the files of its earlier versions, and only its log tells which are current."""
    folders = {folder for part in parts for folder in Path(part).absolute().parents}
    for log, name in _LOGS.items():
        if any(any(folder.glob(log)) for folder in folders):
            raise ValueError(
                f"{path} has files of a table in {name}'s format, which may hold rows that were deleted. Read it with "
                "that format's own library, and save it as Parquet."
            )


def _in_numeric_order(path: str) -> tuple[str, str]:
    """Return a key by which part 2 comes before part 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path), path


def paths_of(path: str) -> tuple[list[str], str | None]:
    """Return the files, and for a folder or a pattern of Parquet parts, the folder that they are all below."""
    if os.path.isdir(path):
        parts, root = _in_folder(path), path
        if not parts:
            raise IsADirectoryError(f"{path} is a folder, and has no .parquet files.")
    elif path == "-" or os.path.exists(path):
        return [path], None
    else:
        parts, root = glob.glob(path, recursive=True), os.path.dirname(re.split(r"[*?[]", path)[0])
        if not re.search(r"(^|[/\\])_", path[len(root) :]):  # as in a folder, unless the pattern asks for them
            parts = [part for part in parts if not re.search(r"(^|[/\\])_", part[len(root) :])]
        parts = [part for found in parts for part in (_in_folder(found) if os.path.isdir(found) else [found])]
    if parts:
        _refuse_logged_table(path, parts)
        return sorted(set(parts), key=_in_numeric_order), root
    folder, name = os.path.split(path)
    beside = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
    raise FileNotFoundError(f"There is no file {path}.{did_you_mean(name, beside)}")
