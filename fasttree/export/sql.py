"""A model as one SQL expression. Each tree is a flat CASE with a WHEN for each leaf, however deep it is."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

from fasttree.data.tables import repeated
from fasttree.export.arguments import check_choice, fitted_model, fitted_tree, refuses_unknowns
from fasttree.export.conditions import Condition, walk
from fasttree.export.decisions import cost_tolerance, tested_columns
from fasttree.export.dialects import DIALECTS, Dialect
from fasttree.export.nodes import as_plain
from fasttree.model.model import Model

_LONGEST_CHAIN = 500  # databases count each operator of a chain as a level, and allow 1,000


def _chain(operator: str, terms: Sequence[str]) -> str:
    if len(terms) > _LONGEST_CHAIN:
        size = math.isqrt(len(terms))
        terms = [f"({operator.join(terms[start : start + size])})" for start in range(0, len(terms), size)]
    return operator.join(terms)


class _Query:
    """With `strict`, no WHEN takes an unseen level, or a gap in a column that had none."""

    def __init__(self, model: Model, dialect: Dialect, strict: bool) -> None:
        self.model, self.dialect, self.strict = model, dialect, strict
        names = [model.schema.names[position] for position in tested_columns(model)]
        folded = [name.encode("utf-8", "replace").lower().decode() for name in names]  # of ASCII only, as databases do
        if dialect.ignores_case and repeated(folded):
            raise ValueError(f"This database cannot tell apart the columns named {repeated(folded)[0]!r} but for case.")
        self.prefix = "p"  # for the subqueries' own columns, which must not hide the table's
        while any(name.startswith(self.prefix) and name[len(self.prefix) :].isdigit() for name in folded):
            self.prefix += "p"
        self._among_text = [any(isinstance(level, str) for level in column.levels) for column in model.schema.columns]
        test = cache(self._test)
        self.premises = [
            {visit.node: _chain(" AND ", list(map(test, visit.path.values()))) for visit in walk(tree) if visit.is_end}
            for tree in model.trees
        ]

    def _on_levels(self, condition: Condition) -> tuple[str, list[str]]:
        column, among_text = self.model.schema.columns[condition.column], self._among_text[condition.column]
        operand = self.dialect.category(column, among_text)
        negated = not condition.only and not self.strict
        levels = sorted(condition.levels) if negated else condition.passing_levels(len(column.levels))
        if not levels:
            return operand, [f"{operand} IS NOT NULL"] if negated else []
        listed = ", ".join(self.dialect.level(column.levels[level], among_text) for level in levels)
        return operand, [f"{operand} {'NOT IN' if negated else 'IN'} ({listed})"]

    def _on_numbers(self, condition: Condition) -> tuple[str, list[str]]:
        column = self.model.schema.columns[condition.column]
        operand = self.dialect.ordered(column)
        if condition.low >= condition.high:
            return operand, []
        ends = ((">", condition.low), ("<=", condition.high))
        tests = [f"{operand} {sign} {self.dialect.threshold(column, end)}" for sign, end in ends if math.isfinite(end)]
        return operand, [" AND ".join(tests) or f"{operand} IS NOT NULL"]

    def _test(self, condition: Condition) -> str:
        schema = self.model.schema
        is_category = schema.columns[condition.column].kind == "category"
        operand, ways = self._on_levels(condition) if is_category else self._on_numbers(condition)
        if condition.gaps and not condition.divides and (schema.had_gaps[condition.column] or not self.strict):
            ways.append(f"{operand} IS NULL")
        return f"({' OR '.join(ways)})" if len(ways) > 1 else ways[0] if ways else "1 = 0"

    def case(self, tree: int, results: dict[int, str], otherwise: str | None = None) -> str:
        """One tree, given the results of some of its leaves."""
        premises = self.premises[tree]
        if not results:
            return otherwise or "NULL"
        # A tree of one leaf has a CASE too, since PostgreSQL gives bare text no type.
        whens = "".join(f"\n  WHEN {premises[leaf] or '1 = 1'} THEN {result}" for leaf, result in results.items())
        return f"CASE{whens}\n{f'  ELSE {otherwise} ' if otherwise else ''}END"

    def mean(self, column: int, *, may_be_null: bool) -> str:
        """A forest's mean for one class. Leaves that add nothing are left out, unless NULL must be told from 0."""
        double, cases = self.dialect.double, []
        for t, tree in enumerate(self.model.trees):
            numbers = tree.predictions()[:, column].tolist()
            results = {leaf: double(numbers[leaf]) for leaf in self.premises[t] if numbers[leaf] or may_be_null}
            cases.append(self.case(t, results, None if may_be_null else double(0.0)))
        return f"(({_chain(' + ', cases)}) / {len(cases)})"

    def _select(self, columns: list[str], source: str = "") -> str:
        named = ",\n".join(f"{column} AS {self.prefix}{k}" for k, column in enumerate(columns))
        return f" FROM (SELECT {named}{source}{self.dialect.fence}) AS scores"

    def vote(self, labels: list[str]) -> str:
        """A forest's class, as `Model.decide` chooses it. The first mean alone carries a NULL."""
        model, double = self.model, self.dialect.double
        scores = [f"{self.prefix}{k}" for k in range(len(labels))]
        source = self._select([self.mean(k, may_be_null=self.strict and k == 0) for k in range(len(labels))])
        beats = "{} >= {}"
        if model.costs is not None:
            products = [
                [f"scores.{score} * {double(cost)}" for score, cost in zip(scores, costs, strict=True)]
                for costs in model.costs.T.tolist()
            ]
            source = self._select([_chain(" + ", terms) for terms in products], source)
            beats = f"{{}} <= {{}} + {double(cost_tolerance(model))}"
        whens = [f"WHEN {scores[0]} IS NULL THEN NULL"]
        for score, label in zip(scores[:-1], labels, strict=False):
            wins = [beats.format(score, other) for other in scores if other != score]
            whens.append(f"WHEN {_chain(' AND ', wins)} THEN {label}")
        return f"(SELECT CASE {' '.join(whens)} ELSE {labels[-1]} END{source})"


