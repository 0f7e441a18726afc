"""The workers' side of a fit on a cluster."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from copy import deepcopy
from threading import Lock
from time import time
from typing import Any, NamedTuple

import numpy as np
from distributed import WorkerPlugin, get_worker

from .._core.runtime.progress import Progress
from .._core.runtime.thread_pool import ThreadPool
from .._core.solver.batch import solve
from .._kernels.training import Kernels
from .._training.problems import Problems
from .._training.trainer import SolverOptions, Trainer
from .._utils.arrays import dense
from .._utils.threads import thread_pool
from .._utils.types import Floats


class TrainingData(WorkerPlugin):
    """The scheduler gives a plugin to every worker, including those that join later. So no task depends on another."""

    def __init__(self, make_trainer: Callable[[Progress, ThreadPool], Trainer]) -> None:
        self.make_trainer = make_trainer

    def setup(self, worker: Any) -> None:
        self.lock, self.has_ended = Lock(), False
        self.kernels: Kernels | None = None
        self.pools: set[ThreadPool] = set()

    def teardown(self, worker: Any) -> None:
        self.has_ended = True
        for pool in list(self.pools):
            pool.cancel(CancelledError())

    @contextmanager
    def task(self, n_threads: int) -> Iterator[tuple[Kernels, ThreadPool]]:
        """Give a task the kernels, which the first one makes, and a pool through which `teardown` can stop it."""
        with thread_pool(n_threads) as pool:
            self.pools.add(pool)
            try:
                if self.has_ended:
                    raise CancelledError
                with self.lock:
                    self.kernels = self.kernels or self.make_trainer(Progress(), pool).kernels
                yield self.kernels, pool
            finally:
                self.pools.remove(pool)


class Failure(NamedTuple):
    """The work itself has raised an error, which another try would not mend."""

    error: Exception


async def kernel_sums(request: tuple, shares: dict[str, tuple[int, int]], dask_worker: Any) -> Floats | Failure | None:
    """Return this worker's share of the sums, if it has one. They are computed off its event loop."""
    name, precision, rows, coefficients, bits = request
    if dask_worker.address not in shares or name not in dask_worker.plugins:
        return None

    def compute() -> Floats | Failure:
        try:
            with dask_worker.plugins[name].task(dask_worker.state.nthreads) as (kernels, pool):
                columns = np.unpackbits(bits).view(bool).nonzero()[0][slice(*shares[dask_worker.address])]
                return getattr(kernels, precision).times(pool, dense(rows, np.int32), dense(coefficients), columns)
        except CancelledError:
            raise
        except Exception as error:
            return Failure(error)

    return await asyncio.to_thread(compute)


def solve_problems(
    name: str, options: SolverOptions, deadline: float, path: list[Problems], beta: Floats, memory: float
) -> tuple[Floats, np.ndarray]:
    data: Any = get_worker().plugins[name]
    with data.task(1) as (kernels, pool):
        pool.seconds_left, beta = deadline - time(), beta.copy()
        # Dask leaves arrays at any address in its buffers, and the core needs them aligned, as copies are.
        return beta, solve(kernels, deepcopy(path), beta, options, memory, Progress(), pool)
