"""The settings that suit a table when nobody has chosen any: those of `fasttree train`, as estimators take them."""

from typing import Any

CLUSTER_DEPTHS = {"cart": 5, "forest": 12}  # a cluster does not prune

_FEWEST_ROWS_TO_HOLD_OUT = 50
_MOST_STAGES = 1000


def default_pruning(algorithm: str, n_rows: int, *, classifies: bool, in_time: bool) -> str | None:
    """Return the `pruning` for a "cart", "id3" or "c45" tree. `in_time` says that rows are held out by time."""
    if algorithm == "c45":
        return "error_based"
    if n_rows >= _FEWEST_ROWS_TO_HOLD_OUT:
        # Stretches of time differ so much that one standard error between them would prune away a real effect.
        return "cv" if in_time else "cv_1se"
    # On so few rows the standard error is so wide that only the root would be left.
    if algorithm == "id3":
        return None
    return "error_based" if classifies else "cv"


def boosted_leaf_rows(n_rows: int) -> int:
    """Return the least rows in a leaf of boosting. The default of 20 would leave a small table few splits or none."""
    return min(max(n_rows // 20, 1), 20)


def default_boosting(n_rows: int, early_stopping: bool | None = None) -> dict[str, Any]:
    """Return parameters for boosting. Unless told, it stops early wherever there are rows to spare."""
    if early_stopping is None:
        early_stopping = n_rows >= _FEWEST_ROWS_TO_HOLD_OUT
    settings = {"early_stopping": early_stopping, "min_samples_leaf": boosted_leaf_rows(n_rows)}
    if early_stopping:
        settings["max_iter"] = _MOST_STAGES
    return settings
