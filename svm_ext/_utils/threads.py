"""How many threads a call may use."""

import os
import sys
from functools import cache, partial

import joblib

from .._core.runtime.thread_pool import ThreadPool

MOST_PER_CORE = 4  # More threads than this would change no result, and only wait for each other.


def thread_pool(n_jobs: int | None, time_limit: float | None = None) -> ThreadPool:
    pool = ThreadPool(partial(count_threads, n_jobs))
    if time_limit is not None:
        pool.seconds_left = time_limit
    return pool


def count_threads(n_jobs: int | None) -> int:
    """Negative numbers count back from all cores, as in joblib. None respects the surroundings."""
    cores = _count_cores(frozenset(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None)
    if n_jobs is not None:
        return min(n_jobs, MOST_PER_CORE * cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)
    backend, configured = joblib.parallel.get_active_backend()
    if configured:
        cores = min(cores, count_threads(configured))
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if limit.isdecimal() and int(limit) > 0:  # Worker processes of joblib and of Dask receive their share this way.
        return min(cores, int(limit))
    return 1 if backend.nesting_level or _is_dask_task() else cores


@cache
def _count_cores(affinity: frozenset[int] | None) -> int:
    """Reading the cgroup limits is slow, so it is done once for each affinity."""
    return joblib.cpu_count()


def _is_dask_task() -> bool:
    """A Dask worker already runs a task on each of its cores."""
    get_worker = getattr(sys.modules.get("distributed"), "get_worker", None)
    try:
        return get_worker is not None and get_worker() is not None
    except ValueError:
        return False
