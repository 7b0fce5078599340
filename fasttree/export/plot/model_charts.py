"""Charts of a model's importances and of its pruning."""

from typing import Any

import numpy as np

from fasttree.export.given import check_count
from fasttree.export.plot import canvas, palette
from fasttree.export.text import printed_values
from fasttree.export.text.languages import Phrasebook
from fasttree.export.text.wording import Names, Wording
from fasttree.learn.tree.pruning import weakest_links
from fasttree.model.fitted import as_fitted, as_fitted_tree
from fasttree.model.model import Model
from fasttree.reference import documented
from fasttree.reference.functions import ANY_MODEL, PICTURES, WORDING

_LOSSES = {"brier": "brier_score", "error": "error_rate"}


def ranked_importances(model: Model, wording: Wording) -> list[tuple[str, float]]:
    importances = model.importances()
    return [(wording.columns[c], float(importances[c])) for c in np.argsort(-importances, kind="stable")]


def importance_caption(wording: Wording) -> str:
    return wording.say(wording.in_style("importance_by_impurity"))


@documented(WORDING, PICTURES, ANY_MODEL)
def plot_importances(
    model: Any,
    *,
    max_columns: int | None = 20,
    style: str = "standard",
    feature_names: Names = None,
    ax: Any = None,
    language: str = "en",
) -> Any:
    """Draw `feature_importances_` as bars, largest first.

    Parameters
    ----------
    max_columns : int or None
        The most bars.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> [label.get_text() for label in fasttree.plot_importances(tree).get_yticklabels()]
    ['age']
    """
    fitted = as_fitted(model)
    check_count("max_columns", max_columns, 1)
    canvas.require_matplotlib()
    wording = Wording(fitted.model, style=style, feature_names=feature_names, line_breaks=True, language=language)
    ranked = ranked_importances(fitted.model, wording)
    names, shares = zip(*ranked[:max_columns], strict=True)
    ax = canvas.waiting_axes(ax) or canvas.new_axes(6.4, min(1 + 0.3 * len(names), 120))
    bars = ax.barh(range(len(names)), shares, color=palette.MAIN)
    ax.bar_label(bars, list(map(printed_values.percent, shares)), padding=3, color=palette.INK)
    ax.set_yticks(range(len(names)), names, **canvas.text_style(names))
    caption, rest = importance_caption(wording), ranked[len(names) :]
    if rest:
        caption += wording.say(
            "importances_left_out", n=len(rest), share=printed_values.percent(sum(share for _, share in rest))
        )
    ax.set_xlabel(caption, **canvas.text_style([caption]))
    ax.set(xlim=(0, 1.12 * shares[0] or 1), ylim=(len(names) - 0.4, -0.6), xticks=[])
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    return ax


@documented(WORDING, PICTURES)
def plot_pruning(model: Any, *, ax: Any = None, language: str = "en") -> Any:
    """Draw loss against the number of leaves along the cost-complexity path.

    After `pruning="cv"` or `"cv_1se"` that is the cross-validated loss, with its standard error. For any
    other tree it is the training impurity of the smaller trees that `ccp_alpha` would give.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import fasttree
    >>> tree = fasttree.DecisionTreeClassifier().fit({"age": [20, 30, 60]}, ["no", "no", "yes"])
    >>> fasttree.plot_pruning(tree).get_xlabel()
    'leaves'
    """
    fitted, say = as_fitted_tree(model), Phrasebook(language)
    tree = fitted.model.trees[0]
    canvas.require_matplotlib()
    ax = canvas.waiting_axes(ax) or canvas.new_axes(6.4, 4)
    results = fitted.attributes.get("cv_results_")
    if results is None:
        links = weakest_links(tree)
        steps = np.unique(links.path.alphas)
        alphas = np.append((steps[:-1] + steps[1:]) / 2, 2 * steps[-1])
        leaves, loss = (links.totals(as_leaf, alphas) for as_leaf in (np.ones(tree.n_nodes), tree.risks()))
        name = say("training_impurity", name=say.term(tree.criterion).replace("_", " "))
    else:
        leaves, loss, error = results["leaves"], results["loss"], results["standard_error"]
        metric = fitted.parameters.get("pruning_metric", "auto") if tree.n_classes else tree.criterion
        if metric == "auto":  # which for cross-validation is the Brier score
            metric = "brier"
        name = say(_LOSSES[metric]) if metric in _LOSSES else say.term(metric).replace("_", " ")
        name = say("cross_validated_loss", name=name)
        ax.fill_between(
            leaves, loss - error, loss + error, color=palette.MAIN, alpha=0.18, lw=0, label=say("standard_error_band")
        )
    ax.plot(leaves, loss, color=palette.MAIN, marker="o" if len(leaves) <= 80 else "", markersize=3.5, label=name)
    chosen = say("pruned_to", leaves=say("leaves", n=tree.n_leaves))
    nearest = np.argmin(np.abs(leaves - tree.n_leaves))  # splits that gain nothing are on no step of the path
    ring = {"markersize": 11, "markerfacecolor": "none", "markeredgewidth": 2.5, "color": palette.COLOURS[0]}
    ax.plot(tree.n_leaves, loss[nearest], "o", label=chosen, **ring)
    if max(leaves) > 30:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.locator_params(axis="x", integer=True)
    lettering = canvas.text_style([say.term("leaves"), *ax.get_legend_handles_labels()[1]])
    ax.set_xlabel(say.term("leaves"), **lettering)
    ax.set_ylabel(name, **lettering)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, prop={"family": lettering["fontfamily"]})
    return ax
