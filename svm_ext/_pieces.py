"""Cut a grid search into independent pieces, and evaluate one."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Number
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ._arrays import count_rows, take
from ._pipelines import Recorder, ending_in, final_svm
from ._related import PATH_PARAMETERS, Fit, fit_related
from ._types import Data, Integers


class Split(NamedTuple):
    number: int
    train: Integers
    test: Integers


class Piece(NamedTuple):
    """Candidates that share their preprocessing, as paths of numbers into the grid, on some splits."""

    paths: list[list[int]]
    splits: list[Split]


class Result(NamedTuple):
    candidate: int
    split: int
    fit_time: float
    score_time: float
    scores: dict[str, Any]  # by "test" or "train": a number, or one for each metric
    failure: str | None


def cut(estimator: Any, candidates: list[dict], splits: list[Split], n_workers: int) -> list[Piece]:
    """Keep together what can share work: a pipeline's fold, or else a kernel across all folds."""
    last = estimator.steps[-1][0] if isinstance(estimator, Pipeline) else None
    on_path = [_prefix(estimator) + name for name in PATH_PARAMETERS]
    groups: dict[tuple, dict[tuple, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, candidate in enumerate(candidates):
        values = {name: _identity(value) if name not in on_path else None for name, value in sorted(candidate.items())}
        before_svm = tuple(item for item in values.items() if item[0].partition("__")[0] != last)
        groups[before_svm][tuple(values.items())].append(number)
    by_split = last is not None or len(groups) < n_workers
    parts = [[split] for split in splits] if by_split else [splits]
    return [Piece(list(paths.values()), part) for paths in groups.values() for part in parts]


def _prefix(estimator: Any) -> str:
    return f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""


def _identity(value: Any) -> Any:
    return (type(value), value) if isinstance(value, str | Number) else id(value)


def configured(estimator: Any, candidate: dict) -> Any:
    return clone(estimator).set_params(**clone(candidate, safe=False))


@dataclass
class Evaluator:
    estimator: Any
    candidates: list[dict]
    fit_params: dict[str, Any]
    scorer: Callable | dict[str, Callable]
    score_params: dict[str, Any]
    sides: tuple[str, ...]  # of a split, to score
    raises: bool

    def __call__(self, piece: Piece, X: Data, y: Any) -> list[Result]:
        return list(self.results(piece, X, y))

    def results(self, piece: Piece, X: Data, y: Any) -> Iterator[Result]:
        first = configured(self.estimator, self.candidates[piece.paths[0][0]])
        pipeline, folds, columns = None, [split.train for split in piece.splits], None
        given = X, y, self.fit_params.get("sample_weight")
        start = perf_counter()
        if isinstance(first, Pipeline):
            pipeline, train = ending_in(first, Recorder(final_svm(first))), piece.splits[0].train
            columns = train if get_tags(first).input_tags.pairwise else None
            try:
                pipeline.fit(*_part(X, y, train, columns), **_part_of_params(self.fit_params, X, train))
            except Exception as error:
                failed = (Fit(number, 0, error, 0.0) for path in piece.paths for number in path)
                yield from (self._score(fit, fit.setting, piece.splits[0], None, {}) for fit in failed)
                return
            given = pipeline[-1].given_
            folds = [np.arange(count_rows(given[0]))]
        shared = (perf_counter() - start) / sum(map(len, piece.paths))

        held = [self._to_score(split, X, y, columns) for split in piece.splits]
        prefix = _prefix(self.estimator)
        for path in piece.paths:
            svm = final_svm(configured(self.estimator, self.candidates[path[0]]))
            names = [name for name in PATH_PARAMETERS if prefix + name in self.candidates[path[0]]]
            settings = [{name: self.candidates[number][prefix + name] for name in names} for number in path]
            for fit in fit_related(svm, settings, *given, folds):
                fit = fit._replace(seconds=fit.seconds + shared)
                yield self._score(fit, path[fit.setting], piece.splits[fit.fold], pipeline, held[fit.fold])

    def _to_score(self, split: Split, X: Data, y: Any, columns: Integers | None) -> dict[str, tuple]:
        """X, y and the scorer's arguments, for each side of the split that is scored."""
        sides = {side: getattr(split, side) for side in self.sides}
        return {
            side: (*_part(X, y, rows, columns), _part_of_params(self.score_params, X, rows))
            for side, rows in sides.items()
        }

    def _score(self, fit: Fit, candidate: int, split: Split, pipeline: Pipeline | None, held: dict) -> Result:
        start, scores, failure = perf_counter(), {}, None
        try:
            if isinstance(fit.outcome, Exception):
                raise fit.outcome
            model = fit.outcome if pipeline is None else ending_in(pipeline, fit.outcome)
            for side, (X, y, params) in held.items():
                scores[side] = _call_scorer(self.scorer, model, (X,) if y is None else (X, y), params)
        except Exception as error:
            if self.raises:
                raise
            failure = f"{type(error).__name__}: {error}"
        return Result(candidate, split.number, fit.seconds, perf_counter() - start, scores, failure)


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


def _part(X: Data, y: Any, rows: Integers, columns: Integers | None) -> tuple[Data, Any]:
    part = take(X, rows) if columns is None else np.asarray(X)[np.ix_(rows, columns)]
    return part, None if y is None else take(y, rows)


def _part_of_params(params: dict[str, Any], X: Data, rows: Integers) -> dict[str, Any]:
    """Values with an entry for each row are cut like X."""

    def by_row(value: Any) -> bool:
        is_array = isinstance(value, Sequence) or sp.issparse(value) or getattr(value, "shape", ())
        return bool(is_array) and not isinstance(value, str) and count_rows(value) == count_rows(X)

    return {name: take(value, rows) if by_row(value) else value for name, value in params.items()}
