"""Platt scaling: a sigmoid for each class pair, fitted to the decision values of rows that were held out.

With many classes, coupling the pairs leaks probability to the many losers. So all logits are then
multiplied by one factor, which minimises the coupled log loss of held-out rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from .._core.kernels.formula_kernel import LinearKernel
from .._core.prediction.coupling import Probabilities
from .._core.prediction.expansion import TiledExpansion
from .._core.prediction.pairs import sum_by_function
from .._core.prediction.readouts import Values
from .._core.runtime.thread_pool import ThreadPool
from .._core.training.platt import fit_sigmoids
from .._model.predictor import expansion_of
from .._utils.arrays import BATCH_CELLS
from .._utils.pairs import class_pairs, count_functions, other_classes, pair_number
from .._utils.types import Flags, Floats, Integers
from .batches import batches, class_sizes
from .formulations import Formulation
from .trainer import Solution, Trainer

N_FOLDS = 5
CERTAIN = 40.0  # The probability of this logit rounds to 1.
FACTOR_ROWS = 1000  # So many held-out rows choose the factor, if there is memory for all their decision values.
LARGEST_FACTOR = 8
# Held-out values may come from float32 if even their worst-case error is within this share of 1, and of their range.
FLOAT32_ERROR = 0.05
FUNCTION_COST = 20  # A linear function on its own costs about as much as so many support vectors in an expansion.


class _Sample(NamedTuple):
    """Some held-out rows, which stand for all."""

    values: Floats  # Each row has the values of all functions.
    label: Integers
    weight: Floats


def calibrate(
    trainer: Trainer,
    formulation: Formulation,
    solution: Solution,
    weight: Floats,
    sample_weight: Floats,
    random: np.random.RandomState,
    pool: ThreadPool,
) -> tuple[Floats, Floats]:
    """Return each pair's A and B. The folds train under `weight`, from `solution`. The loss counts `sample_weight`."""
    label, n_classes = trainer.label, trainer.n_classes
    counted = sample_weight * (weight > 0)
    sizes = class_sizes(label, n_classes, counted[None])
    present = sizes[0] > 0
    needs_factor = np.count_nonzero(present) > 2

    held_out = np.zeros((len(label), n_classes - 1))  # Each row has its values in its own class's pairs.
    samples = []
    for rows, fitted in _fit_folds(trainer, formulation, solution, weight, random, pool):
        functions = _Functions(trainer, fitted, pool)
        functions.put_own_values(rows, held_out)
        if needs_factor:
            rows, weights = _draw(rows, held_out, label, counted, present)
            samples.append(_Sample(functions.values(rows), label[rows], weights))

    # A pair keeps this start only if one of its classes has no weight, and so always loses.
    slope, offset = np.zeros(len(solution.intercept)), -CERTAIN * solution.intercept
    for _, pairs, of_pairs, column in batches(label, None, counted[None], sizes):
        values, is_first = held_out[of_pairs.row, column], (of_pairs.y > 0).view(np.uint8)
        slope[pairs], offset[pairs] = fit_sigmoids(of_pairs.offsets, values, is_first, of_pairs.weight, pool).T
    if needs_factor:
        factor = _best_factor(samples, slope, offset, present, counted, pool)
        slope *= factor
        offset *= factor
    return slope, offset


def _fit_folds(
    trainer: Trainer,
    formulation: Formulation,
    start: Solution,
    weight: Floats,
    random: np.random.RandomState,
    pool: ThreadPool,
) -> Iterator[tuple[Integers, Solution]]:
    """Yield the rows of each fold, and the solution without them."""
    trainer = replace(trainer, options=trainer.options._replace(needs_proof=False))  # No fold's gap is reported.
    fold, is_alone = _assign_folds(trainer.label, weight > 0, random)
    folds, at_once = np.arange(fold.max() + 1), trainer.solutions_at_once()
    for first in range(0, len(folds), at_once):
        group = folds[first : first + at_once]
        weights = weight * ((fold != group[:, None]) | is_alone)  # A class's only row cannot be spared.
        (solutions,) = trainer.solve([formulation], weights, pool, [start] * len(group))
        for k in group:
            yield (fold == k).nonzero()[0], solutions.pop(0)


def _assign_folds(label: Integers, has_weight: Flags, random: np.random.RandomState) -> tuple[Integers, Flags]:
    """Give each class's rows to the folds in turn, in random order. Also mark those that are alone in their class."""
    rows = has_weight.nonzero()[0]
    rows = rows[label[rows].argsort(kind="stable")]  # Now the kernel's order of rows does not matter.
    rows = rows[np.lexsort((random.permutation(len(rows)), label[rows]))]
    sizes = np.bincount(label[rows], minlength=label.max() + 1)
    fold = np.full(len(label), -1)
    fold[rows] = (np.arange(len(rows)) - (sizes.cumsum() - sizes)[label[rows]]) % N_FOLDS
    return fold, sizes[label] == 1


