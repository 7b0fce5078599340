"""The split search alone, on histograms made with NumPy, against the naive oracle. It sees no row."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fasttree.kernels.base.constants import LEARNERS, MISSING_LEFT, SUBSET
from fasttree.kernels.base.team import Team
from fasttree.kernels.split.cart import best_split
from fasttree.kernels.split.problem import SplitProblem
from fasttree.kernels.table.encode import encode
from fasttree.kernels.table.source import Source
from fasttree.kernels.table.table import Table
from fasttree.learn.codings import Coding
from fasttree.learn.kernel_target import Target
from fasttree.learn.settings import TreeSettings, limits_for

N_CODES = 6  # and then the code of a gap


def problem_of(criterion, n_classes, is_text, min_leaf):
    table = Table(Source(np.empty((0, len(is_text)))))
    values = np.arange(N_CODES, dtype=np.float64)
    encode(table, [Coding(c, N_CODES, None if text else values) for c, text in enumerate(is_text)], True, Team(1))
    target = Target(criterion, 1, n_classes, np.empty(0, dtype=np.uint32))
    limits = limits_for(TreeSettings(min_samples_leaf=min_leaf), 0, target, 0)
    return SplitProblem(table, target, np.empty(0), False, False, LEARNERS["cart"], limits)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
@given(
    seed=st.integers(0, 2**32 - 1),
    n=st.integers(4, 40),
    is_text=st.lists(st.booleans(), min_size=1, max_size=3),
    gaps=st.booleans(),
    min_leaf=st.sampled_from([1, 4]),
)
def test_the_search_finds_the_best_split_of_histograms(criterion, seed, n, is_text, gaps, min_leaf):
    rng = np.random.default_rng(seed)
    codes, weights = rng.integers(N_CODES + gaps, size=(len(is_text), n)), rng.uniform(0.5, 2, n)
    n_classes = 3 if criterion in ("gini", "entropy") else 0
    y = rng.permutation(n) % 3 if n_classes else rng.exponential(size=n)
    centre = np.average(y, weights=weights) if criterion == "squared_error" else 0
    sums = np.eye(3)[y] * weights[:, None] if n_classes else (weights * (y - centre))[:, None]
    added = np.column_stack([sums, *([] if n_classes else [weights]), np.ones(n)])
    bins = np.stack([np.eye(N_CODES + 1)[column].T @ added for column in codes])
    columns = [
        [None if code == N_CODES else str(code) if text else code for code in column.tolist()]
        for column, text in zip(codes, is_text, strict=True)
    ]
    naive = oracle.Cart(columns, [y.tolist()], weights.tolist(), criterion, min_leaf)
    loss, splits = naive.loss(range(n)), list(naive.splits(range(n)))
    statistics = np.append(sums.sum(axis=0), [] if n_classes else centre)

    found = best_split(problem_of(criterion, n_classes, is_text, min_leaf), n, weights.sum(), loss, statistics, bins)

    assert (found is None) == (not splits)
    if splits:
        column, route, rule, gain = found
        own, missing_left = codes[column], bool(route & MISSING_LEFT)
        if route & SUBSET:
            left = np.isin(own, rule) != missing_left
        else:
            left = np.where(own == N_CODES, missing_left, own <= rule)
        reached = naive.loss(np.flatnonzero(left)) + naive.loss(np.flatnonzero(~left))
        assert reached == pytest.approx(min(splits)[0], abs=1e-9 * loss)
        assert gain == pytest.approx(loss - reached, abs=1e-9 * loss)


def test_rows_are_picked_by_aligned_numbers_whatever_is_given():
    rows = np.frombuffer(b"\0" + np.array([2, 0], np.int64).tobytes(), np.int64, offset=1)
    source = Source(np.arange(3.0)[:, None]).take(rows)
    assert (rows.flags.aligned, source.picked.flags.aligned) == (False, True)
    assert source.column(0).tolist() == [2, 0]
