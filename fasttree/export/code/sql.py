"""A model as one SQL expression, in which each split is written once.

A tree is a CASE. The branch that needs the deepest nesting carries on with the same CASE, and the others
are nested in it, so nesting grows with the logarithm of the leaves, however deep the tree is. For people, each
split is a CASE of its own instead, whose ELSE is the branch for gaps.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from fasttree.data.messages import Message
from fasttree.data.schema import TEMPORAL, Column
from fasttree.export.code.decisions import cost_tolerance, spellings
from fasttree.export.code.dialects import DIALECTS, Dialect, Speller, levels_are_moments
from fasttree.export.conditions import Condition, branch_conditions
from fasttree.export.given import check_choice, refuses_unknowns
from fasttree.export.text.node_words import as_plain
from fasttree.kernels.predict.links import LARGEST_EXPONENT
from fasttree.model.fitted import as_fitted, as_fitted_tree
from fasttree.model.model import Model
from fasttree.model.tree import Tree
from fasttree.reference import documented
from fasttree.reference.functions import ANY_MODEL

_DEEPEST_NESTING = 7  # SQLite before 3.46 parses with a stack of 100, and a CASE takes up to 6
_DEEPEST_MIRROR = 100
_SHORT_LIST = 32  # a longer list of all levels is written once, in a subquery
_FEW_CLASSES = 10  # up to so many, each class has its own copy of the trees
_FEW_NODES = 64  # up to so many, compiling the model takes no time to speak of
_MOST_COLUMNS = 1600  # of a subquery: PostgreSQL allows 1,664


class _Tests:
    """Conditions as SQL. With `strict`, an unseen level is unknown, and so is a gap in a column that had none."""

    def __init__(self, model: Model, dialect: Dialect, strict: bool) -> None:
        self.schema, self.dialect, self.strict = model.schema, dialect, strict
        folded: dict[str, str] = {}
        for name in (model.schema.names[position] for position in model.tested_inputs):
            if (other := folded.setdefault(dialect.folded(name), name)) != name:
                raise ValueError(
                    f"This database cannot tell apart the columns {other!r} and {name!r}, whose names are the same "
                    f"{dialect.alike}. Rename one."
                )
        self.prefix = "p"  # for the subqueries' own columns, which must not hide the table's
        while any(name.startswith(self.prefix) and name[len(self.prefix) :].isdigit() for name in folded):
            self.prefix += "p"
        self._taken = set(folded)
        # By name, the expressions that subqueries work out once for each row. The flags may use the times.
        self.times: dict[str, str] = {}
        self.flags: dict[str, str] = {}
        self._as_number = cache(self._number)
        self._category = cache(self._as_category)
        self._spellings = cache(lambda position: spellings(self.schema, position))
        self._rank = cache(self._ranking)
        self.passes, self.is_unknown = cache(self._passes), cache(self._is_unknown)

    def alias(self, name: str) -> str:
        """A name for a subquery that no tested column has: DuckDB would take that column for the subquery's row."""
        while name in self._taken or f"{name}_wanted" in self._taken:
            name += "_"
        return name

    def _parsed_once(self, expression: str) -> str:
        name = f"{self.prefix}01{len(self.times)}"
        self.times[name] = expression
        return name

    def _number(self, position: int) -> str:
        sources = [self.schema.columns[c] for c in self.schema.inputs_of([position])]
        if (derivation := self.schema.derivation(position)) is None:
            number = self.dialect.ordered(self.schema.columns[position])
        else:
            number = self.dialect.derived(derivation.operation, *(self.schema.columns[c] for c in derivation.sources))
        return self._parsed_once(number) if self.dialect.parses_times and sources[0].kind in TEMPORAL else number

    def _as_category(self, position: int) -> tuple[str, Speller]:
        column = self.schema.columns[position]
        if self.schema.derivation(position) is None:
            operand, spell = self.dialect.category(column)
            is_parsed = self.dialect.parses_times and levels_are_moments(column)
            return self._parsed_once(operand) if is_parsed else operand, spell
        return self._as_number(position), lambda level: str(column.levels.index(level) + 1)

    def _on_levels(self, position: int, levels: Any, only: bool, gaps: bool) -> str:
        (operand, spell), known = self._category(position), self._spellings(position)
        listed = ", ".join(spell(spelling) for level in sorted(levels) for spelling in known[level])
        operator, without_levels = ("IN", "1 = 0") if only else ("NOT IN", "1 = 1")
        test = f"{operand} {operator} ({listed})" if listed else without_levels
        return f"({test} OR {operand} IS NULL)" if gaps else test

    def _flag(self, expression: str) -> str:
        name = f"{self.prefix}00{len(self.flags)}"
        self.flags[name] = expression
        return name

    def _ranking(self, position: int) -> str:
        """An ordered column as its level's position; NULL for a gap or an unseen level."""
        ranks = range(len(self.schema.columns[position].levels))
        whens = " ".join(
            f"WHEN {self._on_levels(position, [rank], only=True, gaps=False)} THEN {rank}" for rank in ranks
        )
        return self._flag(f"CASE {whens} END")

    def _passes(self, branch: Condition) -> str:
        column, gaps = self.schema.columns[branch.column], bool(branch.gaps) and not branch.divides
        if column.kind == "category":
            return self._on_levels(branch.column, branch.levels, branch.only, gaps)
        if column.kind == "ordered" and len(column.levels) <= _SHORT_LIST:
            # An unseen level goes with the gaps, so their side is written as the denial of the other.
            ranks = [rank for rank in range(len(column.levels)) if (branch.low < rank <= branch.high) != gaps]
            return self._on_levels(branch.column, ranks, not gaps, gaps)
        operand = self._rank(branch.column) if column.kind == "ordered" else self._as_number(branch.column)
        if self.schema.derivation(branch.column) and not self.dialect.mirrors_tree:
            column = Column(column.name)  # the time between two dates is a number too
        if branch.low == math.inf:
            return f"{operand} IS NULL" if gaps else "1 = 0"
        sign, end = (">", branch.low) if math.isfinite(branch.low) else ("<=", branch.high)
        if math.isinf(end):
            return "1 = 1" if gaps else f"{operand} IS NOT NULL"
        test = self.dialect.comparison(operand, sign, column, end, self.schema.whole[branch.column])
        return f"({test} OR {operand} IS NULL)" if gaps else test

    def _is_unknown(self, position: int, divides: bool) -> str | None:
        """Return a test that is true of the rows that yield NULL at a split on this column; None if none do."""
        column = self.schema.columns[position]
        gap_is_unknown = divides or (self.strict and not self.schema.had_gaps[position])
        if not column.has_levels:
            return f"{self._as_number(position)} IS NULL" if gap_is_unknown else None
        if not (divides or self.strict):
            return None
        test = self._on_levels(position, range(len(column.levels)), only=False, gaps=gap_is_unknown)
        return test if len(column.levels) <= _SHORT_LIST else self._flag(test)


