"""The automatic search beside a standard grid, and many fits on one precomputed matrix."""

from time import perf_counter

import numpy as np
from sklearn.model_selection import permutation_test_score

import svm_ext

from .alone import _Once
from .data import public, rows

# This is the grid of Hsu, Chang and Lin's practical guide.
GUIDE_GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}
SETS = {
    "a9a": ("SVC", public("a9a", 3000)),
    "ijcnn1": ("SVC", public("ijcnn1", 3000)),
    "letter": ("SVC", public("letter", 3000, standardise="X")),
    "phishing": ("SVC", public("phishing", 3000)),
    "cadata": ("SVR", public("cadata", 1500, standardise="Xy")),
    "cpusmall": ("SVR", public("cpusmall", 1500, standardise="Xy")),
}


class AutomaticSearch:
    timeout = 1800
    param_names = ("set", "figure")
    params = (list(SETS), ["score", "seconds", "candidates", "grid's score", "grid's seconds"])

    def setup_cache(self) -> dict[str, list[float]]:
        figures = {}
        for name, (kind, load) in SETS.items():
            try:
                X, y = load()
            except NotImplementedError:
                continue
            start, search = perf_counter(), svm_ext.SVMGridSearchCV(getattr(svm_ext, kind)()).fit(X, y)
            figures[name] = [search.best_score_, perf_counter() - start, len(search.cv_results_["params"])]
            start, search = perf_counter(), search.set_params(param_grid=GUIDE_GRID).fit(X, y)
            figures[name] += [search.best_score_, perf_counter() - start]
        return figures

    def track_search(self, figures: dict[str, list[float]], name: str, figure: str) -> float:
        return float(figures[name][self.params[1].index(figure)]) if name in figures else np.nan


class PermutationTest(_Once):
    """Twenty permutations on five folds of 100 long rows. The precomputed kernel's time includes its matrix."""

    param_names = ("kernel",)
    params = (["linear", "precomputed"],)

    def setup(self, kernel: str) -> None:
        self.X = np.random.default_rng(0).standard_normal((100, rows(50_000)))

    def time_test(self, kernel: str) -> None:
        X = self.X @ self.X.T if kernel == "precomputed" else self.X
        permutation_test_score(svm_ext.SVC(kernel=kernel), X, np.arange(100) % 2, n_permutations=20)
