"""The client's side of a fit on a cluster. The solver runs here, and hands out tasks that any worker can do."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from threading import Lock
from time import monotonic, time
from typing import Any
from uuid import uuid4

import numpy as np
from distributed import Client

from .._core.kernels.formula_kernel import LinearKernel
from .._core.kernels.kernel import Kernel
from .._core.kernels.remote_kernel import RemoteKernel
from .._core.runtime.progress import Progress
from .._core.runtime.thread_pool import ThreadPool
from .._core.solver.batch import solve
from .._kernels.training import Kernels
from .._training.problems import Problems
from .._training.trainer import SolverOptions, Trainer
from .._utils.types import Floats, Integers
from .worker import TrainingData, kernel_sums, solve_problems

# In the unit of src/runtime/costs.pxd, a task must cost this much to repay the scheduler's own work on it.
TASK_COST = 2e7
TASKS_PER_THREAD = 3  # Class pairs differ in cost, so they come in more tasks than there are threads.
RECOUNT_SECONDS = 1.0  # The workers' threads are counted this often.


class Driver:
    """A context manager, at whose end the workers stop and drop the data."""

    def __init__(self, client: Client) -> None:
        if not isinstance(client, Client) or client.asynchronous:
            raise TypeError(f"client must be a dask.distributed.Client that is not asynchronous, got {client!r}.")
        self.client, self.name = client, f"svm_ext-{uuid4().hex}"
        self.lock, self.has_sent_data = Lock(), False
        self.n_threads, self.counted_at = 1, -np.inf

    def __enter__(self) -> "Driver":
        return self

    def __exit__(self, *error: object) -> None:
        if self.has_sent_data and self.client.status == "running":
            self.client.unregister_worker_plugin(self.name)

    def distribute(self, trainer: Trainer, make_trainer: Callable[[Progress, ThreadPool], Trainer]) -> Trainer:
        """Return a trainer like this one that uses the workers, each of which makes its own."""
        self.data = TrainingData(make_trainer)
        return replace(trainer, solve_problems=self._solve)

    def _solve(
        self,
        kernels: Kernels,
        path: list[Problems],
        beta: Floats,
        options: SolverOptions,
        memory: float,
        progress: Progress,
        pool: ThreadPool,
    ) -> np.ndarray:
        """Send whole problems if there are enough for all threads, and otherwise their kernel sums."""
        offsets, n_problems = path[0].offsets, len(path[0].tol)
        if n_problems < max(2, self._count_threads()):
            remote = {name: self._remote(name, getattr(kernels, name)) for name in ("exact", "float32")}
            return solve(kernels._replace(**remote), path, beta, options, memory, progress, pool)

        parts = _even_slices(n_problems, TASKS_PER_THREAD * self._count_threads())
        spans = [slice(offsets[part.start], offsets[part.stop]) for part in parts]
        # A problem's matrix may have half of the memory in a batch, and so must have no more in a task of its own.
        tasks = [
            ([step.part(part) for step in path], beta[:, span], memory / (1 + (part.stop - part.start == 1)))
            for part, span in zip(parts, spans, strict=True)
        ]
        results = self._run(partial(solve_problems, self.name, options, time() + pool.seconds_left), tasks)
        for span, (solved, _) in zip(spans, results, strict=True):
            beta[:, span] = solved
        outcomes = np.hstack([outcomes for _, outcomes in results])
        progress.add(outcomes.size, outcomes["updates"].sum(), outcomes["gap"].max())
        return outcomes

    def _remote(self, precision: str, kernel: Kernel | None) -> Kernel | None:
        """The linear kernel's sums cost no more than sending them would."""
        if kernel is None or isinstance(kernel, LinearKernel):
            return kernel

        def sums(rows: Integers, coefficients: Floats, columns: Integers, cost: float) -> Floats:
            parts = _even_slices(len(columns), min(self._count_threads(), int(cost / TASK_COST)))
            tasks = [(rows, coefficients, *_packed(columns[part])) for part in parts]
            return np.concatenate(self._run(partial(kernel_sums, self.name, precision), tasks))

        return RemoteKernel(kernel, sums, 2 * TASK_COST)

    def _run(self, function: Callable, tasks: Sequence[tuple]) -> list[Any]:
        """Dask runs a task again if its worker dies, and drops the tasks whose futures are released."""
        with self.lock:
            if not self.has_sent_data:
                self.has_sent_data = True
                self.client.register_plugin(self.data, name=self.name)
        futures = self.client.map(_call, [partial(function, *task) for task in tasks], key=uuid4().hex, pure=False)
        try:
            return self.client.gather(futures)
        finally:
            for future in futures:
                future.release()

    def _count_threads(self) -> int:
        if monotonic() > self.counted_at + RECOUNT_SECONDS:
            self.n_threads, self.counted_at = max(1, sum(self.client.nthreads().values())), monotonic()
        return self.n_threads


def _call(task: Callable[[], Any]) -> Any:
    """Dask would search a task's plain arguments for the names of other tasks."""
    return task()


def _even_slices(size: int, count: int) -> list[slice]:
    count = min(size, count)
    return [slice(*ends) for ends in pairwise(size * k // count for k in range(count + 1))]


def _packed(columns: Integers) -> tuple[int, np.ndarray]:
    """Return the first of some distinct, ascending columns, and one bit for each column from there on."""
    is_chosen = np.zeros(columns[-1] - columns[0] + 1, bool)
    is_chosen[columns - columns[0]] = True
    return int(columns[0]), np.packbits(is_chosen)
