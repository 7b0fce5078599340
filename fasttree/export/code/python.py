"""A model as Python source that needs no package."""

import inspect
import math
from collections.abc import Iterator
from typing import Any

from fasttree.data import spelled
from fasttree.data.schema import Schema
from fasttree.export.code import standalone
from fasttree.export.code.decisions import cost_tolerance, needed_levels
from fasttree.export.given import refuses_unknowns
from fasttree.export.text.node_words import as_plain
from fasttree.kernels.base.constants import BLEND, MISSING_LEFT, MULTIWAY, SUBSET
from fasttree.kernels.predict.links import LARGEST_EXPONENT
from fasttree.model.fitted import as_fitted
from fasttree.model.tree import Tree
from fasttree.reference import documented
from fasttree.reference.functions import ANY_MODEL

_HEADING = '''"""A model exported by fasttree. `predict(row)` takes a mapping of column name to value."""

'''
_PREDICT = '''

def predict(row):
    """The prediction for a mapping of column name to value. None and NaN are missing values."""
    return _MODEL.predict(row)
'''
_PREDICT_PROBA = '''

def predict_proba(row):
    """The probability of each class, in the order of CLASSES."""
    return _MODEL.predict_proba(row)
'''


def _literal(value: Any) -> str:
    if isinstance(value, float) and math.isinf(value):
        return "math.inf" if value > 0 else "-math.inf"
    for kind in (bool, int, float, str):  # a subclass's own repr could be any text
        if isinstance(value, kind):
            return kind.__repr__(value)
    return repr(value)


def _items(values: Any) -> str:
    return ", ".join(map(_literal, values))


def _node_lines(tree: Tree, schema: Schema) -> Iterator[str]:
    predictions, shares = tree.predictions().tolist(), tree.shares().tolist()
    arrays = (tree.feature, tree.first_child, tree.threshold, tree.route)
    for node, (position, first, threshold, route) in enumerate(zip(*(array.tolist() for array in arrays), strict=True)):
        if first < 0:
            yield f'        ("leaf", {tuple(predictions[node])}),  # {node}'
            continue
        column = schema.columns[position]
        gap: int | tuple[float, ...] = 0 if route & MISSING_LEFT else 1
        if route & BLEND:
            gap = tuple(shares[child] for child in tree.children(node))
        if route & MULTIWAY:
            test, operand = "each", "None"
        elif route & SUBSET:
            test, operand = "in", f"{{{_items(column.levels[level] for level in tree.listed_levels(node))}}}"
        else:
            test, operand = "<=", _literal(threshold)
        yield f'        ("{test}", {_literal(column.name)}, {operand}, {first}, {gap}),  # {node}'


def _runtime() -> str:
    """Return the source of spelled.py from its imports down, and then that of standalone.py below its imports."""
    shared, own = inspect.getsource(spelled), inspect.getsource(standalone)
    return "import math\n" + shared[shared.index("import datetime") :] + own[own.index("\n\ndef ") :]


@documented(ANY_MODEL)
def export_python(model: Any, *, on_unknown: str | None = None) -> str:
    """Source that predicts as the model does, with only the standard library.

    Parameters
    ----------
    on_unknown : {"route", "error"} or None
        For an unseen level, or a gap in a column that had none. None takes the estimator's.

    Returns
    -------
    str
        It defines `predict(row)`, and for a classifier `predict_proba(row)`. A row maps column names to values.

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> exec(fasttree.export_python(tree), module := {})
    >>> module["predict"]({"age": 70})
    'yes'
    """
    fitted = as_fitted(model)
    model = fitted.model
    schema = model.schema
    strict = refuses_unknowns(fitted, on_unknown, ("route", "error"))
    lines = [_HEADING + _runtime(), "", "COLUMNS = {"]
    needed = needed_levels(model, strict)
    for position in sorted({*model.tested_inputs, *model.tested_columns}):
        column = schema.columns[position]
        name, kind, levels = column.name, column.kind, [column.levels[place] for place in needed.get(position, ())]
        had_gaps, zone = bool(schema.had_gaps[position]), _literal(column.timezone)
        lines.append(f'    {_literal(name)}: ("{kind}", {had_gaps}, [{_items(levels)}], {zone}),')
    lines += ["}", "DERIVED = {"]
    for position in model.tested_columns:
        if derivation := schema.derivation(position):
            sources = [schema.columns[c] for c in derivation.sources]
            parts = derivation.operation, sources[0].timezone, *(source.name for source in sources)
            lines.append(f"    {_literal(schema.names[position])}: ({_items(parts)}),")
    lines += ["}", "TREES = ["]
    for tree in model.trees:
        lines += ["    [", *_node_lines(tree, schema), "    ],"]
    classes = ", ".join(f"[{_items(map(as_plain, known))}]" for known in model.classes)
    combination = model.combination
    offset = _literal(None if combination.offset is None else schema.names[combination.offset])
    several = len(model.classes) != 1
    lines += [
        "]",
        f"CLASSES = [{classes}]" if several else f"CLASSES = {classes}",
        f"COSTS = {None if model.costs is None else model.costs.tolist()}  # [actual][predicted]",
        f'COMBINATION = ([{_items(combination.start)}], {offset}, "{combination.link}", {LARGEST_EXPONENT})',
        f"_MODEL = _Model(COLUMNS, DERIVED, TREES, COMBINATION, {'CLASSES' if several else '[CLASSES]'}, COSTS, "
        f"ties={(float(model.class_tie), cost_tolerance(model))}, strict={strict})\n",
    ]
    return "\n".join(lines) + _PREDICT + (_PREDICT_PROBA if model.classes else "")
