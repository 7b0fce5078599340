"""How many threads a call uses."""

import os
from functools import cache

from fasttree.kernels.base.team import Team

MAX_THREADS = 1024
_WORK_FOR_THREADS = 20_000  # cells; less is done before a thread could start


@cache
def _usable_cores(affinity: int) -> int:
    """Count the cores. Reading a container's limits is slow, so it is cached by the size of the affinity mask."""
    import joblib

    return int(joblib.cpu_count())


def count_threads(n_jobs: int | None) -> int:
    """Return the threads for `n_jobs`: -1 is all cores, -2 all but one, and None all up to OMP_NUM_THREADS."""
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), MAX_THREADS)
    cores = _usable_cores(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)
    if n_jobs is not None:
        return max(1, cores + 1 + int(n_jobs))
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores


def team_for(n_jobs: int | None, work: int) -> Team:
    return Team(count_threads(n_jobs) if work >= _WORK_FOR_THREADS else 1)
