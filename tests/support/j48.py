"""Reads the trees that Weka's J48 prints, and compares ours with them."""

import re

import pytest
from generate import trees_of

_LEAF = re.compile(r": (.*) \(([\d.E]+)(?:/([\d.E-]+))?\)$")


def our_lines(estimator):
    """(depth, column, operator, operand, node) for each branch, in the order J48 prints them."""
    tree, columns = trees_of(estimator)[0], estimator._fitted().schema.columns
    stack = [(0, None)]
    depths = tree.depths()
    while stack:
        node, line = stack.pop()
        if line:
            yield (depths[node] - 1, *line, node)
        if not tree.is_leaf[node]:
            column = columns[tree.feature[node]]
            tests = [("=", level) for level in column.levels] or [(sign, tree.threshold[node]) for sign in ("<=", ">")]
            stack += [(child, (column.name, *test)) for child, test in zip(tree.children(node), tests, strict=True)][
                ::-1
            ]


def assert_same_tree(estimator, printed):
    tree = trees_of(estimator)[0]
    body = printed.split("------------------\n")[1].split("Number of Leaves")[0]
    theirs = [line for line in body.splitlines() if line.strip() and not line.startswith(":")]
    weights, labels = tree.weights(), estimator._fitted().node_labels
    ours = list(our_lines(estimator))
    for line, (depth, name, operator, operand, node) in zip(theirs, ours, strict=False):
        start = f"{'|   ' * depth}{name} {operator} "
        assert line.startswith(start), f"J48 has {line!r}, we have {start}{operand}"
        leaf = _LEAF.search(line)
        their_operand = line[len(start) : leaf.start() if leaf else None]
        assert their_operand == operand if operator == "=" else float(their_operand) == pytest.approx(operand, abs=6e-7)
        assert bool(leaf) == tree.is_leaf[node], line
        if leaf:
            assert weights[node] == pytest.approx(float(leaf[2]), abs=0.0051), line
            assert weights[node] - tree.value[node].max() == pytest.approx(float(leaf[3] or 0), abs=0.0051), line
            assert leaf[1] == str(labels[node]) or weights[node] == 0, line
    assert len(ours) == len(theirs)
