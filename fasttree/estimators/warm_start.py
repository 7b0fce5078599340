"""Going on from an earlier fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from fasttree.data import targets
from fasttree.data.alerts import warn
from fasttree.data.encoding import follow_schema
from fasttree.data.tables import as_column
from fasttree.learn.dataset import Dataset
from fasttree.model.model import Model


def like_earlier(dataset: Dataset, X: Any, earlier: Model, owner: str) -> Dataset:
    """A warm start's rows, with the numbers that the existing trees use for levels and classes."""
    targets.check_output_count(dataset.y.shape[1], earlier.n_outputs)
    inputs = earlier.schema.inputs
    if (dataset.schema.columns, dataset.schema.labels) != (inputs.columns, inputs.labels):
        source = follow_schema(inputs, X, owner)
        known = {column.name: set(column.levels) for column in inputs.columns}
        for column in dataset.schema.columns:
            if column.name in known and not set(column.levels) <= known[column.name]:
                warn(f"Column {column.name!r} has levels that the first fit did not see. They count as missing.")
        source = source if dataset.kept is None else source.take(dataset.kept)
        dataset = replace(dataset, source=source, schema=inputs)
    if not dataset.classes:
        return dataset
    outputs = []
    for now, before, labels in zip(dataset.classes, earlier.classes, dataset.y.T, strict=True):
        places = targets.known_labels(as_column("y", now), before)
        if places.min() < 0:
            raise ValueError(f"warm_start cannot add the class {now[places < 0].tolist()[0]!r}. Fit a new model.")
        outputs.append(places[labels])
    return replace(dataset, y=np.stack(outputs, axis=1), classes=earlier.classes)
