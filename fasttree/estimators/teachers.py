"""The `teacher` parameter. An estimator that teaches gets its rows in the form that the user gave them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from fasttree.data import targets
from fasttree.data.messages import USE_A_REGRESSOR, Message
from fasttree.data.tables import as_column, as_table, is_pandas
from fasttree.estimators.parameters import repeatable_seed
from fasttree.learn.dataset import Dataset
from fasttree.learn.tree.teaching import FEW_CLASSES, MAX_ROWS_BY_CLASSES, CellOrigins, Teacher, suits_a_forest

# As many rows are made up as there are real ones, or more, and the forest grows its trees in full.
MAX_ROWS, MAX_CELLS = 1_000_000, 100_000_000


def _cells(X: Any, origins: CellOrigins) -> Any:
    """Return a table of X's type, in which each column has its cells from the rows that `origins` lists."""
    import narwhals

    if is_pandas(X, "DataFrame"):  # whose labels need not be text
        table = X.iloc[origins[0]].reset_index(drop=True)
        for c, rows in enumerate(origins):
            table.isetitem(c, X.iloc[rows, c].reset_index(drop=True))
        return table
    if isinstance(frame := narwhals.from_native(X, pass_through=True), narwhals.DataFrame):
        columns = [frame.get_column(name)[rows.tolist()] for name, rows in zip(frame.columns, origins, strict=True)]
        return frame[origins[0]].with_columns(*columns).to_native()
    if isinstance(X, Mapping):
        return {name: np.asarray(X[name], dtype=object)[rows] for name, rows in zip(X, origins, strict=True)}
    if (names := as_table(X).names) is not None:
        by_name = {name: [row.get(name) if hasattr(row, "get") else row[name] for row in X] for name in names}
        return _cells(by_name, origins)
    matrix = as_table(X).matrix
    return np.take_along_axis(np.asarray(X, dtype=object) if matrix is None else matrix, origins.T, axis=0)


def rows_of(X: Any, rows: NDArray[np.intp]) -> Any:
    """Return some rows of X, in a table of its type."""
    return _cells(X, np.tile(rows, (as_table(X).n_columns, 1)))


def _answers(teacher: Any, X: Any, dataset: Dataset, origins: CellOrigins) -> NDArray[Any]:
    """Fit a copy of the teacher on the real rows, and return its predictions for the made-up ones."""
    rows, y = dataset.user_rows(), dataset.y[:, 0]
    weights = {} if dataset.weights is None else {"sample_weight": dataset.weights}
    try:
        fitted = clone(teacher).fit(rows_of(X, rows), dataset.classes[0][y] if dataset.classes else y, **weights)
    except ValueError as error:
        raise ValueError(f"The teacher, a {type(teacher).__name__}, could not be fitted on X: {error}") from error
    answers = as_column("The teacher's prediction", np.ravel(fitted.predict(_cells(X, rows[origins]))))
    if answers.gaps().any():
        raise ValueError(f"The teacher, a {type(teacher).__name__}, predicted a missing value.")
    if not dataset.classes:
        return targets.numeric_targets([answers])[:, 0]
    if (labels := targets.known_labels(answers, dataset.classes[0])).min() < 0:
        raise ValueError(f"The teacher, a {type(teacher).__name__}, predicted a class that y does not have.")
    return labels


def make_teacher(student: Any, X: Any, dataset: Dataset) -> Teacher | None:
    """Return the teacher that the student's parameter asks for, once it is known to suit these rows."""
    teacher = student.teacher
    if teacher is None:
        return None
    obstacles = {
        "a sparse matrix": dataset.source.is_sparse,
        "several outputs": dataset.y.shape[1] > 1,
        "monotonic_cst": student.monotonic_cst is not None,
    }
    for obstacle, applies in obstacles.items():
        if applies:
            raise ValueError(
                Message("`teacher` cannot be used with {obstacle}. Leave one of them out.", obstacle=obstacle)
            )
    if dataset.n_rows > MAX_ROWS or dataset.n_rows * dataset.schema.n_inputs > MAX_CELLS:
        raise ValueError(
            Message(
                "`teacher` takes up to {most_rows:,} rows and {most_cells:,} cells, not {rows:,} rows by "
                "{columns:,} columns. It helps only on small tables. Use `splitter='lookahead'`.",
                most_rows=MAX_ROWS,
                most_cells=MAX_CELLS,
                rows=dataset.n_rows,
                columns=dataset.schema.n_inputs,
            )
        )
    seed = repeatable_seed(student.random_state)
    if isinstance(teacher, str):
        if not suits_a_forest(dataset.n_rows, dataset.n_classes):
            raise ValueError(
                Message(
                    "With over {few} classes, `teacher='forest'` takes up to {most:,} rows times classes, not "
                    "{rows:,} rows of {classes:,} classes. Leave `teacher` out; or if y is a quantity, {regress}.",
                    few=FEW_CLASSES,
                    most=MAX_ROWS_BY_CLASSES,
                    rows=dataset.n_rows,
                    classes=dataset.n_classes,
                    regress=USE_A_REGRESSOR,
                )
            )
        return Teacher(seed)
    is_wrong_kind = is_regressor if dataset.classes else is_classifier
    if hasattr(teacher, "__sklearn_tags__") and is_wrong_kind(teacher):
        wanted = "classifier" if dataset.classes else "regressor"
        raise ValueError(f"The teacher of a {type(student).__name__} must be a {wanted}, not {type(teacher).__name__}.")
    if dataset.weights is not None and not has_fit_parameter(teacher, "sample_weight"):
        raise ValueError(
            f"The teacher, a {type(teacher).__name__}, takes no sample_weight, which row and class weights need."
        )
    return Teacher(seed, partial(_answers, teacher, X))
