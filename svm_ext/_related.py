"""Fit many settings of one estimator on many folds of the same data, at a fraction of their separate prices."""

from collections.abc import Iterator, Sequence
from copy import copy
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
HARMLESS = 1e-300  # valid for each of them, whatever the data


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
    template.__dict__.update(dict.fromkeys(settings[0], HARMLESS))  # each setting is checked in its turn
    paths: dict[tuple, _Path] = {}
    whole = None
    for fold, rows in enumerate(folds):
        try:
            whole = whole or template._check(X, y, sample_weight)
            data = whole.with_classes_of(rows)
            counts = data.sample_weight * np.bincount(rows, minlength=len(data.label))
            spec = template._kernel_spec(data, counts * (template._weigh(data, counts) > 0))
        except Exception as error:
            yield from (Fit(setting, fold, error, 0.0) for setting in range(len(settings)))
        else:  # gamma="scale", or a missing class, gives a fold a kernel of its own
            key = spec.gamma, None if data is whole else fold
            paths.setdefault(key, _Path(spec, data, len(settings))).weightings[fold] = counts

    while paths:
        path = paths.pop(next(iter(paths)))  # and with it the previous kernel's cache
        for setting in sorted(range(len(settings)), key=lambda k: _looseness(settings[k])):
            candidate = copy(template)
            candidate.__dict__.update(settings[setting])
            start = perf_counter()
            outcomes = path.advance(candidate, path.weightings)
            seconds = (perf_counter() - start) / len(outcomes)
            yield from (Fit(setting, fold, outcome, seconds) for fold, outcome in outcomes.items())


def _looseness(setting: dict[str, Any]) -> list[float]:
    """An order that goes from the most regularised setting, which is the cheapest, to the least."""
    values = (setting.get("epsilon"), setting.get("nu"), setting.get("C"))
    return [
        sign * float(value) if isinstance(value, Real) else 0 for sign, value in zip((-1, -1, 1), values, strict=True)
    ]


class _Path:
    """One kernel, and the last model of each fold on it."""

    def __init__(self, spec: KernelSpec, data: Dataset, n_settings: int) -> None:
        self.n_settings = n_settings
        self.weightings: dict[int, Floats] = {}
        self.spec, self.data, self.rows = spec, data, data.rows_by_class(data.sample_weight)
        self.trainer: Trainer | None = None
        self.last: dict[int, tuple[Model, float]] = {}

    def advance(self, candidate: BaseSVM, weightings: dict[int, Floats]) -> dict[int, BaseSVM | Exception]:
        """Solve the folds together. If that fails, solve them apart, to see which are to blame."""
        try:
            return self._solve(candidate, weightings)
        except Exception as error:
            self.trainer = None  # a kernel that raised may have left half a row in its cache
            if len(weightings) == 1:
                return dict.fromkeys(weightings, error)
        return {fold: self.advance(candidate, {fold: counts})[fold] for fold, counts in weightings.items()}

    def _solve(self, candidate: BaseSVM, weightings: dict[int, Floats]) -> dict[int, BaseSVM | Exception]:
        check_parameters(type(candidate).__name__, candidate.__dict__)
        members, price = [copy(candidate) for _ in weightings], candidate._price()
        weights = np.array(
            [m._weigh(self.data, counts) for m, counts in zip(members, weightings.values(), strict=True)]
        )
        known = [self.last[fold] for fold in weightings if fold in self.last]
        starts = [model.repriced(old, price) for model, old in known] if len(known) == len(weightings) else []
        n_fits = self.n_settings * len(self.weightings)
        with candidate._team() as team:
            self.trainer = self.trainer or candidate._trainer(self.spec, self.data, self.rows, team, n_fits)
            self.trainer.team = team
            models = candidate._fit_weightings(members, self.trainer, self.spec, self.data, self.rows, weights, starts)
        self.last |= {fold: (model, price) for fold, model in zip(weightings, models, strict=True)}
        return dict(zip(weightings, members, strict=True))
