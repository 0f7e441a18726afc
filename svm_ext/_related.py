"""Fit many settings of one estimator on many folds of the same data, at a fraction of their separate prices."""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import chain, product
from numbers import Real
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from ._base import BaseSVM
from ._dataset import Dataset
from ._kernels import KernelSpec
from ._parameters import check_parameters
from ._training import Model, Trainer
from ._types import Data, Floats, Integers

# Settings that differ only in these share their kernel values, and each starts from the one before.
PATH_PARAMETERS = ("C", "nu", "epsilon")
LEG_CELLS = 2**22  # coefficients of the models that are solved at once
LEAST_CELLS = 8  # for each row, in effect, with the arrays of its problem


class Fit(NamedTuple):
    setting: int
    fold: int
    outcome: BaseSVM | Exception
    seconds: float


def fit_related(
    estimator: BaseSVM,
    settings: Sequence[dict[str, Any]],
    X: Data,
    y: Any,
    sample_weight: Any,
    folds: Sequence[Integers],
) -> Iterator[Fit]:
    """Fit a copy of `estimator` for each setting of PATH_PARAMETERS, on each fold's rows.

    The models refer to all of X, as if the other rows had had weight zero.
    """
    template = copy(estimator)
    common = {name: value for name, value in vars(template).items() if name not in settings[0]}
    paths: dict[tuple, _Path] = {}
    whole = None
    for fold, rows in enumerate(folds):
        try:
            check_parameters(type(template).__name__, common)  # each setting is checked in its turn
            whole = whole or template._check(X, y, sample_weight)
            data = whole.with_classes_of(rows)
            counts = data.sample_weight * np.bincount(rows, minlength=len(data.label))
            spec = template._kernel_spec(data, counts * (template._weigh(data, counts) > 0))
        except Exception as error:
            yield from (Fit(setting, fold, error, 0.0) for setting in range(len(settings)))
        else:  # gamma="scale", or a missing class, gives a fold a kernel of its own
            key = spec.gamma, None if data is whole else fold
            paths.setdefault(key, _Path(spec, data)).weightings[fold] = counts

    candidates = {k: copy(template) for k in sorted(range(len(settings)), key=lambda k: _looseness(settings[k]))}
    for setting, candidate in candidates.items():
        candidate.__dict__.update(settings[setting])
    while paths:
        path = paths.pop(next(iter(paths)))  # and with it the previous kernel's cache
        yield from path.follow(candidates)


def _looseness(setting: dict[str, Any]) -> list[float]:
    """An order that goes from the most regularised setting, which is the cheapest, to the least."""
    values = (setting.get("epsilon"), setting.get("nu"), setting.get("C"))
    return [
        sign * float(value) if isinstance(value, Real) else 0 for sign, value in zip((-1, -1, 1), values, strict=True)
    ]


class _Path:
    """One kernel, and the last model of each fold on it."""

    def __init__(self, spec: KernelSpec, data: Dataset) -> None:
        self.weightings: dict[int, Floats] = {}  # by fold
        self.candidates: dict[int, BaseSVM] = {}  # by setting
        self.spec, self.data, self.rows = spec, data, data.rows_by_class(data.sample_weight)
        self.trainer: Trainer | None = None
        self.last: dict[int, tuple[Model, float]] = {}

    def follow(self, candidates: dict[int, BaseSVM]) -> Iterator[Fit]:
        """Fit these settings in their order, as many at once as there is memory for their models."""
        self.candidates, settings = candidates, list(candidates)
        cells = len(self.weightings) * len(self.rows) * max(self.data.n_classes, LEAST_CELLS)
        # Where the start decides the result, each setting must have the one that an ordinary fit has.
        cold = self.spec.kind == "sigmoid" or candidates[settings[0]].max_iter != -1
        stride = 1 if cold else max(1, LEG_CELLS // cells)
        for first in range(0, len(settings), stride):
            yield from self._advance(settings[first : first + stride], list(self.weightings))
            if cold:
                self.last.clear()

    def _advance(self, settings: list[int], folds: list[int]) -> Iterator[Fit]:
        """Solve them together. If that fails, solve them by halves, to see which are to blame."""
        start = perf_counter()
        try:
            models = self._solve(settings, folds)
        except Exception as error:
            failure = error
        else:
            shared = (perf_counter() - start) / (len(settings) * len(folds))
            for (setting, fold), model in zip(product(settings, folds), chain(*models), strict=True):
                start = perf_counter()
                yield Fit(setting, fold, self._publish(setting, fold, model), shared + perf_counter() - start)
            return
        if len(settings) > 1:
            for half in (settings[: len(settings) // 2], settings[len(settings) // 2 :]):
                yield from self._advance(half, folds)
        elif len(folds) > 1:
            for fold in folds:
                yield from self._advance(settings, [fold])
        else:
            yield Fit(settings[0], folds[0], failure, perf_counter() - start)

    def _solve(self, settings: list[int], folds: list[int]) -> list[list[Model]]:
        candidates = [self.candidates[setting] for setting in settings]
        first, last = candidates[0], candidates[-1]
        weights = np.array([last._weigh(self.data, self.weightings[fold]) for fold in folds])
        for candidate in candidates:
            check_parameters(type(candidate).__name__, vars(candidate))
            for weight in weights:
                candidate._check_feasible(self.data, weight)
        known = [self.last[fold] for fold in folds if fold in self.last]
        starts = [model.repriced(old, first._price()) for model, old in known] if len(known) == len(folds) else []
        n_fits = len(self.candidates) * len(self.weightings)
        with last._team() as team:
            self.trainer = self.trainer or last._trainer(self.spec, self.data, self.rows, weights[0], team, n_fits)
            self.trainer.team = team
            path = [candidate._formulation() for candidate in candidates]
            models = self.trainer.train(path, last._controls(), weights[:, self.rows], starts)
        self.last |= {fold: (model, last._price()) for fold, model in zip(folds, models[-1], strict=True)}
        return models

    def _publish(self, setting: int, fold: int, model: Model) -> BaseSVM | Exception:
        assert self.trainer is not None
        estimator = copy(self.candidates[setting])
        try:
            with estimator._team() as self.trainer.team:
                estimator._publish(model, self.trainer, self.weightings[fold])
        except Exception as error:
            return error
        return estimator
