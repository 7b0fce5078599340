"""What the benchmark commands share: the clock, and the table that they print."""

import os
import platform
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

import fasttree


def best_seconds(work: Callable[[], object], budget: float = 5.0) -> float:
    """The fastest of as many runs as start within `budget` seconds. Very short work is timed in batches."""
    best, batch = float("inf"), 1
    time.sleep(0.3)  # a peer's idle threads spin for a while
    end = time.perf_counter() + budget
    while time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(batch):
            work()
        took = time.perf_counter() - start
        best = min(best, took / batch)
        batch *= 4 if took < 0.005 else 1
    return best


def shown(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-4 else (1e6, "µs")
    return f"{seconds * scale:#.3g}".rstrip(".") + f" {unit}"


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_versions(*packages: str) -> None:
    found = [f"fasttree {fasttree.__version__}", f"Python {platform.python_version()}"]
    for package in ("numpy", "scikit-learn", *packages):
        with suppress(PackageNotFoundError):
            found.append(f"{package} {version(package)}")
    print(f"{', '.join(found)}; {os.cpu_count()} {platform.machine()} cores")
