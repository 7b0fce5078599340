"""What `train` has to say of a model that could be better, or of a score that could mislead."""

from argparse import Namespace
from typing import Any

import pyarrow as pa

from fasttree.assess.columns import Finding, leaks
from fasttree.assess.results import written
from fasttree.assess.scored_rows import LabelledRows
from fasttree.assess.stronger_models import STAGES, StrongerModel
from fasttree.cli.console import Console
from fasttree.cli.flags import flag
from fasttree.cli.training_table import TrainingTable
from fasttree.export.text.languages import Phrase, Phrasebook


def _holds_dates(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def _limit_reached(tree: Any) -> int | None:
    """Return the limit on a tree's leaves, if it might have had more."""
    if tree.kind.chooses:
        return tree.chosen_["max_leaf_nodes"] if tree.chosen_["at_limit"] else None
    return tree.max_leaf_nodes if tree.get_n_leaves() >= 0.75 * tree.max_leaf_nodes else None


def advise(table: TrainingTable, estimator: Any, capped: bool, arguments: Namespace, console: Console) -> list[Phrase]:
    """Note what could be done better, with its flag. Return those phrases that belong in a report too."""
    advice: list[Phrase] = []
    dates = [name for name in table.features if _holds_dates(table.cells.schema.field(name).type)]
    if dates and not (arguments.split_by_time or arguments.test or arguments.no_score):
        advice.append(("dates_at_random", {"name": dates[0]}))
        console.note(f"{_english(advice[-1])} {flag('split_by_time', dates[0])} scores it on the latest.")
    if capped and (limit := _limit_reached(estimator)):
        advice.append(("held_to_leaves", {"n": limit}))
        console.note(f"{_english(advice[-1])} A larger --max-leaf-nodes, or --algorithm forest, may score better.")
    if getattr(estimator, "do_early_stopping_", False) and estimator.n_iter_ == estimator.max_iter:
        console.note(
            f"Boosting reached {estimator.max_iter:,} stages before it stopped early. More --trees may score better."
        )
    return advice


def point_to(rival: StrongerModel, console: Console) -> None:
    """Note a model that scores clearly better, and the flag that trains it."""
    name, own = rival.name, rival.own
    if rival.n_leaves is None:
        what, how = f"Boosting, in at most {STAGES} stages,", "--algorithm boosting"
    else:
        what, how = f"A tree of up to {rival.n_leaves:,} leaves", f"--max-leaf-nodes {rival.n_leaves}"
    figures = f"{Phrasebook()(name)} {written(name, rival.figure, own)} against {written(name, own)}"
    console.note(f"{what} scores clearly better than this tree: {figures}. For that, give {how}.")


def _english(phrase: Phrase) -> str:
    return Phrasebook()(phrase[0], **phrase[1])


def find_leaks(table: TrainingTable, rows: LabelledRows, seed: int, console: Console) -> list[Finding]:
    """Note and return the columns that predict the target suspiciously well alone."""
    found = list(leaks(rows, enumerate(table.features), seed)) if len(table.features) > 1 else []
    for name, kind, figure in found:
        gets = f"{figure:.0%} of held-out rows right" if kind == "leak" else f"an R² of {figure:.3f} on held-out rows"
        console.note(
            f"Possible leak: column {name!r} alone gets {gets}. If it is known only once {table.target!r} is, "
            f"leave it out with {flag('ignore', name)}."
        )
    return found
