"""The files that a name stands for: itself, or the Parquet parts in a folder or of a pattern."""

import glob
import os
import re

from fasttree.data.alerts import did_you_mean


def _in_folder(folder: str) -> list[str]:
    """Its Parquet files, or else those in its folders such as year=2024."""
    pattern = os.path.join(glob.escape(folder), "")
    return glob.glob(pattern + "*.parquet") or [
        path for inner in glob.glob(pattern + "*=*/") for path in _in_folder(inner)
    ]


def paths_of(path: str) -> tuple[list[str], str | None]:
    """A folder or a pattern stands for the parts of a Parquet table. Also the folder that they are all below."""
    if os.path.isdir(path):
        parts, root = _in_folder(path), path
        if not parts:
            raise IsADirectoryError(f"{path} is a folder, and has no .parquet files.")
    elif path == "-" or os.path.exists(path):
        return [path], None
    else:
        parts, root = glob.glob(path, recursive=True), os.path.dirname(re.split(r"[*?[]", path)[0])
        parts = [part for found in parts for part in (_in_folder(found) if os.path.isdir(found) else [found])]
    if parts:  # part 2 comes before part 10
        return sorted(set(parts), key=lambda part: (re.sub(r"\d+", lambda run: run[0].zfill(20), part), part)), root
    folder, name = os.path.split(path)
    beside = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
    raise FileNotFoundError(f"There is no file {path}.{did_you_mean(name, beside)}")
