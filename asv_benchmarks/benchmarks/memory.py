"""Resident memory, on Linux."""

import ctypes
import gc
from collections.abc import Callable
from pathlib import Path


def status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def resident_bytes() -> int:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # freed memory that is still resident would hide later use
    return status_bytes("VmRSS")


def peak_bytes(work: Callable[[], object]) -> int:
    """How far the work raises memory above where it starts. asv's `peakmem` counts the set-up too."""
    before = resident_bytes()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    work()
    return status_bytes("VmHWM") - before
