"""Imports run one way, heavy packages load late, and every public name exists."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import fasttree

PACKAGE = Path(fasttree.__file__).parent
LAYERS = ["kernels", "data", "files", "model", "learn", "estimators", "export", "assess", "dask", "cli"]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    imports = [
        (layer, path.name, name)
        for layer in LAYERS
        for path in (PACKAGE / layer).rglob("*.py")
        for name in imported_by(path)
    ]
    assert len(imports) > 100
    for layer, file, name in imports:
        place = LAYERS.index(layer)
        assert not re.match(rf"fasttree\.({'|'.join(LAYERS[place + 1 :]) or '$'})\b", name), (layer, file, name)
        assert not (name.startswith("sklearn") and place < LAYERS.index("estimators")), (layer, file, name)
        assert file == "scikit_learn.py" or not re.match(r"sklearn\.(tree|ensemble|.*\b_)", name), (layer, file, name)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, fasttree; print(*{'sklearn', 'pyarrow', 'scipy', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip() == ""


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(fasttree, name).__doc__ for name in fasttree.__all__)
