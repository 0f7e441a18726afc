"""The one training routine. `fit` asks it for one model, and the search for many that are related."""

import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial, reduce
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_random_state

from .._core.prediction.pairs import sum_by_function
from .._core.runtime.progress import Progress
from .._core.runtime.thread_pool import ThreadPool
from .._kernels.origin import Origin, moved
from .._kernels.spec import KernelSpec
from .._kernels.training import training_kernels
from .._kernels.truncation import truncated
from .._model.model import Model
from .._utils.arrays import as_sparse, take, take_widened
from .._utils.pairs import count_functions, public_sign
from .._utils.threads import thread_pool
from .._utils.types import Flags, Floats, Integers
from .calibration import N_FOLDS, calibrate
from .dataset import Dataset
from .formulations import Formulation
from .memory import wants_float32, with_memory_plan
from .merging import find_copies
from .settings import Settings
from .trainer import Solution, SolverOptions, Trainer
from .weights import Weights, weigh


class Fit(NamedTuple):
    step: int
    subset: int
    model: Any
    warning: str | None  # This says why the model could not be shown to be optimal.
    seconds: float  # Work that was shared is divided evenly.


def count_problems(data: Dataset, settings: Settings) -> int:
    """Return how many binary problems one model needs."""
    return count_functions(data.n_classes) * (1 + N_FOLDS * settings.probability)


def train(
    data: Dataset,
    settings: Settings,
    *,
    path: Sequence[Formulation] = (),
    subsets: Sequence[Flags | None] = (None,),
    start: Model | None = None,
    progress: Progress | None = None,
    distribute: Callable[[Trainer, Callable[[Progress, ThreadPool], Trainer]], Trainer] | None = None,
) -> Generator[Fit]:
    """Yield a model for each step of the path and each subset of the rows, as if it had been fitted on those alone.

    The path is by default the formulation of the settings. Each step starts from the one before, and the
    first from `start`. All models share one kernel, which the first subset decides if gamma is "scale".
    `distribute` takes the trainer and a function that makes another like it, and returns one that uses a cluster.
    """
    path = path or [settings.formulation]
    weights = [weigh(data, settings.class_weight, subset) for subset in subsets]
    for formulation in path:
        for weight in weights:
            formulation.check(data, weight.loss)
    KernelSpec(settings.kernel).check_domain(data.X)
    spec = settings.kernel_spec(data.X, weights[0].sample * (weights[0].loss > 0))
    rows = _kernel_rows(data, weights)

    n_jobs = 1 if callable(spec.kind) else settings.n_jobs  # A function may not be thread-safe.
    with thread_pool(n_jobs, settings.time_limit) as pool:
        make_trainer = partial(_make_trainer, data, settings, spec, rows, path, weights)
        trainer = make_trainer(progress or Progress(), pool)
        trainer = distribute(trainer, make_trainer) if distribute else trainer
        first_start = None if start is None else _start_from(start, data, rows)
        for step, k, solution, seconds in _solve_all(trainer, path, weights, rows, first_start, pool):
            began = perf_counter()
            sigmoids = np.empty(0), np.empty(0)
            if settings.probability:
                random = check_random_state(settings.random_state or 0)
                loss, sample = weights[k].loss[rows], weights[k].sample[rows]
                sigmoids = calibrate(trainer, path[step], solution, loss, sample, random, pool)
            model = _make_model(data, spec, rows, trainer.kernels.origin, path[step], weights[k], solution, sigmoids)
            nu = getattr(path[step], "nu", None)
            limits = settings.max_iter, settings.time_limit
            warning = solution.shortfall and solution.shortfall.explain(len(solution.gap), nu, *limits)
            if settings.probability and pool.seconds_left <= 0 and not warning:
                warning = f"The model is optimal, but time_limit={settings.time_limit} ran out during its calibration."
            yield Fit(step, k, model, warning, seconds + perf_counter() - began)


def _kernel_rows(data: Dataset, weights: list[Weights]) -> Integers:
    """Return the rows that have weight. With many classes each is kept together, so that a pair is two ranges."""
    rows = reduce(np.maximum, (weight.loss for weight in weights)).nonzero()[0]
    return rows if data.n_classes <= 2 else rows[data.label[rows].argsort(kind="stable")]


