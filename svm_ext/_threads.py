"""How many threads a call may use."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from threading import Lock

import joblib
from threadpoolctl import ThreadpoolController

from ._core.team import Team

MOST_PER_CORE = 4  # threads; more would change no result, and only wait for each other


def make_team(n_jobs: int | None) -> Team:
    return Team(partial(count_threads, n_jobs))


def count_threads(n_jobs: int | None) -> int:
    """Negative numbers count back from all cores, as in joblib. None also respects the surroundings."""
    cores = _count_cores(frozenset(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None)
    if n_jobs is not None:
        return min(n_jobs, MOST_PER_CORE * cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if limit.isdecimal() and int(limit) > 0:  # joblib's process workers receive their share this way
        return min(cores, int(limit))
    backend, _ = joblib.parallel.get_active_backend()
    inside_joblib = bool(backend.nesting_level)
    return 1 if inside_joblib else cores


@cache
def _count_cores(affinity: frozenset[int] | None) -> int:
    """Reading the cgroup limits is slow, so it is done once for each affinity."""
    return joblib.cpu_count()


class _SerialBlas:
    """Holds BLAS to one thread while any fit uses it. Its results vary with its thread count."""

    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self.lock, self.users, self.limit = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.limit.close()


_libraries = cache(ThreadpoolController)
serial_blas = _SerialBlas()