class _TreeCase:
    """One tree as a CASE expression, with any results in its leaves."""

    def __init__(self, tree: Tree, tests: _Tests) -> None:
        self.tests, self.leaves = tests, np.flatnonzero(tree.is_leaf).tolist()
        shares = tree.shares().tolist()
        nesting = [0] * tree.n_nodes  # how deep the CASEs of each node's subtree are nested
        self._mirrors = tests.dialect.mirrors_tree
        if self._mirrors and (depth := tree.max_depth) > _DEEPEST_MIRROR:
            raise ValueError(
                f"Standard SQL nests a CASE for each of up to {_DEEPEST_MIRROR} levels, and a tree has {depth:,}. "
                "Choose your database's dialect, which stays shallow."
            )
        self._parents = tree.parents().tolist()
        self._branches: dict[int, list[tuple[int, Condition]]] = {}  # the one that carries on is last
        for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
            branches = zip(tree.children(node), branch_conditions(tree, node, shares), strict=True)
            if self._mirrors:
                self._branches[node] = sorted(branches, key=lambda branch: branch[1].gaps == 1)
                continue
            self._branches[node] = sorted(branches, key=lambda branch: (nesting[branch[0]], branch[1].gaps))
            *others, last = (nesting[child] for child, _ in self._branches[node])
            nesting[node] = max(last, 1 + max(others, default=0))

    def _whens(
        self, node: int, result: Callable[[int], str | None], depth: int, checked: frozenset[int]
    ) -> Iterator[tuple[list[str], str]]:
        """Yield the (tests, result) of each WHEN, and last the ELSE, which has no tests.

        `result` gives None for a node that must be split. `checked` are the columns known to be usable here.
        """
        while (value := result(node)) is None:
            *others, (last, branch) = self._branches[node]
            if branch.column not in checked and (unknown := self.tests.is_unknown(branch.column, branch.divides)):
                checked |= {branch.column}
                yield [unknown], "NULL"
            for child, branch in others:
                test = self.tests.passes(branch)
                if depth < _DEEPEST_NESTING or self._mirrors:
                    yield [test], self._case(child, result, depth + 1, checked)
                else:
                    yield from (([test, *more], then) for more, then in self._whens(child, result, depth, checked))
            if self._mirrors:
                value = self._case(last, result, depth + 1, checked)
                break
            node = last
        yield [], value

    def _case(self, node: int, result: Callable[[int], str | None], depth: int, checked: frozenset[int]) -> str:
        *whens, (_, otherwise) = self._whens(node, result, depth, checked)
        if not whens:  # PostgreSQL gives bare text no type
            return otherwise if depth > 1 else f"CASE WHEN 1 = 1 THEN {otherwise} END"
        indent = "\n" + "  " * depth
        lines = "".join(f"{indent}WHEN {' AND '.join(tests)} THEN {value}" for tests, value in whens)
        return f"CASE{lines}{indent}ELSE {otherwise}{indent[:-2]}END"

    def giving(self, results: Mapping[int, str], otherwise: str = "NULL") -> str:
        """The tree with these results in some leaves. A branch that has none of them is left out."""
        needed: set[int] = set()
        for node in results:
            while node >= 0 and node not in needed:
                needed.add(node)
                node = self._parents[node]
        return self._case(0, lambda node: results.get(node) if node in needed else otherwise, 1, frozenset())

    def leaf(self) -> str:
        return self.giving({leaf: str(leaf) for leaf in self.leaves})


