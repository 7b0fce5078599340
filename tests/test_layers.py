"""Imports run one way, private names stay in their package, heavy packages load late, and every public name exists."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fasttree

PACKAGE = Path(__file__).parent.parent / "fasttree"  # the source: a wheel has no .pyx
KERNELS = [
    f"kernels.{name}"
    for name in ("base", "table", "split", "histogram", "grow", "lookahead", "boost", "tree", "predict", "cluster")
]
LAYERS = [*KERNELS, "reference", "data", "files", "model", "learn", "export", "estimators", "assess", "dask", "cli"]
CYTHON_IMPORT = re.compile(r"^ *(?:from (\S+) )?c?import (\([^)]*\)|.*)", re.MULTILINE)


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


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
            names = imported_by(path.read_text(encoding="utf-8"), path.suffix)
            found.setdefault(module_name(path), set()).update(names)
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


def package_of(name):
    return name.split(".")[1]


@pytest.fixture(scope="module")
def syntax_trees():
    """By module, the parsed source of all Python below the top package."""
    paths = (path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE)
    return {module_name(path): ast.parse(path.read_text(encoding="utf-8")) for path in paths}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def is_own_object(node):
    """A subclass may use what it inherits."""
    return ast.unparse(node) in ("self", "cls", "super()")


def called(node):
    """The last part of the name of the function that a node calls; None if it is no call."""
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else None


def defined_names(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and is_own_object(node.value):
            yield node.attr


def names_used_on_others(tree):
    """Attributes of other objects, however they are reached."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and not is_own_object(node.value):
            yield node.attr
        elif isinstance(node, ast.keyword) and node.arg:  # as in replace(other, _field=1)
            yield node.arg
        elif called(node) in ("getattr", "hasattr", "setattr", "delattr") and not is_own_object(node.args[0]):
            yield from (part.value for part in ast.walk(node.args[1]) if isinstance(getattr(part, "value", 0), str))


def foreign_private_names(syntax_trees):
    """(module, name) for each private name that another package defines, and the module's own does not."""
    owners = {}
    for module, tree in syntax_trees.items():
        for name in filter(is_private, defined_names(tree)):
            owners.setdefault(name, set()).add(package_of(module))
    return {
        (module, name)
        for module, tree in syntax_trees.items()
        for name in names_used_on_others(tree)
        if name in owners and package_of(module) not in owners[name]
    }


@pytest.mark.parametrize(
    ("use", "is_refused"),
    [
        ("model._hidden", True),
        ("model._hidden = 1", True),
        ("getattr(model, '_hidden', None)", True),
        ("hasattr(type(model), '_hidden')", True),
        ("replace(model, _hidden=1)", True),
        ("self._hidden, super()._hidden", False),
        ("row._replace(a=1)", False),
    ],
)
def test_every_use_of_a_private_name_is_read(use, is_refused):
    sources = {"fasttree.model.a": f"def _hidden(): pass\n{use}", "fasttree.cli.b": use}
    found = foreign_private_names({module: ast.parse(text) for module, text in sources.items()})
    assert found == ({("fasttree.cli.b", "_hidden")} if is_refused else set())


def test_no_private_name_of_another_package_is_used(imports, syntax_trees):
    imported = {
        (module, name)
        for module, names in imports.items()
        for name in names
        if place_of(name) is not None
        and package_of(name) != package_of(module)
        and any(map(is_private, name.split(".")))
    }
    assert sorted(imported | foreign_private_names(syntax_trees)) == []


def ways_round_the_layers(module, tree):
    """Imports by a string that may leave the module's package, and public names from a later layer."""
    for node in ast.walk(tree):
        if called(node) in ("import_module", "__import__", "optional_package"):
            start = node.args[0].values[0] if isinstance(node.args[0], ast.JoinedStr) else node.args[0]
            if not isinstance(start, ast.Constant):
                is_allowed = module == "fasttree.export.given"  # optional_package itself, whose callers are read
            elif start.value.startswith("fasttree"):
                is_allowed = start.value.startswith(f"fasttree.{package_of(module)}.")
            else:
                is_allowed = True
            if not is_allowed:
                yield ast.unparse(node)
        public_names = []
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "fasttree":
            public_names = [node.attr]
        elif isinstance(node, ast.ImportFrom) and node.module == "fasttree":
            public_names = [each.name for each in node.names]
        for name in public_names:
            if name in fasttree._HOMES and place_of(f"fasttree.{fasttree._HOMES[name]}") > place_of(module):
                yield name


@pytest.mark.parametrize(
    ("use", "is_refused"),
    [
        ("import_module('fasttree.export.given')", True),
        ("importlib.import_module(f'fasttree.{name}')", True),
        ("__import__(name)", True),
        ("fasttree.export_text(tree)", True),
        ("from fasttree import evaluate", True),
        ("import_module(f'fasttree.learn.{name}')", False),
        ("optional_package('onnx', 'onnx')", False),
    ],
)
def test_every_way_round_the_layers_is_read(use, is_refused):
    assert bool(list(ways_round_the_layers("fasttree.learn.a", ast.parse(use)))) == is_refused


def test_nothing_gets_round_the_layers(syntax_trees):
    assert [(module, way) for module, tree in syntax_trees.items() for way in ways_round_the_layers(module, tree)] == []


def test_a_compiled_module_that_python_imports_has_a_stub(imports, syntax_trees):
    imported = {name for module in syntax_trees for name in imports[module]}
    imported |= {name.rpartition(".")[0] for name in imported}
    compiled = [path for path in PACKAGE.rglob("*.pyx") if module_name(path) in imported]
    assert len(compiled) > 10
    assert [module_name(path) for path in compiled if not path.with_suffix(".pyi").exists()] == []


def test_importing_the_package_loads_nothing_heavy():
    heavy = {"sklearn", "pyarrow", "scipy", "pandas", "matplotlib", "jinja2"}
    code = f"import sys, fasttree; print(*{heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip() == ""


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(fasttree, name).__doc__ for name in fasttree.__all__)
