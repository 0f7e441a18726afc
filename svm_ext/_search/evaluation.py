"""Fit and score the candidates of one task."""

import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from itertools import product
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._estimators.pipelines import Recorder, ending_in, final_svm
from .._estimators.validation import check_labels
from .._utils.arrays import count_rows, take
from .._utils.types import Data, Integers
from .tasks import Candidate, Split, Task


class Result(NamedTuple):
    candidate: int
    split: int
    fit_time: float
    score_time: float
    scores: dict[str, Any]  # For "test" and "train", this has a number or else one for each metric.
    fit_error: str | None
    score_errors: list[str]


class _Fit(NamedTuple):
    candidate: Candidate
    split: Split
    estimator: Any  # This is an exception if the fit failed.
    seconds: float


@dataclass
class Evaluator:
    fit_params: dict[str, Any]
    scorer: Callable | dict[str, Callable]
    score_params: dict[str, Any]
    sides: tuple[str, ...]  # These sides of a split are scored.
    raises: bool

    def __call__(self, task: Task, X: Data, y: Any) -> list[Result]:
        return list(self.results(task, X, y))

    def results(self, task: Task, X: Data, y: Any) -> Iterator[Result]:
        """Whatever the shared fits fail to deliver gets an ordinary fit, which shows whose fault that was."""
        candidates = [candidate for path in task.group.paths for candidate in path]
        pending = {(one.number, split.number): (one, split) for one, split in product(candidates, task.splits)}
        if task.group.is_shared:
            share = self._share_preprocessing if isinstance(candidates[0].estimator, Pipeline) else self._share_kernels
            with closing(share(task, X, y)) as fits:
                for fit in fits:
                    if pending.pop((fit.candidate.number, fit.split.number), None):
                        yield self._score(fit, X, y)
        for candidate, split in pending.values():
            start = perf_counter()
            try:
                estimator = self._fit(clone(candidate.estimator), split, X, y)
            except Exception as error:
                estimator = error
            yield self._score(_Fit(candidate, split, estimator, perf_counter() - start), X, y)

    def _fit(self, estimator: Any, split: Split, X: Data, y: Any) -> Any:
        estimator.fit(*_part(estimator, X, y, split.train, split), **_part_of_params(self.fit_params, X, split.train))
        return estimator

    def given_to_svm(self, estimator: Any, split: Split, X: Data, y: Any) -> tuple[Data, Any, Any]:
        """Return the X, y and weights on which the estimator's SVM would be fitted."""
        if isinstance(estimator, Pipeline):
            return self._fit(ending_in(clone(estimator), Recorder(final_svm(estimator))), split, X, y)[-1].given_
        weight = _part_of_params(self.fit_params, X, split.train).get("sample_weight")
        return *_part(estimator, X, y, split.train, split), weight

    def _share_preprocessing(self, task: Task, X: Data, y: Any) -> Generator[_Fit]:
        """Fit a Pipeline's transformers once, and all SVMs on what they give."""
        (split,), first = task.splits, task.group.paths[0][0].estimator
        start = perf_counter()
        try:
            pipeline = self._fit(ending_in(clone(first), Recorder(final_svm(first))), split, X, y)
        except Exception:
            return
        seconds = (perf_counter() - start) / sum(map(len, task.group.paths))
        for path in task.group.paths:
            for fit in _fit_path(path, [split], pipeline[-1].given_):
                is_fitted = not isinstance(fit.estimator, Exception)
                estimator = ending_in(pipeline, fit.estimator) if is_fitted else fit.estimator
                yield fit._replace(estimator=estimator, seconds=fit.seconds + seconds)

    def _share_kernels(self, task: Task, X: Data, y: Any) -> Generator[_Fit]:
        """Splits that are subsets of the rows are fitted on one kernel. Each other split has its own."""
        (path,) = task.group.paths
        weight = self.fit_params.get("sample_weight")
        together = _subsets_of(path[0], task.splits, y)
        if together:
            yield from _fit_path(path, together, (X, y, weight), are_subsets=True)
        numbers = {split.number for split in together}
        for split in (split for split in task.splits if split.number not in numbers):
            yield from _fit_path(path, [split], self.given_to_svm(path[0].estimator, split, X, y))

    def _score(self, fit: _Fit, X: Data, y: Any) -> Result:
        start = perf_counter()
        scores: dict[str, Any] = {}
        fit_error, score_errors = None, []
        if isinstance(fit.estimator, Exception):
            fit_error = self._describe(fit.estimator)
        for side in () if fit_error else self.sides:
            # The rows are taken anew each time, because a transformer may write to them.
            rows = getattr(fit.split, side)
            data, params = _part(fit.estimator, X, y, rows, fit.split), _part_of_params(self.score_params, X, rows)
            try:
                scores[side] = _call_scorer(self.scorer, fit.estimator, data if y is not None else data[:1], params)
            except Exception as error:
                score_errors.append(self._describe(error))
            if isinstance(scores.get(side), dict):  # Of several metrics, one that fails leaves its traceback.
                failed = [name for name, score in scores[side].items() if isinstance(score, str)]
                score_errors += [scores[side].pop(name).strip().splitlines()[-1] for name in failed]
        seconds = perf_counter() - start
        return Result(fit.candidate.number, fit.split.number, fit.seconds, seconds, scores, fit_error, score_errors)

    def _describe(self, error: Exception) -> str:
        if self.raises:
            raise error
        return f"{type(error).__name__}: {error}"