def _make_trainer(
    data: Dataset,
    settings: Settings,
    spec: KernelSpec,
    rows: Integers,
    path: Sequence[Formulation],
    weights: list[Weights],
    progress: Progress,
    pool: ThreadPool,
) -> Trainer:
    is_all = data.n_classes <= 2 and len(rows) == len(data.label)
    label = data.label if is_all else data.label[rows]
    target = data.target if is_all or data.target is None else data.target[rows]
    problem_rows = len(rows) if data.n_classes <= 2 else int(np.sort(np.bincount(label))[-2:].sum())
    with_float32 = wants_float32(spec, data.X, problem_rows, settings.cache_size * 2**20)
    kernels = training_kernels(
        spec, data.X, rows, sums_to_zero=path[0].sums_to_zero, with_float32=with_float32, pool=pool
    )
    max_updates = sys.maxsize if settings.max_iter == -1 else min(int(settings.max_iter), sys.maxsize)
    options = SolverOptions(float(settings.tol), max_updates, bool(settings.shrinking), settings.cache_size * 2**20)
    first_copy = find_copies(kernels, label if target is None else target)
    trainer = Trainer(
        truncated(kernels, spec, problem_rows), label, data.n_classes, target, options, progress, first_copy
    )
    n_fits = len(path) * len(weights) * (1 + N_FOLDS * settings.probability)
    return with_memory_plan(trainer, path[-1], weights[0].loss[rows], problem_rows, n_fits, pool)


def _solve_all(
    trainer: Trainer,
    path: Sequence[Formulation],
    weights: list[Weights],
    rows: Integers,
    start: Solution | None,
    pool: ThreadPool,
) -> Iterator[tuple[int, int, Solution, float]]:
    """Yield each step and subset with its solution and time. As many are solved together as there is memory for."""
    at_once = trainer.solutions_at_once()
    for first_subset in range(0, len(weights), at_once):
        group = np.array([weight.loss[rows] for weight in weights[first_subset : first_subset + at_once]])
        starts = [] if start is None else [start] * len(group)
        n_steps = at_once // len(group)
        for first_step in range(0, len(path), n_steps):
            began = perf_counter()
            solutions = trainer.solve(path[first_step : first_step + n_steps], group, pool, starts)
            seconds = (perf_counter() - began) / (len(solutions) * len(group))
            starts = solutions[-1]
            for step, of_step in enumerate(solutions, first_step):
                for k, solution in enumerate(of_step, first_subset):
                    yield step, k, solution, seconds


def _start_from(model: Model, data: Dataset, rows: Integers) -> Solution | None:
    """Return an earlier model over today's rows. Rows are matched by position, and must have kept their class."""
    if model.n_classes != data.n_classes:
        return None
    place = np.full(max(len(data.label), model.support.max(initial=0) + 1), -1)
    place[rows] = np.arange(len(rows))
    place = place[model.support]
    is_kept = (place >= 0) & (data.label[rows][place] == np.arange(data.n_classes).repeat(model.n_support))
    coefficients = model.coefficients()[is_kept]
    coefficients *= public_sign(data.n_classes)
    return Solution(place[is_kept], coefficients, model.intercept)


def _make_model(
    data: Dataset,
    spec: KernelSpec,
    rows: Integers,
    origin: Origin | None,
    formulation: Formulation,
    weights: Weights,
    solution: Solution,
    sigmoids: tuple[Floats, Floats],
) -> Model:
    """Return the solution in scikit-learn's layout, with the rows numbered within their subset."""
    X, support = data.X, rows[solution.support]
    n_support = np.bincount(data.label[support], minlength=data.n_classes).astype(np.int32)
    vectors = take_widened(X, support) if spec.is_built_in else np.empty((0, 0))
    samples = take(X, support) if callable(spec.kind) else None
    coefficients, intercept = solution.coefficients, solution.intercept
    if public_sign(data.n_classes) < 0:
        coefficients, intercept = -coefficients, 0.0 - intercept
    if spec.formula.kind == "linear" and origin is not None:  # The solver's function was w . (x - origin) + intercept.
        sum_by_function(coefficients, n_support, -origin.dot(moved(spec.mapped(vectors), origin)), out=intercept)
    dual_coef = coefficients.T
    if sp.issparse(vectors):
        vectors, dual_coef = as_sparse(vectors), as_sparse(dual_coef)
    shape = X.shape if hasattr(X, "shape") else (len(X),)
    if weights.subset is not None:
        support, shape = weights.subset.cumsum()[support] - 1, (int(weights.subset.sum()), *shape[1:])

    is_classifier = data.classes is not None
    return Model(
        kernel=spec,
        support=support.astype(np.int32),
        support_vectors=vectors,
        n_support=n_support,
        dual_coef=dual_coef,
        intercept=intercept,
        shape_fit=shape,
        kkt_gap=solution.gap,
        n_iter=solution.updates if is_classifier else int(solution.updates[0]),
        fit_status=int(solution.shortfall is not None),
        hyperparameters=dict(vars(formulation)),
        support_samples=samples,
        classes=data.classes,
        class_weight=weights.of_class,
        prob_a=sigmoids[0] if is_classifier else None,
        prob_b=sigmoids[1] if is_classifier else None,
    )
