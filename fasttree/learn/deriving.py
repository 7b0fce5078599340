"""`derived_features`: which columns a fit adds to the user's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fasttree.data.derived import CALENDAR, with_derivations, with_derived_columns
from fasttree.data.schema import Derivation, Schema
from fasttree.kernels.base.team import Team
from fasttree.learn.dataset import Dataset
from fasttree.learn.pairs import screened_pairs
from fasttree.learn.settings import TreeSettings
from fasttree.model.model import Model


def derived_schema(dataset: Dataset, kinds: Sequence[str], free: list[int], team: Team) -> Schema:
    """Return the dataset's schema with these kinds of derived column, which come from the `free` columns only.

    A split on a column derived from a constrained one could break the constraint.
    """
    derivations = []
    if "calendar" in kinds:
        derivations += [
            Derivation(part, (c,)) for c in free for part in CALENDAR.get(dataset.schema.columns[c].kind, ())
        ]
    if "pairs" in kinds:
        derivations += screened_pairs(dataset, free, team)
    return with_derivations(dataset.schema, derivations)


def with_derived(
    dataset: Dataset, settings: TreeSettings, team: Team, like: Schema | None = None
) -> tuple[Dataset, TreeSettings]:
    """Return the rows with their derived columns, and the settings for them. Those columns come last, and lose ties.

    Choosing them looks at the target, so `dataset` must hold no row that is held out. With `like`, the
    columns are those of that schema, and none are chosen.
    """
    is_wanted = bool(settings.derive if like is None else like.derived)
    if dataset.schema.derived or not is_wanted:
        return dataset, settings
    if dataset.source.is_sparse:
        raise ValueError("derived_features cannot be used with a sparse matrix. Pass a dense table.")
    free = [c for c in range(dataset.source.n_columns) if settings.directions is None or not settings.directions[c]]
    schema = derived_schema(dataset, settings.derive, free, team) if like is None else like
    n_more = len(schema.derived)
    widened = replace(dataset, schema=schema, source=with_derived_columns(schema, dataset.source))
    return widened, replace(
        settings,
        derive=(),
        max_features=len(schema.columns) if settings.max_features == schema.n_inputs else settings.max_features,
        directions=None if settings.directions is None else np.pad(settings.directions, (0, n_more)),
    )


def without_unread_derived(model: Model) -> Model:
    """Return the model without the derived columns that no split reads."""
    schema = model.schema
    kept = [*range(schema.n_inputs), *(c for c in model.tested_columns if c >= schema.n_inputs)]
    new_position = np.full(len(schema.columns) + 1, -1, dtype=np.int32)  # the last is for a leaf's -1
    new_position[kept] = np.arange(len(kept))
    narrower = with_derivations(schema.inputs, [schema.derived[c - schema.n_inputs] for c in kept[schema.n_inputs :]])
    return replace(
        model,
        schema=narrower.with_observed(schema.had_gaps[kept], schema.whole[kept]),
        trees=tuple(replace(tree, feature=new_position[tree.feature]) for tree in model.trees),
    )
