"""Solve related problems on one kernel: every class pair, under each of several weightings.

A fold is a weighting with zeros. So an ordinary fit, Platt's folds and a grid search all come
here, sharing the kernel with its cache, and each may start from a model that is already known.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ._core.kernel import Kernel
from ._core.team import Team
from ._formulations import Formulation
from ._optimize import REPORT, Controls, optimize
from ._pairs import class_pairs, coefficient_rows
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
    label: Integers  # the class of each of the kernel's rows, ascending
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
            problems = formulation.pose(samples, controls.tol, np.asarray(self.kernel.magnitude))
            if starts:
                beta = formulation.start(samples, problems, self._look_up(starts, function, samples))
            else:
                beta = np.zeros(len(problems.row))
            outcomes, report[functions] = optimize(self.kernel, problems, beta, controls, self.team)
            coefficient, intercept[functions] = formulation.read(samples, problems, beta, outcomes)
            used = coefficient.nonzero()[0]
            terms.append((function[used].astype(np.int32), samples.row[used], coefficient[used]))

        function, row, value = terms[0] if len(terms) == 1 else map(np.concatenate, zip(*terms, strict=True))
        first = function.searchsorted(np.arange(n_weightings + 1) * len(pairs))
        models = []
        for k in range(n_weightings):
            own, functions = slice(first[k], first[k + 1]), slice(k * len(pairs), (k + 1) * len(pairs))
            support, coefficients = self._assemble(function[own] - functions.start, row[own], value[own])
            models.append(Model(support, coefficients, intercept[functions], report[functions]))
        return models

    def class_sizes(self, weights: Floats) -> Integers:
        """For each weighting, how many rows of each class have weight."""
        weighting, row = weights.nonzero()
        sizes = np.bincount(weighting * self.n_classes + self.label[row], minlength=len(weights) * self.n_classes)
        return sizes.reshape(len(weights), self.n_classes)

    def batches(self, weights: Floats, sizes: Integers) -> Iterator[tuple[Integers, Samples]]:
        """The problems whose classes all have weight, and their numbers by weighting, then by pair."""
        pairs = class_pairs(self.n_classes)
        weighted = weights.ravel().nonzero()[0]
        first = (sizes.cumsum().reshape(sizes.shape) - sizes)[:, pairs].reshape(-1, pairs.shape[1])
        length = sizes[:, pairs].reshape(first.shape)
        posed = length.all(axis=1).nonzero()[0]
        ends, done = length[posed].sum(axis=1).cumsum(), 0
        while done < len(posed):
            start = ends[done - 1] if done else 0
            stop = max(done + 1, int(ends.searchsorted(start + BATCH_ROWS)))
            functions, offsets = posed[done:stop], np.zeros(stop - done + 1, np.int64)
            offsets[1:], lengths = ends[done:stop] - start, length[functions].ravel()
            cells = weighted[ranges(first[functions].ravel(), lengths)]
            row = (cells % len(self.label)).astype(np.int32)
            y = SIGNS[np.arange(len(lengths)) % 2].repeat(lengths) if self.target is None else self.target[row]
            yield functions, Samples(offsets, row, y, weights.ravel()[cells])
            done = stop

    def coefficient_row(self, pair: Integers, row: Integers) -> Integers:
        is_second = self.label[row] != class_pairs(self.n_classes)[pair, 0]
        return coefficient_rows(self.n_classes)[pair, is_second.view(np.uint8)]

    def _assemble(self, pair: Integers, row: Integers, value: Floats) -> tuple[Integers, Floats]:
        if self.n_classes <= 2:
            return row, value[None]
        used = np.zeros(len(self.label), bool)
        used[row] = True
        support = used.nonzero()[0]
        coefficients = np.zeros((self.n_classes - 1, len(support)))
        coefficients[self.coefficient_row(pair, row), used.cumsum()[row] - 1] = value
        return support, coefficients

    def _look_up(self, starts: Sequence[Model], function: Integers, samples: Samples) -> Floats:
        weighting, pair = np.divmod(function, len(class_pairs(self.n_classes)))
        first, found = weighting.searchsorted(np.arange(len(starts) + 1)), np.zeros(len(function))
        for k, start in enumerate(starts):
            place = np.full(len(self.label), -1)
            place[start.support] = np.arange(len(start.support))
            own = first[k] + (place[samples.row[first[k] : first[k + 1]]] >= 0).nonzero()[0]
            row = samples.row[own]
            found[own] = start.coefficients[self.coefficient_row(pair[own], row), place[row]]
        return found