class _Query:
    """A whole model: its trees, and the subqueries that combine them."""

    def __init__(self, model: Model, dialect: Dialect, strict: bool) -> None:
        self.model, self.dialect, self.tests = model, dialect, _Tests(model, dialect, strict)
        self._step = self.tests.alias("step")
        self._avoids_compiling = dialect.compiles and (not model.is_one_tree or model.trees[0].n_nodes > _FEW_NODES)
        self.trees = [_TreeCase(tree, self.tests) for tree in model.trees]
        self._predictions = [tree.predictions()[tree.is_leaf] for tree in model.trees]

    def _terms(self, t: int, column: int, with_zeros: bool) -> dict[int, str]:
        numbers = zip(self.trees[t].leaves, self._predictions[t][:, column].tolist(), strict=True)
        return {leaf: self.dialect.double(number) for leaf, number in numbers if number or with_zeros}

    def raw_score(self, score: int, may_be_null: bool, leaves: list[str] | None = None) -> str:
        """Return the trees' sum or mean for one score. `leaves` name columns that hold each tree's leaf, if any do.

        Leaves that add nothing are left out, unless NULL must be told from 0.
        """
        combination, dialect = self.model.combination, self.dialect
        group, column = divmod(score, self._predictions[0].shape[1])
        otherwise = "NULL" if may_be_null else dialect.double(0.0)
        terms = [dialect.double(combination.start[score])] if combination.sums else []
        for t in range(group, len(self.trees), combination.n_groups):
            results = self._terms(t, column, may_be_null)
            if results and leaves:
                whens = " ".join(f"WHEN {leaf} THEN {result}" for leaf, result in results.items())
                terms.append(f"CASE {leaves[t]} {whens} ELSE {otherwise} END")
            elif results:
                terms.append(self.trees[t].giving(results, otherwise))
        total, divisor = dialect.total(terms or [otherwise], may_be_null), combination.divisor(len(self.trees))
        if combination.offset is not None:
            total = f"({total} + {dialect.finite(self.model.schema.columns[combination.offset])})"
        return total if divisor == 1 else f"({total} / {divisor})"

    def _names(self, count: int) -> list[str]:
        return [f"{self.tests.prefix}{k}" for k in range(count)]

    def _columns(self, count: int) -> list[str]:
        """The first columns of the last `_select`."""
        return [f"{self._step}.{name}" for name in self._names(count)]

    def _subquery(self, columns: Mapping[str, str], source: str, alias: str) -> str:
        """A FROM clause with these expressions, by name."""
        if self.dialect.compiles:
            query = self.dialect.interpreted(list(columns.values()), list(columns), source, self.tests.alias("once"))
        else:
            query = "SELECT " + ",\n".join(f"{column} AS {name}" for name, column in columns.items()) + source
        return f" FROM ({query}{self.dialect.fence}) AS {alias}"

    def _select(self, columns: list[str], source: str = "") -> str:
        """A FROM clause whose columns have `_names`."""
        return self._subquery(dict(zip(self._names(len(columns)), columns, strict=True)), source, self._step)

    def _value(self, expression: str, source: str = "") -> str:
        """Return one long expression as the query's result, in a subquery if the database needs one."""
        if self._avoids_compiling:
            return f"(SELECT {self._columns(1)[0]}{self._select([expression], source)})"
        return f"(SELECT {expression}{source})" if source else expression

    def _exp(self, score: str) -> str:
        """Return the exponential of a score that is clipped as `predict` clips it.

        PostgreSQL refuses to underflow. The clip is a CASE, since GREATEST would pass over a NULL.
        """
        low, high = (self.dialect.double(end) for end in (-LARGEST_EXPONENT, LARGEST_EXPONENT))
        return f"exp(CASE WHEN {score} < {low} THEN {low} WHEN {score} > {high} THEN {high} ELSE {score} END)"

    def _softmax(self, scores: list[str]) -> str:
        """Return a FROM clause with each class's probability. `shared` is the highest score, and later the total."""
        *own, shared = self._columns(len(scores) + 1)
        source = self._select([*own, self.dialect.extreme(self.dialect.greatest, own)], self._select(scores))
        source = self._select([self._exp(f"({score} - {shared})") for score in own], source)
        may_be_null = self.tests.strict or self.model.combination.offset is not None
        source = self._select([*own, self.dialect.total(own, may_be_null)], source)
        return self._select([f"{odds} / {shared}" for odds in own], source)

    def _probabilities(self) -> str:
        """A FROM clause with a column for each class. The first carries a NULL; the others need not."""
        model, strict, n_classes = self.model, self.tests.strict, self.model.n_classes
        if n_classes > _MOST_COLUMNS:
            raise ValueError(
                f"SQL can choose among {_MOST_COLUMNS:,} classes of many trees, not {n_classes:,}. Use export_python."
            )
        if model.combination.sums:
            scores = [self.raw_score(k, strict) for k in range(len(model.combination.start))]
            if model.combination.link == "logistic":  # the softmax of 0 and the one score
                scores.insert(0, self.dialect.double(0.0))
            return self._softmax(scores)
        leaves, source = None, ""
        if n_classes > _FEW_CLASSES and len(self.trees) <= _MOST_COLUMNS:
            leaves = self._columns(len(self.trees))
            source = self._select([tree.leaf() for tree in self.trees])
        return self._select([self.raw_score(k, strict and k == 0, leaves) for k in range(n_classes)], source)

    def prediction(self, column: int) -> str:
        """A value, or one class's probability."""
        link, names = self.model.combination.link, self._columns(column + 1)
        if link in ("logistic", "softmax"):
            return f"(SELECT {names[column]}{self._probabilities()})"
        raw = self.raw_score(column, self.tests.strict)
        return self._value(raw) if link == "identity" else f"(SELECT {self._exp(names[0])}{self._select([raw])})"

    def in_leaves(self, results: Mapping[int, str]) -> str:
        """Return the model's only tree, with these results in its leaves."""
        return self._value(self.trees[0].giving(results))

    def vote(self, labels: list[str]) -> str:
        """The class, as `Model.decide` chooses it."""
        model, dialect, source = self.model, self.dialect, self._probabilities()
        *scores, best = self._columns(len(labels) + 1)
        extreme, wins = dialect.greatest, f">= {best}"
        if model.costs is not None:
            packed = dialect.packed(scores)
            if packed != scores:
                source = self._select(packed, source)
            source = self._select(dialect.weighted_sums(self._columns(len(packed)), model.costs.T.tolist()), source)
            extreme, wins = dialect.least, f"<= {best} + {dialect.double(cost_tolerance(model))}"
        source = self._select([*scores, dialect.extreme(extreme, scores)], source)
        whens = "".join(f"\n  WHEN {score} {wins} THEN {label}" for score, label in zip(scores, labels, strict=True))
        return self._value(f"CASE\n  WHEN {scores[0]} IS NULL THEN NULL{whens}\nEND", source)

    def with_flags(self, expression: str) -> str:
        """Return the expression, with the subqueries for the times and flags that it uses."""
        tests, source = self.tests, ""
        if tests.times:
            source = self._subquery(tests.times, source, tests.alias("times"))
        if tests.flags:
            source = self._subquery({name: name for name in tests.times} | tests.flags, source, tests.alias("flags"))
        return f"(SELECT {expression}{source})" if source else expression