def _class_position(model: Model, of_class: Any) -> int:
    if not model.classes:
        raise ValueError("output='proba' needs a classifier. Leave output at its default, for the predicted value.")
    known = list(map(as_plain, model.classes[0]))
    if of_class is None and len(known) <= 2:
        return len(known) - 1
    if as_plain(of_class) not in known:
        raise ValueError(f"output='proba' gives one class's probability. Set of_class to one of {known[:20]}.")
    return known.index(as_plain(of_class))


def export_sql(
    model: Any, *, dialect: str = "sqlite", output: str = "class", of_class: Any = None, on_unknown: str | None = None
) -> str:
    """One expression over the model's columns, for "sqlite", "postgresql" or "duckdb".

    `output` is "class" (what `predict` gives, a regressor's value too), "proba" (of `of_class`; by default
    the second of two classes) or "rule_id" (what `apply` gives). With `on_unknown="null"`, a row whose
    path tests an unseen level, or a gap in a column that had none, yields NULL; that is the default if
    the estimator has `on_unknown="error"`. A row that ID3 or C4.5 would divide always yields NULL.
    """
    check_choice("dialect", dialect, list(DIALECTS))
    check_choice("output", output, ("class", "proba", "rule_id"))
    fitted = fitted_tree(model) if output == "rule_id" else fitted_model(model)
    if fitted.n_outputs > 1 and output != "rule_id":
        raise ValueError(
            f"An SQL expression has one value, and the model has {fitted.n_outputs} outputs. Use export_python."
        )
    if of_class is not None and output != "proba":
        raise ValueError("of_class is used with output='proba' only.")
    column = _class_position(fitted, of_class) if output == "proba" else 0
    spelling = DIALECTS[dialect]
    query = _Query(fitted, spelling, refuses_unknowns(model, on_unknown, ("route", "null")))
    if len(fitted.trees) > 1:
        if fitted.classes and output == "class":
            return query.vote([spelling.literal(as_plain(label)) for label in fitted.classes[0]])
        return query.mean(column, may_be_null=query.strict)
    if output == "rule_id":
        return query.case(0, {leaf: str(leaf) for leaf in query.premises[0]})
    results = fitted.node_predictions[:, column] if output == "proba" else fitted.node_labels
    return query.case(0, {leaf: spelling.literal(as_plain(results[leaf])) for leaf in query.premises[0]})