class _Functions:
    """A fold's decision functions, on the rows of the training kernel."""

    def __init__(self, trainer: Trainer, solution: Solution, pool: ThreadPool) -> None:
        self.trainer, self.solution, self.pool = trainer, solution, pool
        self.kernel, self.n_functions = trainer.kernels.exact, len(solution.intercept)
        sizes = np.bincount(trainer.label[solution.support], minlength=trainer.n_classes)
        self.bounds = np.append(0, sizes.cumsum())
        # An expansion computes each kernel value once for all functions. One function at a time can use
        # the cache instead, or the weights of a linear model, whose cost is not quadratic in the rows.
        has_few = isinstance(self.kernel, LinearKernel) and FUNCTION_COST * self.n_functions < len(solution.support)
        self.expansion = None
        if self.n_functions > 1 and not has_few:
            self.expansion = expansion_of(solution.support, solution.coefficients, sizes, solution.intercept)
        self.float32_error = np.full(1, np.inf)
        if isinstance(self.expansion, TiledExpansion) and trainer.kernels.errors:
            bound = np.asarray(trainer.kernels.errors.bound)
            sums = sum_by_function(abs(solution.coefficients), sizes, bound[solution.support])
            self.float32_error = float(np.finfo(np.float32).eps) * bound.max() * sums

    def values(self, rows: Integers) -> Floats:
        """Return all functions at these ascending rows."""
        if self.expansion and self.trainer.kernels.float32 and np.max(self.float32_error) < FLOAT32_ERROR:
            readout = Values(len(rows), self.n_functions)
            values = self.expansion.evaluate(self.trainer.kernels.float32, rows, readout, self.pool)
            if (self.float32_error <= FLOAT32_ERROR * np.ptp(values, axis=0)).all():
                return values
        if self.expansion is not None:
            return self.expansion.evaluate(self.kernel, rows, Values(len(rows), self.n_functions), self.pool)
        sums = [self._sums(first, second, rows) for first, second in class_pairs(self.trainer.n_classes)]
        return np.column_stack(sums) + self.solution.intercept

    def _sums(self, first: int, second: int, rows: Integers) -> Floats:
        table = self.solution.coefficients
        of_first, of_second = (slice(self.bounds[own], self.bounds[own + 1]) for own in (first, second))
        vectors = np.concatenate([self.solution.support[of_first], self.solution.support[of_second]])
        beta = np.concatenate([table[of_first, second - 1], table[of_second, first]])
        return self.kernel.times(self.pool, vectors[beta != 0], beta[beta != 0], rows)

    def put_own_values(self, rows: Integers, out: Floats) -> None:
        n_classes, height = self.trainer.n_classes, 1 + BATCH_CELLS // 2 // self.n_functions
        for top in range(0, len(rows), height):
            batch = rows[top : top + height]
            own = self.trainer.label[batch]
            functions = pair_number(own[:, None], other_classes(own, n_classes), n_classes)
            out[batch] = np.take_along_axis(self.values(batch), functions, axis=1)


def _draw(rows: Integers, held_out: Floats, label: Integers, weight: Floats, present: Flags) -> tuple[Integers, Floats]:
    """Return a sample of a fold's rows, and the weight for which each stands.

    The loss comes mostly from the few rows that lose one of their pairs, so those get half of the places.
    """
    count = max(2, min(FACTOR_ROWS, BATCH_CELLS // count_functions(len(present))) // N_FOLDS)
    if len(rows) <= count:
        return rows, weight[rows]
    others = other_classes(label[rows], len(present))
    margin = np.where(others > label[rows, None], held_out[rows], -held_out[rows])
    margin = margin.min(axis=1, where=present[others], initial=np.inf)
    order = margin.argsort(kind="stable")
    rows, loses = rows[order], (margin[order] <= 0).astype(np.intp)
    stratum_weight = np.bincount(loses, weight[rows])[loses]
    ends = (weight[rows] / stratum_weight).cumsum()
    spacing = ends[-1] / count
    drawn = ends.searchsorted((np.arange(count) + 0.5) * spacing)
    rows, place, times = np.unique(rows[drawn], return_index=True, return_counts=True)
    return rows, times * spacing * stratum_weight[drawn[place]]


def _best_factor(
    samples: list[_Sample], slope: Floats, offset: Floats, present: Flags, weight: Floats, pool: ThreadPool
) -> float:
    """Minimise the log loss. As with Platt's targets, one more row counts as wrong, so that the factor is finite."""
    shares = weight / weight.sum()
    doubt = 1 / (1 / (shares**2).sum() + 2)
    n_others = np.count_nonzero(present) - 1

    def loss(log_factor: float) -> float:
        scaled = np.exp(log_factor) * slope, np.exp(log_factor) * offset
        total = 0.0
        for values, label, weights in samples:
            logs = Probabilities(len(values), *scaled, present, logarithms=True).read_rows(values, pool)
            own = logs[np.arange(len(label)), label]
            others = (logs.sum(axis=1, where=present) - own) / n_others
            total -= (weights / weight.sum() * ((1 - doubt) * own + doubt * others)).sum()
        return total

    bounds = -np.log(LARGEST_FACTOR), np.log(LARGEST_FACTOR)
    return float(np.exp(minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 0.03}).x))
