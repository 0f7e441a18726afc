"""Solve related problems on one kernel: every class pair, under each of several weightings.

A fold is a weighting with zeros. So an ordinary fit, Platt's folds and a grid search all come
here, sharing the kernel with its cache, and each may start from a model that is already known.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ._arrays import ranges
from ._core.cached import CachedKernel
from ._core.solver import TINY_PROBLEM
from ._core.team import Team
from ._dataset import Dataset
from ._formulations import Formulation
from ._kernels import KernelSpec, training_kernel
from ._optimize import REPORT, Controls, optimize
from ._pairs import class_pairs, coefficient_row, pair_tiles
from ._problems import Samples
from ._types import Floats, Integers

BATCH_ROWS = 2**18  # rows of all the problems that are posed at once; bounds the memory
SIGNS = np.array([1.0, -1.0])


@dataclass(slots=True)
class Model:
    """Decision functions over a kernel's rows, with the coefficients laid out as `dual_coef_`."""

    support: Integers
    coefficients: Floats
    intercept: Floats
    report: np.ndarray  # a REPORT for each function

    def repriced(self, old_C: float, new_C: float) -> "Model":
        """A start for another C: a coefficient that was at its bound probably belongs at the new one."""
        ratio = new_C / old_C if max(old_C, new_C) < np.inf else 1.0
        return Model(self.support, ratio * self.coefficients, self.intercept, self.report)


