"""Growing trees on a cluster, a level at a time. The client directs the rounds and sees no rows."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed
from distributed import Future, wait
from numpy.typing import NDArray
from tqdm.auto import tqdm

from fasttree.dask import steps
from fasttree.dask.budget import Budget, budget_for
from fasttree.dask.frontier import Decisions, GrowthRules, Pass
from fasttree.dask.grown import GrownNodes
from fasttree.dask.partitions import Partition
from fasttree.dask.shards import ShardStatistics, make_shard, merge_statistics, statistics_of
from fasttree.dask.shared_encoding import SharedEncoding
from fasttree.dask.tasks import Handle, by_worker, each, reduce_in_order, shared, start
from fasttree.data.schema import Schema
from fasttree.kernels.base.constants import HAS_FRACTIONS, HAS_GAPS, SUBSET
from fasttree.kernels.cluster.decide import root_seed
from fasttree.kernels.cluster.histograms import OUTCOMES, SCOPES
from fasttree.kernels.split.criteria import traits
from fasttree.learn.codings import Coding
from fasttree.learn.kernel_target import safe_exponent
from fasttree.learn.settings import TreeSettings, limits_for
from fasttree.model.tree import Tree

_REDRAW = 1 << 32  # above every seed, so that a second draw is no other tree's first
_COUNTED_ROWS = 32  # for each number in a bin. With fewer of a node's rows, a shard does not clear all coarse bins

Draws = Callable[[int, float], int]  # the rows that each tree is to draw, given their number and their total weight


def _joined(parts: list[Decisions]) -> Decisions:
    """Return the decisions of a round's passes as one."""
    results = np.concatenate([part.results for part in parts], dtype=parts[0].results.dtype)
    offsets = np.cumsum([0, *(len(part.subsets) for part in parts[:-1])], dtype=np.uint32)
    has_subset = results["route"] & SUBSET > 0
    results["key"][has_subset] += np.repeat(offsets, [len(part.results) for part in parts])[has_subset]
    successors = np.concatenate([part.successors for part in parts], dtype=parts[0].successors.dtype)
    return Decisions(results, np.concatenate([part.subsets for part in parts]), successors)


@dataclass(frozen=True, eq=False)
class EncodedTable:
    """An encoded table on a cluster, which any number of trees can be grown from."""

    shards: list[Future]
    groups: list[list[int]]  # of shards whose sums are added up first
    schema: Schema
    settings: TreeSettings
    rules: GrowthRules
    codings: list[Coding]
    budget: Budget
    y_mean: NDArray[np.float64]

    def _roots(self, seeds: Sequence[int]) -> NDArray[Any]:
        nodes = self.rules.new_nodes(len(seeds))
        nodes["id"] = nodes["tree"] = np.arange(len(seeds))
        nodes["seed"] = np.array([root_seed(seed) for seed in seeds], dtype=np.uint64)
        nodes["draw_seed"], nodes["rows"], nodes["centre"] = seeds, self.budget.n_rows, self.y_mean
        nodes["lower"], nodes["upper"] = -np.inf, np.inf
        nodes["scope"] = SCOPES["all" if self.rules.searches_all_columns else "drawn"]
        return nodes

    def _added(self, add: Callable[..., Any], parts: list[Delayed], **constants: Any) -> Delayed:
        """Return the task that adds up a part from each shard."""
        reduce: Callable[[list[Delayed]], Delayed] = partial(reduce_in_order, add, **constants)
        sums = [parts[group[0]] if len(group) == 1 else reduce([parts[i] for i in group]) for group in self.groups]
        return sums[0] if len(sums) == 1 < len(parts) else reduce(sums)

    def _sum_up(self, placements: Sequence[Handle], current: Pass, earlier: Future | None) -> Delayed:
        inputs = list(zip(self.shards, placements, strict=True))
        parts = each(steps.count, inputs, rules=self.rules, current=current)
        node_sums = self._added(steps.add_sums, parts, n_places=self.rules.n_places)
        if current.parents.max() < 0:
            return node_sums
        return each(steps.subtract, [(node_sums, earlier)], current=current, n_places=self.rules.n_places)[0]

    def _fetch(
        self, node_sums: Handle, placements: Sequence[Handle], current: Pass
    ) -> tuple[Sequence[Handle], Sequence[Handle]]:
        """Return what the exact search decides from, and the placements, which are now started.

        The former is the sums, the live bins, and batches of their values.
        """
        searching = {"rules": self.rules, "codings": self.codings, "current": current}
        found = each(steps.find_live_bins, [(node_sums,)], most_rows=self.budget.rows_a_batch(), **searching)[0]
        n_batches, live, node_sums, *placements = start(
            [each(steps.count_batches, [(found,)])[0], found, node_sums, *placements]
        )
        inputs = [(*pair, live) for pair in zip(self.shards, placements, strict=True)]
        batches: list[Handle] = []
        for batch in range(n_batches.result()):
            if batches:  # one at a time, or the workers would hold them all
                batches[-1:] = start(batches[-1:])
                wait(batches[-1])
            parts = each(steps.fetch, inputs, rules=self.rules, current=current, batch=batch)
            fetched = self._added(steps.merge_fetched, parts)
            batches += each(steps.thin, [(node_sums, live, fetched)], batch=batch, **searching)
        return [node_sums, live, *batches], placements

    def _grow_together(self, seeds: Sequence[int], report: Callable[[float], Any]) -> list[Tree]:
        rules, nodes, grown = self.rules, self._roots(seeds), GrownNodes(self.rules, len(seeds))
        placements: Sequence[Handle] = each(
            steps.place_in_roots, [(shard,) for shard in self.shards], rules=rules, draw_seeds=list(seeds)
        )
        earlier, parents = None, None  # the last round's node_sums, if one pass held it all
        while len(nodes):
            parts = []
            for current in self.budget.passes(nodes, parents):
                evidence: Sequence[Handle] = [self._sum_up(placements, current, earlier)]
                if len(rules.coarse):
                    evidence, placements = self._fetch(evidence[0], placements, current)
                decided = each(steps.decide, [evidence], rules=rules, codings=self.codings, current=current)[0]
                to_keep = evidence[:1] if rules.subtracts and len(current.nodes) == len(nodes) else []
                outcome, *held = start([decided, *placements, *to_keep])
                placements, kept = held[: len(placements)], held[len(placements) :]
                parts.append(outcome.result())
            decisions = grown.enter(nodes, _joined(parts))
            outcomes = decisions.results["outcome"]
            earlier, parents = (kept[0], np.repeat(np.arange(len(nodes)), outcomes)) if kept else (None, None)
            nodes = decisions.successors
            report(decisions.results["weight"][outcomes == OUTCOMES["leaf"]].sum())
            inputs = list(zip(self.shards, placements, strict=True))
            placements = each(steps.move_down, inputs, rules=rules, moves=decisions.moves())
        return [
            self._grow_together([seed + _REDRAW], report)[0] if tree is None else tree
            for seed, tree in zip(seeds, grown.trees(self.settings), strict=True)
        ]

    def grow(self, seeds: Sequence[int], verbose: int) -> list[Tree]:
        size, trees = self.budget.trees_at_once(), []
        shape = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
        with tqdm(total=len(seeds), desc="Growing", bar_format=shape, disable=not verbose) as bar:

            def report(weight_in_leaves: float) -> None:
                bar.update(min(weight_in_leaves / self.rules.tree_weight, len(seeds) - bar.n))

            for first in range(0, len(seeds), size):
                trees += self._grow_together(seeds[first : first + size], report)
            report(np.inf)
        return trees


