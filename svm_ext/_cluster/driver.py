"""The client's side of a fit on a cluster. The solver runs here, and hands out work that any worker can do."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from threading import Lock
from time import monotonic, sleep, time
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
from .worker import Failure, TrainingData, kernel_sums, solve_problems

# In the unit of src/runtime/costs.pxd, a worker's share of a sum must cost this much to repay the call.
SHARE_COST = 1e7
TASKS_PER_THREAD = 3  # Class pairs differ in cost, so they come in more tasks than there are threads.
RECOUNT_SECONDS = 1.0  # The workers' threads are counted this often.
RETRY_SECONDS, POLL_SECONDS = 0.05, 0.005


class Driver:
    """A context manager, at whose end the workers stop and drop the data."""

    def __init__(self, client: Client) -> None:
        if not isinstance(client, Client) or client.asynchronous:
            raise TypeError(f"client must be a dask.distributed.Client that is not asynchronous, got {client!r}.")
        self.client, self.name = client, f"svm_ext-{uuid4().hex}"
        self.lock, self.has_sent_data = Lock(), False
        self.threads: dict[str, int] = {}
        self.counted_at = -np.inf

    def __enter__(self) -> Driver:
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
        offsets, n_problems, n_threads = path[0].offsets, len(path[0].tol), sum(self._workers().values())
        if n_problems < max(2, n_threads):
            remote: dict[str, Any] = {name: self._remote(name, getattr(kernels, name)) for name in ("exact", "float32")}
            return solve(kernels._replace(**remote), path, beta, options, memory, progress, pool)

        task = partial(solve_problems, self.name, options, time() + pool.seconds_left)
        n_tasks, spans = min(n_problems, TASKS_PER_THREAD * n_threads), []
        tasks: list[Callable[[], Any]] = []
        for first, stop in pairwise(n_problems * k // n_tasks for k in range(n_tasks + 1)):
            spans.append(slice(offsets[first], offsets[stop]))
            # A problem's matrix may have half of the memory in a batch, and must have no more in a task of its own.
            own_memory = memory / 2 if stop - first == 1 else memory
            tasks.append(partial(task, [step.part(first, stop) for step in path], beta[:, spans[-1]], own_memory))
        results = self._run(tasks)
        for span, (solved, _) in zip(spans, results, strict=True):
            beta[:, span] = solved
        outcomes = np.hstack([outcomes for _, outcomes in results])
        progress.add(outcomes.size, outcomes["updates"].sum(), outcomes["gap"].max())
        return outcomes

    def _remote(self, precision: str, kernel: Kernel | None) -> Kernel | None:
        """The linear kernel's sums cost no more than sending them would."""
        if kernel is None or isinstance(kernel, LinearKernel):
            return kernel

        return RemoteKernel(kernel, partial(self._sums, precision), 2 * SHARE_COST)

    def _sums(self, precision: str, rows: Integers, coefficients: Floats, columns: Integers, cost: float) -> Floats:
        """A round waits for its answer, and a direct call takes a fraction of the time that scheduling tasks does.

        If a worker does not answer, the round is repeated with those that are there now.
        """
        self._send_data()
        request = self.name, precision, rows, coefficients, _packed(columns)
        while True:
            workers = dict(islice(self._workers().items(), int(cost / SHARE_COST)))
            ends = np.cumsum([0, *workers.values()]) * len(columns) // sum(workers.values())
            shares = dict(zip(workers, pairwise(ends.tolist()), strict=True))
            answers = self.client.run(kernel_sums, request, shares, on_error="return")
            parts = [answers.get(address) for address in shares]
            for part in parts:
                if isinstance(part, Failure):
                    raise part.error
            if all(isinstance(part, np.ndarray) for part in parts):
                return np.concatenate(parts)
            sleep(RETRY_SECONDS)
            self.counted_at = -np.inf

    def _run(self, tasks: list[Callable[[], Any]]) -> list[Any]:
        """Dask runs a task again if its worker dies, and drops the tasks whose futures are released."""
        self._send_data()
        futures = self.client.map(_call, tasks, key=uuid4().hex, pure=False)
        try:
            # On Windows, Ctrl-C ends a sleep at once, but `gather` only after ten seconds.
            while "pending" in (states := {future.status for future in futures}) and "error" not in states:
                sleep(POLL_SECONDS)
            return self.client.gather(futures)
        finally:
            for future in futures:
                future.release()

    def _send_data(self) -> None:
        with self.lock:
            if not self.has_sent_data:
                self.has_sent_data = True
                self.client.register_plugin(self.data, name=self.name)

    def _workers(self) -> dict[str, int]:
        """Return each worker's number of threads. Wait if there is no worker."""
        with self.lock:
            while monotonic() > self.counted_at + RECOUNT_SECONDS:
                if threads := self.client.nthreads():
                    self.threads, self.counted_at = threads, monotonic()
                else:
                    sleep(RETRY_SECONDS)
            return self.threads


def _call(task: Callable[[], Any]) -> Any:
    """Dask would search a task's plain arguments for the names of other tasks."""
    return task()


def _packed(columns: Integers) -> np.ndarray:
    """Return one bit for each column of the kernel, up to the last of these."""
    is_chosen = np.zeros(columns[-1] + 1, bool)
    is_chosen[columns] = True
    return np.packbits(is_chosen)
