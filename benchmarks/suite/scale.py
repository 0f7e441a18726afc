"""Hard problems, large ones, many cores, and a cluster."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.datasets import make_moons

import svm_ext

from .alone import _Once, _share_of_memory_bound
from .comparison import CASES, GRID, Case
from .data import clusters, documents, rows, surface, terrain

HARD = {
    "clusters, C=1e5": Case(clusters(4000, 5, flipped=0.2), "SVC", {"C": 1e5, "gamma": 0.2}),
    "moons, C=1e4": Case(lambda: make_moons(rows(50_000), noise=0.3, random_state=0), "SVC", {"C": 1e4, "gamma": 1}),
    "surface, SVR, C=1e4": Case(surface(3000), "SVR", {"C": 1e4, "gamma": 0.02}),
    "clusters, poly, C=1e4": Case(clusters(5000, 8, flipped=0.1), "SVC", {"C": 1e4, "kernel": "poly", "coef0": 1}),
    "terrain, SVR": Case(terrain(100_000), "SVR", {"gamma": 50}),
    "documents, linear": Case(documents(150_000, 200_000), "SVC", {"kernel": "linear"}),
}
THREADED = {name: CASES[name] for name in ("a9a", "letter", "cadata, SVR", "a9a, linear", "embeddings")} | {
    "clusters, 100,000 rows": Case(clusters(100_000, 20, flipped=0.1), "SVC", {}),
    "clusters, search": Case(clusters(4000, 20), "SVC", {}),
}


def _seconds(call: Callable, *arguments: Any) -> float:
    start = perf_counter()
    call(*arguments)
    return perf_counter() - start


class Hard(_Once):
    param_names = ("case",)
    params = (list(HARD),)

    def setup(self, case: str) -> None:
        self.data = HARD[case].load()

    def time_fit(self, case: str) -> None:
        getattr(svm_ext, HARD[case].kind)(**HARD[case].parameters).fit(*self.data)


class MillionRows(_Once):
    timeout, repeat = 3600, (1, 1, 0.0)

    def setup(self) -> None:
        self.data = clusters(1_000_000, 20)()

    def time_fit(self) -> None:
        svm_ext.SVC().fit(*self.data)

    def track_share_of_memory_bound(self) -> float:
        return _share_of_memory_bound(svm_ext.SVC(), *self.data)


class SerialShare(_Once):
    """The Karp-Flatt metric: the serial share for which Amdahl's law gives the measured speed-up on all cores."""

    param_names = ("case",)
    params = (list(THREADED),)

    def setup(self, case: str) -> None:
        self.cores, self.data = os.cpu_count() or 1, THREADED[case].load()
        if self.cores == 1:
            raise NotImplementedError("It takes two cores.")

    def track_serial_share(self, case: str) -> float:
        seconds: dict[int, list[float]] = {1: [], self.cores: []}
        for n_jobs in [1, self.cores] * 4:
            model: Any = getattr(svm_ext, THREADED[case].kind)(**THREADED[case].parameters, n_jobs=n_jobs)
            model = svm_ext.SVMGridSearchCV(model, GRID) if "search" in case else model
            seconds[n_jobs].append(_seconds(model.fit, *self.data))
        return (self.cores * min(seconds[self.cores]) / min(seconds[1]) - 1) / (self.cores - 1)


class Cluster:
    """One fit on two local workers with a thread each, beside the same fit on one thread."""

    timeout = 600
    param_names = ("figure",)
    params = (
        ["seconds", "seconds on one thread", "rounds", "round seconds", "least round seconds", "sent", "received"],
    )

    def setup_cache(self) -> dict[str, float]:
        if not find_spec("distributed"):
            return {}
        import distributed

        from svm_ext._cluster.driver import Driver

        X, y = clusters(200_000, 20, flipped=0.1)()
        sums, rounds = Driver._sums, []

        def measured(driver: Driver, precision: str, rows: Any, changes: Any, columns: Any, cost: float) -> Any:
            start, found = perf_counter(), sums(driver, precision, rows, changes, columns, cost)
            rounds.append((perf_counter() - start, rows.nbytes + changes.nbytes + columns[-1] / 8, found.nbytes))
            return found

        Driver._sums = measured  # type: ignore[assignment]
        options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
            client.run(svm_ext.max_feasible_nu, [0, 1])  # The workers import svm_ext.
            seconds = _seconds(svm_ext.fit_on_dask, client, svm_ext.SVC(), X, y)
        alone = _seconds(svm_ext.SVC(n_jobs=1).fit, X, y)
        table = np.array(rounds or [(np.nan,) * 3])
        each, sent, received = table.mean(axis=0)
        return dict(
            zip(self.params[0], (seconds, alone, len(rounds), each, table[:, 0].min(), sent, received), strict=True)
        )

    def track_fit(self, figures: dict[str, float], figure: str) -> float:
        return float(figures.get(figure, np.nan))
