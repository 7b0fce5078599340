"""How many of the rows to be scored are training rows, where both tables are at hand."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttree.assess.metrics import Scorer
from fasttree.assess.scored_rows import LabelledRows
from fasttree.data.copied_rows import mix_in, row_hashes
from fasttree.data.encoding import follow_schema
from fasttree.model.by_batch import by_batch
from fasttree.model.model import Model

_LEAST_SHARE = 0.01  # of the scored rows: fewer move no score by more than that
_CLEARLY = 4  # standard errors


def count_training_rows(model: Model, scorer: Scorer, training: LabelledRows, scored: LabelledRows) -> int:
    """Return how many scored rows equal a training row, or 0 if chance explains that many.

    A fresh row equals some training row about as often as a training row equals another.
    """
    inputs, every_input = model.schema.inputs, list(range(model.schema.n_inputs))
    new = follow_schema(inputs, scored.in_memory().table)
    columns = [c for c in every_input if not np.isnan(new.column(c)).all()]  # a file may lack unused ones

    def hashes_of_cells(X: Any) -> NDArray[np.uint64]:
        source = follow_schema(inputs, X)
        return row_hashes(map(source.column, columns), source.n_rows)

    def hashes(rows: LabelledRows) -> NDArray[np.uint64]:
        of_cells = by_batch(model, rows.table, "the model", hashes_of_cells, every_input)
        return mix_in(of_cells, scorer.truth(rows).actual)

    own, theirs = hashes(training), hashes(scored)
    distinct, counts = np.unique(own, return_counts=True)
    n_shared = int(np.isin(theirs, distinct).sum())
    if n_shared < _LEAST_SHARE * len(scored):
        return 0
    if training.copies is not None:  # then the training rows' own likeness is no measure of chance
        return n_shared
    chance = (counts[counts > 1].sum() + 1) / (len(training) + 2)
    error = math.sqrt(chance * (1 - chance) * (1 / len(training) + 1 / len(scored)))
    return n_shared if n_shared / len(scored) > chance + _CLEARLY * error else 0
