"""Promises that svm_ext makes by itself."""

import subprocess
import sys
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

import svm_ext

from .comparison import CASES, GRID
from .data import clusters

EXP_TERMS = 16  # vector operations that turn a dot product into an RBF value


def _resident_megabytes(field: str) -> float:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def peak_megabytes(call: Callable[[], Any]) -> float:
    """How far the resident memory rises during the call."""
    if sys.platform != "linux":
        return np.nan
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _resident_megabytes("VmRSS")
    call()
    return _resident_megabytes("VmHWM") - before


def _share_of_memory_bound(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """The fit's peak, over cache_size + 4 x the data + the model + 100 MB. It must stay below 1."""
    peak = peak_megabytes(lambda: model.fit(X, y))
    arrays = 4 * X.nbytes + model.support_vectors_.nbytes + model.dual_coef_.nbytes
    return peak / (model.cache_size + arrays / 2**20 + 100)


class _Once:
    timeout = 600
    rounds, warmup_time, min_run_count, number = 1, 0, 1, 1
    repeat = (1, 5, 3.0)


class Scaling(_Once):
    """Time should grow at most quadratically with the rows, and linearly with the linear kernel."""

    param_names = ("rows", "kernel")
    params = ([30_000, 100_000, 300_000], ["rbf", "linear"])

    def setup(self, rows: int, kernel: str) -> None:
        self.X, self.y = clusters(rows, 20, unevenness=3 * (kernel == "linear"))()
        self.model = svm_ext.SVC(kernel=kernel)

    def time_fit(self, rows: int, kernel: str) -> None:
        self.model.fit(self.X, self.y)

    def track_share_of_memory_bound(self, rows: int, kernel: str) -> float:
        return _share_of_memory_bound(self.model, self.X, self.y)


class LinearProbabilities(_Once):
    """Most rows are support vectors here, and still the time should grow linearly."""

    param_names = ("rows",)
    params = ([100_000, 1_000_000],)

    def setup(self, rows: int) -> None:
        self.X, self.y = clusters(rows, 3)()

    def time_fit(self, rows: int) -> None:
        svm_ext.SVC(kernel="linear", probability=True).fit(self.X, self.y)


class Memory(_Once):
    """Few features leave the bound little slack, and a narrow kernel asks for the largest blocks."""

    param_names = ("kind", "cache_size")
    params = (["SVC", "SVR"], [10, 200])

    def track_share_of_memory_bound(self, kind: str, cache_size: int) -> float:
        X, y = clusters(300_000, 3)()
        model = getattr(svm_ext, kind)(gamma=1e6, C=10, max_iter=25_000, cache_size=cache_size)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return _share_of_memory_bound(model, X, y)


class Peak(_Once):
    """A dense fit should take about twice as long as its rows x support vectors dot products would in BLAS."""

    param_names = ("case",)
    params = (["a9a", "ijcnn1", "wide clusters"],)

    def setup(self, case: str) -> None:
        self.data = CASES[case].load()

    def track_time_over_one_matrix_product(self, case: str) -> float:
        X, y = self.data
        model, square = svm_ext.SVC(**CASES[case].parameters), np.ones((2000, 2000), np.float32)
        per_term = min(timeit.repeat(lambda: square @ square, number=1)) / 2000**3
        sleep(0.5)  # until the threads of BLAS have stopped spinning
        seconds = min(timeit.repeat(lambda: model.fit(X, y), number=1))
        return seconds / (per_term * len(X) * len(model.support_) * (X.shape[1] + EXP_TERMS))


class WarmStart(_Once):
    param_names = ("case", "warm_start")
    params = (["clusters", "ijcnn1"], [False, True])

    def setup(self, case: str, warm_start: bool) -> None:
        self.X, self.y = CASES[case].load()

    def time_path(self, case: str, warm_start: bool) -> None:
        model = svm_ext.SVC(**CASES[case].parameters, warm_start=warm_start)
        for C in np.geomspace(1, 64, 19):
            model.set_params(C=C).fit(self.X, self.y)


class Threads(_Once):
    """Default threads should cost little where there are no spare cores."""

    param_names = ("n_jobs",)
    params = ([1, None],)

    def track_fit_beside_a_busy_process(self, n_jobs: int | None) -> float:
        X, y = clusters(20_000, 20)()
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
            try:
                start = perf_counter()
                for _ in range(10):
                    svm_ext.SVC(n_jobs=n_jobs).fit(X, y)
                return (perf_counter() - start) / 10
            finally:
                rival.kill()

    track_fit_beside_a_busy_process.unit = "seconds"  # type: ignore[attr-defined]

    def time_inside_joblib(self, n_jobs: int | None) -> None:
        GridSearchCV(svm_ext.SVC(n_jobs=n_jobs), GRID, n_jobs=-1).fit(*clusters(4000, 20)())


class Model(_Once):
    def setup(self) -> None:
        self.X, self.y = clusters(10_000, 20, classes=5)()
        self.model, self.folder = svm_ext.SVC(probability=True).fit(self.X, self.y), TemporaryDirectory()
        self.path = Path(self.folder.name, "model")
        svm_ext.save_libsvm(self.model, self.path)

    def teardown(self) -> None:
        self.folder.cleanup()

    def time_predict_proba(self) -> None:
        self.model.predict_proba(self.X)

    def time_diagnose(self) -> None:
        svm_ext.diagnose(self.model, self.X, self.y)

    def time_to_sklearn_and_back(self) -> None:
        svm_ext.from_sklearn(svm_ext.to_sklearn(self.model))

    def time_save_libsvm(self) -> None:
        svm_ext.save_libsvm(self.model, self.path)

    def time_load_libsvm(self) -> None:
        svm_ext.load_libsvm(self.path)


def timeraw_import() -> str:
    return "import svm_ext"