def _rules(
    encoding: SharedEncoding, settings: TreeSettings, statistics: ShardStatistics, draws: Draws | None
) -> GrowthRules:
    n_rows, target = sum(encoding.n_rows), encoding.target(encoding.without_rows(), settings.criterion)
    if draws is None:
        weighted, whole, draw_rate = statistics.weighted, statistics.whole, None
        exponent = 0 if whole else safe_exponent(statistics.heaviest)
        tree_weight = float(np.ldexp(statistics.total_weight, -exponent))
    else:
        weighted, whole, exponent = True, True, 0
        tree_weight = draws(n_rows, statistics.total_weight)
        draw_rate = tree_weight / statistics.total_weight
    limits = limits_for(settings, n_rows, target, tree_weight)._replace(
        coarse_rows=_COUNTED_ROWS * (target.n_values + 1)
    )
    # A column has a bin for each code and one for gaps, and twice as many if its levels are cross-fitted.
    codings = encoding.codings(settings.guard_levels)
    n_bins = [(coding.n_codes + 1) * (2 if coding.cross_fitted else 1) for coding in codings]
    places = np.cumsum([0, *n_bins], dtype=np.int64)
    return GrowthRules(target, limits, places, encoding.coarse, weighted, whole, exponent, tree_weight, draw_rate)


@contextmanager
def encoded_table(
    partitions: list[Partition],
    encoding: SharedEncoding,
    settings: TreeSettings,
    draws: Draws | None,
    memory_budget: Any,
) -> Iterator[EncodedTable]:
    """Encode the partitions, and free the workers of them on leaving the block, even by an error."""
    if traits(settings.criterion)["needs_sum"] and not encoding.is_count:
        raise ValueError("The Poisson criterion needs a y that is never negative and has a positive sum.")
    sent = shared(encoding)
    first_rows = encoding.first_rows()
    inputs = [(*part, first_rows[part.number], sent) for part in partitions if encoding.n_rows[part.number]]
    made = each(make_shard, inputs, settings=settings)
    found, *shards = start([reduce_in_order(merge_statistics, each(statistics_of, [(s,) for s in made])), *made])
    try:
        statistics: ShardStatistics = found.result()
        rules = _rules(encoding, settings, statistics, draws)
        schema = encoding.schema.with_observed(
            (statistics.column_flags & HAS_GAPS) > 0, (statistics.column_flags & HAS_FRACTIONS) == 0
        )
        codings = encoding.codings(settings.guard_levels)
        budget = budget_for(memory_budget, rules, rules.without_rows(codings).bin_width, first_rows[-1], len(shards))
        groups = by_worker(shards) if rules.is_exact else [list(range(len(shards)))]
        yield EncodedTable(shards, groups, schema, settings, rules, codings, budget, encoding.y_mean)
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)  # a notebook keeps it, and with it the results that they name
        raise
    finally:
        for future in found, *shards:
            future.release()
