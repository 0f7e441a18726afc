"""The training routine of the linear estimators. `fit` asks it for one model, and the search for a path of them."""

from collections.abc import Generator, Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite

from .._core.linear.rounds import solve
from .._core.runtime.progress import Progress
from .._core.runtime.thread_pool import ThreadPool
from .._training.convergence import out_of_time
from .._training.dataset import Dataset
from .._training.train import Fit
from .._training.weights import weigh
from .._utils.threads import thread_pool
from .._utils.types import Data, Flags, Floats, Integers
from .design import design_matrix, in_best_storage
from .problems import LinearSettings, PathStep, count_functions, pose

# The solvers' arrays, their factors and their copies of columns may each take so many bytes and this share of X's.
LEAST_MEMORY = 48e6
MEMORY_SHARE = 0.3
LARGEST_SQUARE = 1e150  # Products of two squared norms must stay finite.


class LinearModel(NamedTuple):
    """The first four fields have an entry for each function."""

    coef: Floats
    intercept: Floats
    duality_gap: Floats
    n_iter: Integers
    classes: np.ndarray | None
    beta: Floats | None = None  # These are each problem's dual coefficients, on the rows that have weight.


def train(
    data: Dataset,
    settings: LinearSettings,
    *,
    path: Sequence[PathStep] = (),
    subsets: Sequence[Flags | None] = (None,),
    start: tuple[Floats, Floats] | None = None,
    progress: Progress | None = None,
    with_beta: bool = False,
) -> Generator[Fit]:
    """Yield a model for each subset of the rows and each step of the path, as if it had been fitted on those alone.

    Each step starts from the one before, and the first from the coefficients and intercepts in `start`.
    """
    X, progress, began = data.X, progress or Progress(), perf_counter()
    memory = LEAST_MEMORY + MEMORY_SHARE * (X.data.nbytes + X.indices.nbytes if sp.issparse(X) else X.nbytes)
    with thread_pool(settings.n_jobs, settings.time_limit) as pool:
        X = in_best_storage(X, pool)
        norms = _checked_norms(X, settings.constant, pool)
        for k, subset in enumerate(subsets):
            weights = weigh(data, settings.class_weight, subset)
            rows: Integers | slice = slice(None) if weights.loss.all() else weights.loss.nonzero()[0]
            design, earlier = design_matrix(X, settings.constant, rows), start
            for step, parameters in enumerate(path or [settings.formulation]):
                problems = pose(data, parameters, weights, rows)
                # A sparse row reads few features' weights, so for it those of one feature lie side by side.
                w = np.zeros((len(problems.functions), X.shape[1] + 1), order="F" if sp.issparse(data.X) else "C")
                if earlier:
                    w[:, :-1] = earlier[0][problems.functions]
                    w[:, -1] = earlier[1][problems.functions] / (settings.constant or np.inf)
                beta = np.zeros((len(w), len(problems.cost))) if with_beta else None
                outcome = solve(design, norms[rows], problems, w, bool(earlier), beta, settings, memory, progress, pool)
                w[:, -1] *= settings.constant
                model = _make_model(data, problems.functions, w, *outcome)._replace(beta=beta)
                earlier = model.coef, model.intercept
                yield Fit(step, k, model, _explain(model, settings, pool.seconds_left <= 0), perf_counter() - began)
                began = perf_counter()


def _checked_norms(X: Data, constant: float, pool: ThreadPool) -> Floats:
    """The squared norms of the rows also show whether X is finite, which spares a pass over it."""
    norms = design_matrix(X, constant).squared_norms(pool)
    if not norms.max() < LARGEST_SQUARE:
        assert_all_finite(X, input_name="X")
        raise ValueError("X or intercept_scaling is so large that the problem overflows float64. Scale them.")
    return norms


def _make_model(data: Dataset, solved: Integers, w: Floats, gap: Floats, n_iter: Integers) -> LinearModel:
    """A class without weight must never be predicted, so its function is the mean of the others, less 1."""
    if not np.isfinite(gap).all():
        raise ValueError("The objective overflows float64. Scale X and y, or lower C or the weights.")
    count = count_functions(data)
    if len(solved) < count:
        own, w = w, np.tile(w.mean(axis=0), (count, 1))
        w[:, -1] -= 1
        w[solved] = own
        gap, n_iter = np.bincount(solved, gap, count).astype(float), np.bincount(solved, n_iter, count).astype(int)
    return LinearModel(w[:, :-1], w[:, -1].copy(), gap, n_iter, data.classes)


def _explain(model: LinearModel, settings: LinearSettings, is_overdue: bool) -> str | None:
    n_unsolved, worst = np.count_nonzero(model.duality_gap > settings.tol), model.duality_gap.argmax()
    if not n_unsolved:
        return None
    scope = f" for {n_unsolved} of {len(model.duality_gap)} classes" if len(model.duality_gap) > 1 else ""
    found = f"the relative duality gap is {model.duality_gap[worst]:.3g}, for a tolerance of {settings.tol:.3g}"
    cause = "It stopped making progress, as at the limits of float64. Scale the features, lower C, or raise tol."
    if model.n_iter[worst] >= settings.max_iter:
        cause = f"It stopped at max_iter={settings.max_iter}. Raise that, or scale the features."
    elif is_overdue:
        cause = out_of_time(settings.time_limit)
    return f"The solver could not show optimality{scope}: {found}. {cause}"