class Trainer:
    """The kernel among some `rows` of the data. Labels, weights and models here are by row of the kernel."""

    def __init__(self, spec: KernelSpec, data: Dataset, rows: Integers, balanced: bool, team: Team) -> None:
        self.spec, self.data, self.rows, self.team = spec, data, rows, team
        self.label, self.n_classes = data.label[rows], data.n_classes  # ascending, if there are more than two
        self.target = None if data.target is None else data.target[rows]
        self.problem_rows = len(rows) if self.n_classes <= 2 else np.sort(np.bincount(self.label))[-2:].sum()
        self.kernel, self.origin = training_kernel(
            spec, data.X, rows, problem_rows=self.problem_rows, balanced=balanced, team=team
        )

    def train(
        self, path: Sequence[Formulation], controls: Controls, weights: Floats, starts: Sequence[Model] = ()
    ) -> list[list[Model]]:
        """For each formulation of the path, a model for each row of `weights`.

        The first formulation begins at the `starts`, if there are any, and each other where the last ended.
        """
        pairs, sizes = class_pairs(self.n_classes), self.class_sizes(weights)
        shape = len(path), len(weights) * len(pairs)
        intercept, report = np.zeros(shape), np.zeros(shape, REPORT)
        terms: list[list[tuple]] = [[] for _ in path]
        if self.n_classes > 1 and not sizes.all():  # a class without weight loses to all that have some
            intercept[:] = (np.sign(sizes)[:, pairs] @ SIGNS).ravel()

        for functions, samples in self.batches(weights, sizes, len(path)):
            if isinstance(self.kernel, CachedKernel) and len(samples.row) <= TINY_PROBLEM * len(samples):
                self.kernel.preload(self.team, np.unique(samples.row))  # tiny problems need all their values
            posed = [formulation.pose(samples, controls.tol, np.asarray(self.kernel.magnitude)) for formulation in path]
            beta, (line, slot) = np.zeros((len(path), len(posed[0].row))), self._places(functions, samples)
            if starts:
                beta[0] = path[0].start(samples, posed[0], self._look_up(starts, line, slot))
            outcomes, report[:, functions] = optimize(self.kernel, posed, beta, controls, self.team)
            for step, formulation in enumerate(path):
                value, intercept[step, functions] = formulation.read(samples, posed[step], beta[step], outcomes[step])
                used = (value != 0).nonzero()[0]
                terms[step].append((line.take(used), slot.take(used), value.take(used)))
        return [self._assemble(*of_step) for of_step in zip(terms, intercept, report, strict=True)]

    def class_sizes(self, weights: Floats) -> Integers:
        """For each weighting, how many rows of each class have weight."""
        weighting, row = weights.nonzero()
        sizes = np.bincount(weighting * self.n_classes + self.label[row], minlength=len(weights) * self.n_classes)
        return sizes.reshape(len(weights), self.n_classes)

    def batches(self, weights: Floats, sizes: Integers, n_steps: int = 1) -> Iterator[tuple[Integers, Samples]]:
        """The problems whose classes all have weight, and their numbers: by weighting, then by pair."""
        pairs = class_pairs(self.n_classes)
        rows, weights = weights.nonzero()[1].astype(np.int32), weights[weights > 0]
        first = (sizes.cumsum().reshape(sizes.shape) - sizes)[:, pairs].reshape(-1, pairs.shape[1])
        length = sizes[:, pairs].reshape(first.shape)
        for tile in pair_tiles(self.n_classes):
            posed = (np.arange(0, len(first), len(pairs))[:, None] + tile).ravel()
            posed = posed[length[posed].all(axis=1)]
            while len(posed):
                offsets = np.zeros(len(posed) + 1, np.int64)
                length[posed].sum(axis=1).cumsum(out=offsets[1:])
                count = max(1, int(offsets.searchsorted(BATCH_ROWS // n_steps)) - 1)
                functions, posed = posed[:count], posed[count:]
                lengths = length[functions].ravel()
                picked = ranges(first[functions].ravel(), lengths)
                row = rows.take(picked)
                if self.target is None:
                    first_class = pairs[functions % len(pairs), 0].repeat(offsets[1 : count + 1] - offsets[:count])
                    y = 2.0 * (self.label.take(row) == first_class) - 1
                else:
                    y = self.target[row]
                yield functions, Samples(offsets[: count + 1], row, y, weights.take(picked))

    def _places(self, functions: Integers, samples: Samples) -> tuple[Integers, Integers]:
        """Each sample's line of `dual_coef_`, and its slot among the kernel's rows, repeated for each weighting."""
        weighting, pair = np.divmod(functions, len(class_pairs(self.n_classes)))
        slot = samples.spread(weighting * len(self.label)) + samples.row
        if self.n_classes <= 2:
            return np.zeros(len(slot), np.int32), slot
        return coefficient_row(self.n_classes, samples.spread(pair), self.label.take(samples.row)), slot

    def _assemble(self, terms: list[tuple], intercept: Floats, report: np.ndarray) -> list[Model]:
        line, slot, value = terms[0] if len(terms) == 1 else map(np.concatenate, zip(*terms, strict=True))
        n_pairs, models, first = len(class_pairs(self.n_classes)), [], 0
        used = np.zeros((len(intercept) // n_pairs, len(self.label)), bool)
        used.reshape(-1)[slot] = True
        column = used.cumsum() - 1
        table = np.zeros((max(1, self.n_classes - 1), column[-1] + 1))
        table[line, column.take(slot)] = value
        for k, is_support in enumerate(used):
            support, own = is_support.nonzero()[0], slice(k * n_pairs, (k + 1) * n_pairs)
            coefficients, first = table[:, first : first + len(support)], first + len(support)
            if self.n_classes == 2:  # only then are the rows not in order of class
                order = self.label.take(support).argsort(kind="stable")
                support, coefficients = support.take(order), coefficients.take(order, axis=1)
            models.append(Model(support, coefficients, intercept[own], report[own]))
        return models

    def _look_up(self, starts: Sequence[Model], line: Integers, slot: Integers) -> Floats:
        found, n_rows = np.zeros(len(line)), len(self.label)
        bounds = (slot // n_rows).searchsorted(np.arange(len(starts) + 1))  # a batch is in order of weighting
        for k, start in enumerate(starts):
            if len(start.support):
                own, column = slice(bounds[k], bounds[k + 1]), np.full(n_rows, -1)
                column[start.support] = np.arange(len(start.support))
                column = column.take(slot[own] - k * n_rows)
                found[own] = start.coefficients[line[own], column] * (column >= 0)
        return found
