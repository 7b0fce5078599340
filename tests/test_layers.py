"""Imports run one way, heavy packages load late, and every public name exists."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fasttree

PACKAGE = Path(__file__).parent.parent / "fasttree"  # the source: a wheel has no .pyx
KERNELS = [f"kernels.{name}" for name in ("base", "table", "split", "grow", "boost", "tree", "predict", "cluster")]
LAYERS = [*KERNELS, "reference", "data", "files", "model", "learn", "export", "estimators", "assess", "dask", "cli"]
CYTHON_IMPORT = re.compile(r"^ *(?:from (\S+) )?c?import (\([^)]*\)|.*)", re.MULTILINE)


def imported_by(text, suffix):
    if suffix == ".py":
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), "a relative import would hide from these tests"
                yield from (".".join(filter(None, [getattr(node, "module", None), each.name])) for each in node.names)
        return
    for module, names in CYTHON_IMPORT.findall(re.sub("#.*", "", text)):
        yield from (".".join(filter(None, [module, name])) for name in re.findall(r"([\w.]+)(?: as \w+)?", names))


@pytest.fixture(scope="module")
def imports():
    """By module, the names that it imports anywhere. A .pxd and its .pyx are one module."""
    found = {}
    for path in PACKAGE.rglob("*"):
        if path.suffix in (".py", ".pyx", ".pxd") and path.parent != PACKAGE:
            module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
            found.setdefault(module, set()).update(imported_by(path.read_text(encoding="utf-8"), path.suffix))
    return found


def place_of(name):
    return next((place for place, layer in enumerate(LAYERS) if f"{name}.".startswith(f"fasttree.{layer}.")), None)


def test_every_form_of_cimport_is_read():
    text = "from a.b cimport (\n    c,  # why\n    d as e,\n)\ncimport f.g\ndef h():\n    from i import j"
    assert list(imported_by(text, ".pyx")) == ["a.b.c", "a.b.d", "f.g", "i.j"]


def test_imports_point_one_way(imports):
    assert "fasttree.kernels.table.source.Cells" in imports["fasttree.kernels.predict.predictor"]
    assert {module for module in imports if place_of(module) is None} == {"fasttree.kernels"}
    wrong = [
        (module, name)
        for module, names in imports.items()
        for name in names
        if (place_of(name) or 0) > (place_of(module) or 0)
        or (
            name.startswith("sklearn")
            and (place_of(module) or 0) < LAYERS.index("estimators")
            and not module.endswith(".scikit_learn")
        )
        or (re.match(r"sklearn\.(tree|ensemble|.*\b_)", name) and not module.endswith(".scikit_learn"))
    ]
    assert wrong == []


def test_imports_form_no_circle(imports):
    def module_of(name):
        return name if name in imports else name.rpartition(".")[0]

    graph = {module: set(map(module_of, names)) - {module} for module, names in imports.items()}
    assert "fasttree.model.tree" in graph["fasttree.model.model"]
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError, which lists the circle


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, fasttree; print(*{'sklearn', 'pyarrow', 'scipy', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip() == ""


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(fasttree, name).__doc__ for name in fasttree.__all__)
