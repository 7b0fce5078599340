"""How many threads a call uses."""

import math
import os
from functools import cache
from pathlib import Path

from fasttree.kernels.base.team import Team

MAX_THREADS = 1024
_WORK_FOR_THREADS = 20_000  # cells; less is done before a thread could start


@cache
def _container_quota() -> int:
    for files in (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")):
        try:
            quota, period = map(int, " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files).split())
        except (OSError, ValueError):
            continue
        if quota > 0 and period > 0:
            return math.ceil(quota / period)
    return MAX_THREADS


def count_threads(n_jobs: int | None) -> int:
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), MAX_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = min(cores, _container_quota())
    if n_jobs is not None:
        return max(1, cores + 1 + int(n_jobs))
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores


def team_for(n_jobs: int | None, work: int) -> Team:
    return Team(count_threads(n_jobs) if work >= _WORK_FOR_THREADS else 1)
