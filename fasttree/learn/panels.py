"""The codes of a table's columns as boosting reads them: bundles of those with few bins, and panels.

kernels/boost/binned.pxd has the terms. No choice of bundles changes a tree.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttree.kernels.base.team import Team
from fasttree.kernels.boost.binned import LANES_A_PANEL, interleaved
from fasttree.learn.codings import Coding

_MOST_BUNDLED_BINS = 40  # a column with more leaves little room for another
_ROWS_A_CODE = 256  # for each column of a bundle. With fewer, unfolding it costs more than counting its columns.
_ROWS_AT_ONCE = 1 << 18


class Lane(NamedTuple):
    columns: tuple[int, ...]
    n_codes: int
    bins: NDArray[np.intp] | None = None  # of a bundle: (columns, codes)


Panel = tuple[NDArray[Any], list[Lane]]  # its codes are (rows, lanes)


def _n_bins(coding: Coding) -> int:
    return (coding.n_codes + 1) << coding.cross_fitted


def _joined(lane: Lane, codes: NDArray[np.uint8], column: Lane, bins: NDArray[np.uint8]) -> tuple[Lane, Any] | None:
    """Return the bundle of a lane and one more column, with its codes; or None if it would have too many."""
    stretches = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(codes), _ROWS_AT_ONCE)]
    most_codes = min(256, len(codes) * (len(lane.columns) + 1) // _ROWS_A_CODE)

    def pairs_in(rows: slice) -> NDArray[np.uint16]:
        return codes[rows].astype(np.uint16) * column.n_codes + bins[rows]

    occurs = np.zeros(lane.n_codes * column.n_codes, dtype=bool)
    for rows in stretches:
        occurs[pairs_in(rows)] = True
        if np.count_nonzero(occurs) > most_codes:
            return None
    code_of_pair = (np.cumsum(occurs) - 1).astype(np.uint8)
    joined_codes = np.concatenate([code_of_pair.take(pairs_in(rows)) for rows in stretches])
    earlier_codes, new_bins = np.divmod(np.flatnonzero(occurs), column.n_codes)
    earlier_bins = earlier_codes[None] if lane.bins is None else lane.bins[:, earlier_codes]
    return Lane(lane.columns + column.columns, len(new_bins), np.vstack([earlier_bins, new_bins])), joined_codes


def _take_lanes(codings: list[Coding], by_column: list[NDArray[Any]]) -> list[tuple[Lane, NDArray[Any]]]:
    """Return lanes with their codes. Neighbours are bundled, since the columns of a one-hot code are neighbours."""
    lanes: list[tuple[Lane, NDArray[Any]]] = []
    open_bundle = None  # its place in `lanes`
    for coding in codings:
        lane, codes = Lane((coding.column,), _n_bins(coding)), by_column.pop(0)
        if lane.n_codes > _MOST_BUNDLED_BINS or len(codes) < 2 * _ROWS_A_CODE:
            lanes.append((lane, codes))
        elif open_bundle is not None and (bundle := _joined(*lanes[open_bundle], lane, codes)):
            lanes[open_bundle] = bundle
        else:
            open_bundle = len(lanes)
            lanes.append((lane, codes))
    return lanes


def make_panels(codings: list[Coding], by_column: list[NDArray[Any]], team: Team) -> list[Panel]:
    """Return the panels of each column's codes. It empties `by_column`, so that only one panel is held twice."""
    lanes = _take_lanes(codings, by_column)
    panels = [(codes[:, None], [lane]) for lane, codes in lanes if codes.itemsize > 1]
    lanes = [(lane, codes) for lane, codes in lanes if codes.itemsize == 1]
    while lanes:
        panel = interleaved([codes for _, codes in lanes[:LANES_A_PANEL]], team)
        panels.append((panel, [lane for lane, _ in lanes[:LANES_A_PANEL]]))
        del lanes[:LANES_A_PANEL]
    return panels