def _class_position(model: Model, of_class: Any) -> int:
    if not model.classes:
        raise ValueError(
            Message("`output='proba'` needs a classifier. Leave `output` at its default, for the predicted value.")
        )
    known = list(map(as_plain, model.classes[0]))
    if of_class is None and len(known) <= 2:
        return len(known) - 1
    if as_plain(of_class) not in known:
        raise ValueError(
            Message(
                "`output='proba'` gives one class's probability. Set `of_class` to one of {known}.", known=known[:20]
            )
        )
    return known.index(as_plain(of_class))


@documented(ANY_MODEL)
def export_sql(
    model: Any, *, dialect: str = "sqlite", output: str = "class", of_class: Any = None, on_unknown: str | None = None
) -> str:
    """One SQL expression over the model's columns. A row without its offset, or that ID3 or C4.5 divides, yields NULL.

    Parameters
    ----------
    dialect : {"sqlite", "postgresql", "duckdb", "standard"}
        "standard" is for people to review: a nested CASE for each split, with no casts.
    output : {"class", "proba", "rule_id"}
        What `predict` gives, a regressor's value too; one class's probability; or what `apply` gives.
    of_class : label or None
        The class for "proba". By default the second of two.
    on_unknown : {"route", "null"} or None
        With "null", a row whose path tests an unseen level, or a gap in a column that had none, yields NULL. That is
        the default if the estimator has ``on_unknown="error"``.

    Returns
    -------
    str

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> print(fasttree.export_sql(tree, dialect="standard"))
    CASE
      WHEN "age" > 45 THEN 'yes'
      ELSE 'no'
    END
    """
    check_choice("dialect", dialect, list(DIALECTS))
    check_choice("output", output, ("class", "proba", "rule_id"))
    fitted = as_fitted_tree(model) if output == "rule_id" else as_fitted(model)
    model = fitted.model
    if model.n_outputs > 1 and output != "rule_id":
        raise ValueError(
            f"An SQL expression has one value, and the model has {model.n_outputs} outputs. Use export_python."
        )
    if of_class is not None and output != "proba":
        raise ValueError("of_class is used with output='proba' only.")
    column = _class_position(model, of_class) if output == "proba" else 0
    database = DIALECTS[dialect]
    query = _Query(model, database, refuses_unknowns(fitted, on_unknown, ("route", "null")))
    tree = query.trees[0]
    if not model.is_one_tree and model.classes and output == "class":
        expression = query.vote([database.literal(as_plain(label)) for label in model.classes[0]])
    elif not model.is_one_tree:
        expression = query.prediction(column)
    elif output == "rule_id":
        expression = query.in_leaves({leaf: str(leaf) for leaf in tree.leaves})
    else:
        results = model.node_predictions[:, column] if output == "proba" else model.node_labels
        expression = query.in_leaves({leaf: database.literal(as_plain(results[leaf])) for leaf in tree.leaves})
    return query.with_flags(expression)