def _subsets_of(candidate: Candidate, splits: list[Split], y: Any) -> list[Split]:
    """Return the splits on which an ordinary fit would see the same kernel, classes and order of rows as on all."""
    settings = candidate.settings
    assert settings is not None
    if len(splits) < 2 or settings.depends_on_rows:
        return []
    splits = [split for split in splits if len(split.train) and (np.diff(split.train) > 0).all()]
    if not is_classifier(candidate.estimator):
        return splits
    try:
        classes, label = check_labels(y, None)
    except TypeError, ValueError:
        return []
    return [split for split in splits if np.bincount(label[split.train], minlength=len(classes)).all()]


def _fit_path(path: list[Candidate], splits: list[Split], given: tuple, are_subsets: bool = False) -> Iterator[_Fit]:
    """Fit the SVMs of a path on the `given` X, y and weights, or on each split's subset of them.

    If that fails, each half of the path is tried, so that one bad candidate does not hold up the others.
    """
    try:
        template: Any = copy(final_svm(path[0].estimator))
        data = template._dataset(*given)
        subsets = [np.bincount(split.train, minlength=len(data.label)) > 0 if are_subsets else None for split in splits]
        settings = [candidate.settings for candidate in path if candidate.settings]
        steps = [one.formulation for one in settings]
        with closing(template._train(data, settings[0], path=steps, subsets=subsets)) as fits:
            for step, k, model, warning, seconds in fits:
                svm: Any = copy(template)
                vars(svm).update(vars(final_svm(path[step].estimator)))
                try:
                    svm._set_model(model, warning)
                except Warning as error:  # The user has made it an error.
                    svm = error
                yield _Fit(path[step], splits[k], svm, seconds)
    except Exception:
        for half in (path[: len(path) // 2], path[len(path) // 2 :]) if len(path) > 1 else ():
            yield from _fit_path(half, splits, given, are_subsets)


def _call_scorer(scorer: Callable | dict[str, Callable], model: Any, data: tuple, params: dict[str, Any]) -> Any:
    if isinstance(scorer, dict):
        return {name: _call_scorer(one, model, data, params) for name, one in scorer.items()}
    try:
        return scorer(model, *data, **params)
    except TypeError as error:
        if "sample_weight" not in params or "unexpected keyword argument 'sample_weight'" not in str(error):
            raise
    warnings.warn(f"The scorer {scorer} takes no sample_weight, so its scores are unweighted.", stacklevel=1)
    return scorer(model, *data)


def _part(estimator: Any, X: Data, y: Any, rows: Integers, split: Split) -> tuple[Data, Any]:
    """Return these rows of X and y. A kernel matrix also keeps only the columns of the training rows."""
    part = np.asarray(X)[np.ix_(rows, split.train)] if get_tags(estimator).input_tags.pairwise else take(X, rows)
    return part, None if y is None else take(y, rows)


def _part_of_params(params: dict[str, Any], X: Data, rows: Integers) -> dict[str, Any]:
    """Values with an entry for each row are cut like X."""

    def by_row(value: Any) -> bool:
        is_array = isinstance(value, Sequence) or sp.issparse(value) or getattr(value, "shape", ())
        return bool(is_array) and not isinstance(value, str) and count_rows(value) == count_rows(X)

    return {name: take(value, rows) if by_row(value) else value for name, value in params.items()}
