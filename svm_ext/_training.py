"""Solve related problems on one kernel: every class pair, under each of several weightings.

A fold is a weighting with zeros. So an ordinary fit, Platt's folds and a grid search all come
here, sharing the kernel with its cache, and each may start from a model that is already known.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ._core.kernel import Kernel
from ._core.solver import TINY_PROBLEM
from ._core.team import Team
from ._formulations import Formulation
from ._optimize import REPORT, Controls, optimize
from ._pairs import class_pairs, coefficient_row, pair_tiles
from ._problems import Samples
from ._storage import ranges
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


@dataclass(slots=True)
class Trainer:
    kernel: Kernel
    label: Integers  # the class of each of the kernel's rows; ascending, if there are more than two
    n_classes: int
    target: Floats | None  # without classes
    team: Team
    origin: Floats | None  # the point that the kernel takes for zero, if it has moved the data

    def train(
        self, formulation: Formulation, controls: Controls, weights: Floats, starts: Sequence[Model] = ()
    ) -> list[Model]:
        """A model for each row of `weights`, from the corresponding start if there are any."""
        pairs, n_weightings = class_pairs(self.n_classes), len(weights)
        intercept, report = np.zeros(n_weightings * len(pairs)), np.zeros(n_weightings * len(pairs), REPORT)
        terms, sizes = [], self.class_sizes(weights)
        if self.n_classes > 1 and not sizes.all():  # a class without weight loses to all that have some
            intercept = (np.sign(sizes)[:, pairs] @ SIGNS).ravel()

        for functions, samples in self.batches(weights, sizes):
            function = samples.spread(functions)
            if self.kernel.cache and len(samples.row) <= TINY_PROBLEM * len(samples):
                self.kernel.preload(self.team, np.unique(samples.row))  # tiny problems need all their values
            problems = formulation.pose(samples, controls.tol, np.asarray(self.kernel.magnitude))
            if starts:
                beta = formulation.start(samples, problems, self._look_up(starts, functions, samples))
            else:
                beta = np.zeros(len(problems.row))
            outcomes, report[functions] = optimize(self.kernel, problems, beta, controls, self.team)
            coefficient, intercept[functions] = formulation.read(samples, problems, beta, outcomes)
            used = coefficient.nonzero()[0]
            terms.append((function[used].astype(np.int32), samples.row[used], coefficient[used]))

        function, row, value = terms[0] if len(terms) == 1 else map(np.concatenate, zip(*terms, strict=True))
        models = []
        for k in range(n_weightings):
            part = slice(k * len(pairs), (k + 1) * len(pairs))
            own = function // len(pairs) == k if n_weightings > 1 else slice(None)
            support, coefficients = self._assemble(function[own] - part.start, row[own], value[own])
            models.append(Model(support, coefficients, intercept[part], report[part]))
        return models

    def class_sizes(self, weights: Floats) -> Integers:
        """For each weighting, how many rows of each class have weight."""
        weighting, row = weights.nonzero()
        sizes = np.bincount(weighting * self.n_classes + self.label[row], minlength=len(weights) * self.n_classes)
        return sizes.reshape(len(weights), self.n_classes)

    def batches(self, weights: Floats, sizes: Integers) -> Iterator[tuple[Integers, Samples]]:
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
                count = max(1, int(offsets.searchsorted(BATCH_ROWS)) - 1)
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

    def _assemble(self, pair: Integers, row: Integers, value: Floats) -> tuple[Integers, Floats]:
        if self.n_classes <= 2:
            by_class = self.label[row].argsort(kind="stable")
            return row[by_class], value[None, by_class]
        used = np.zeros(len(self.label), bool)
        used[row] = True
        support = used.nonzero()[0]
        coefficients = np.zeros((self.n_classes - 1, len(support)))
        coefficients[coefficient_row(self.n_classes, pair, self.label[row]), used.cumsum()[row] - 1] = value
        return support, coefficients

    def _look_up(self, starts: Sequence[Model], functions: Integers, samples: Samples) -> Floats:
        weighting, pair = np.divmod(functions, len(class_pairs(self.n_classes)))
        line = coefficient_row(self.n_classes, samples.spread(pair), self.label.take(samples.row))
        first, found = samples.offsets[weighting.searchsorted(np.arange(len(starts) + 1))], np.zeros(len(line))
        for k, start in enumerate(starts):
            if len(start.support):
                own, place = slice(first[k], first[k + 1]), np.full(len(self.label), -1)
                place[start.support] = np.arange(len(start.support))
                place = place.take(samples.row[own])
                found[own] = start.coefficients.take(line[own] * len(start.support) + place) * (place >= 0)
        return found
