"""SVMGridSearchCV."""

import operator
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from numbers import Real
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from scipy.stats import rankdata
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.parallel import Parallel, delayed

from ._arrays import count_rows
from ._docstrings import public
from ._parameters import check_parameters
from ._pieces import Evaluator, Result, Split, configured, cut
from ._progress import progress_bar
from ._types import Data, Floats

if TYPE_CHECKING:
    from typing_extensions import Self

REASONS_SHOWN = 3


@public
class SVMGridSearchCV(GridSearchCV):
    """`sklearn.model_selection.GridSearchCV` for this package's estimators, with the same results sooner.

    Candidates that differ only in C, nu or epsilon share their kernel values and start from each
    other's solutions. Folds share kernel values too, if they have the same data and gamma. A
    Pipeline's preprocessing is fitted once for each fold, on that fold's training rows.

    Parameters
    ----------
    estimator : estimator of svm_ext, or a Pipeline that ends in one
    param_grid : dict or list of dicts
        The values to try for each parameter.
    scoring : str, callable, list or dict, default=None
        One metric or several. None is the estimator's `score`.
    n_jobs : int, default=None
        The number of joblib workers. None is one, whose fits use all cores, unless a surrounding
        `joblib.parallel_config` says otherwise.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all the data. With several metrics, the one that decides.
    cv : int, splitter or iterable, default=None
        The folds; five by default, stratified for a classifier.
    verbose : int, default=0
        Whether to show a progress bar.
    pre_dispatch : int or str, default="2*n_jobs"
        How many pieces of work joblib queues at once.
    error_score : "raise" or float, default=np.nan
        The score of a fit that fails, such as one with an infeasible nu.
    return_train_score : bool, default=False
        Whether to score the training folds too.

    Attributes
    ----------
    cv_results_ : dict of arrays
        Parameters, scores, ranks and times by candidate. Shared work is divided evenly.
    best_estimator_, best_params_, best_score_, best_index_, refit_time_, scorer_, n_splits_, multimetric_
        As in `GridSearchCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from svm_ext import SVC
    >>> SVMGridSearchCV(SVC(), {{"C": [0.01, 10]}}).fit(*load_iris(return_X_y=True)).best_params_
    {{'C': 10}}
    """

    def fit(self, X: Data, y: Any = None, **params: Any) -> "Self":
        """Score every candidate on every fold, and refit the best.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), default=None
        **params
            `groups` for the splitter, and arguments of the estimator's `fit`. `sample_weight` also
            weights the scores. With metadata routing enabled, whatever was requested.

        Returns
        -------
        self
        """
        checked = {name: getattr(self, name) for name in ("error_score", "refit", "n_jobs")}
        check_parameters(type(self).__name__, checked)
        X, y = indexable(X, y)
        candidates, (fit_params, split_params, score_params) = list(ParameterGrid(self.param_grid)), self._route(params)
        splits = self._splits(X, y, split_params)
        if not splits or not candidates:
            raise ValueError("There is nothing to search: cv gave no splits, or param_grid no candidates.")

        scorer, by_name = self._scorers(weighted=bool(score_params))
        sides, raises = ("test", "train") if self.return_train_score else ("test",), self.error_score == "raise"
        evaluator = Evaluator(self.estimator, candidates, fit_params, scorer, score_params, sides, raises)
        results = sorted(self._run(evaluator, splits, X, y), key=lambda result: (result.candidate, result.split))
        _report_failures(results, self.error_score)
        scored = next(result.scores["test"] for result in results if not result.failure)
        metrics = list(scored) if isinstance(scored, dict) else None
        table = _tabulate(candidates, results, sides, metrics, self.error_score)

        fitted = {"cv_results_": table, "n_splits_": len(splits), "scorer_": by_name, "multimetric_": bool(metrics)}
        if self.refit or metrics is None:
            fitted |= self._choose(table, self._deciding_metric(metrics) if metrics else "score")
        if self.refit:
            start, best = perf_counter(), configured(self.estimator, candidates[fitted["best_index_"]])
            fitted |= {"best_estimator_": best.fit(X, y, **fit_params), "refit_time_": perf_counter() - start}
            if hasattr(best, "feature_names_in_"):
                fitted["feature_names_in_"] = best.feature_names_in_
        self.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")} | fitted
        return self

    def _splits(self, X: Data, y: Any, params: dict[str, Any]) -> list[Split]:
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        rows = np.arange(count_rows(X))  # turns masks and negative indices into row numbers
        return [Split(k, rows[train], rows[test]) for k, (train, test) in enumerate(splitter.split(X, y, **params))]

    def _scorers(self, weighted: bool) -> tuple[Any, Any]:
        """What to call, and what `scorer_` shows."""
        scorer = check_scoring(self.estimator, self.scoring, raise_exc=self.error_score == "raise")
        if not isinstance(self.scoring, list | tuple | set | dict):
            return scorer, scorer
        self._deciding_metric(list(self.scoring))
        named = self.scoring if isinstance(self.scoring, dict) else {name: name for name in self.scoring}
        by_name = {name: check_scoring(self.estimator, scoring) for name, scoring in named.items()}
        # Together the metrics share predictions. But without routing, only a call shows which take weights.
        return by_name if weighted and not get_config()["enable_metadata_routing"] else scorer, by_name

    def _route(self, params: dict[str, Any]) -> tuple[dict, dict, dict]:
        """The arguments for the estimator, the splitter and the scorer."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            return dict(routed.estimator.fit), dict(routed.splitter.split), dict(routed.scorer.score)
        groups, weight = params.pop("groups", None), params.get("sample_weight")
        if not isinstance(self.estimator, Pipeline) and (unknown := set(params) - {"sample_weight"}):
            raise TypeError(f"{type(self.estimator).__name__}.fit takes no argument {min(unknown)!r}.")
        return params, {"groups": groups}, {} if weight is None else {"sample_weight": weight}

    def _run(self, evaluator: Evaluator, splits: list[Split], X: Data, y: Any) -> Iterator[Result]:
        n_workers = effective_n_jobs(self.n_jobs)
        pieces = cut(self.estimator, evaluator.candidates, splits, n_workers)
        if n_workers == 1:  # outside joblib, where a fit knows that all cores are its own
            batches = (evaluator.results(piece, X, y) for piece in pieces)
        else:
            parallel = Parallel(self.n_jobs, return_as=_soonest_return(), pre_dispatch=self.pre_dispatch)
            batches = parallel(delayed(evaluator)(piece, X, y) for piece in pieces)
        results, total = chain.from_iterable(batches), len(evaluator.candidates) * len(splits)
        return progress_bar(type(self).__name__, total, " fits", iterable=results) if self.verbose else results

    def _deciding_metric(self, metrics: list[str]) -> str:
        if not (self.refit is False or callable(self.refit) or self.refit in metrics):
            raise ValueError(f"With several metrics, refit must be one of {metrics}, a callable or False.")
        return str(self.refit)

    def _choose(self, table: dict[str, Any], metric: str) -> dict[str, Any]:
        if not callable(self.refit):
            index = table[f"rank_test_{metric}"].argmin()
            score = {"best_score_": table[f"mean_test_{metric}"][index]}
        elif (index := operator.index(self.refit(table))) in range(len(table["params"])):
            score = {}
        else:
            raise IndexError(f"refit returned {index}, which is not the index of a candidate.")
        return {"best_index_": index, "best_params_": table["params"][index], **score}


def _soonest_return() -> str:
    """Results as they come, for the progress bar, from the backends that can give them so."""
    return "generator" if get_active_backend()[0].supports_return_generator else "list"


def _report_failures(results: list[Result], error_score: float) -> None:
    """One warning for all. Of several metrics, one that fails leaves its traceback in place of its score."""
    reasons = Counter(result.failure for result in results if result.failure)
    n_failed = reasons.total()
    for scores in (result.scores.get("test") for result in results):
        if isinstance(scores, dict) and (errors := [value for value in scores.values() if isinstance(value, str)]):
            reasons[errors[0].strip().splitlines()[-1]] += 1
    details = "".join(f"\n{count} x {reason}" for reason, count in reasons.most_common(REASONS_SHOWN))
    if n_failed == len(results):
        raise ValueError(f"All {n_failed} fits failed:{details}")
    if reasons:
        summary = f"{reasons.total()} of {len(results)} fits failed, and score {error_score}:"
        warnings.warn(summary + details, FitFailedWarning, stacklevel=3)


def _tabulate(
    candidates: list[dict], results: list[Result], sides: tuple[str, ...], metrics: list[str] | None, error_score: float
) -> dict[str, Any]:
    table: dict[str, Any] = {}

    def summarise(name: str, values: list[float], by_split: bool) -> Floats:
        cells = np.array(values, float).reshape(len(candidates), -1)
        if by_split:
            table.update({f"split{k}_{name}": column for k, column in enumerate(cells.T)})
        with np.errstate(invalid="ignore"):
            table[f"mean_{name}"], table[f"std_{name}"] = cells.mean(axis=1), cells.std(axis=1)
        return table[f"mean_{name}"]

    def score(result: Result, side: str, metric: str) -> float:
        value = result.scores.get(side, error_score)
        value = value[metric] if isinstance(value, dict) else value
        return error_score if isinstance(value, str) else float(value)

    summarise("fit_time", [result.fit_time for result in results], by_split=False)
    summarise("score_time", [result.score_time for result in results], by_split=False)
    for name in dict.fromkeys(chain.from_iterable(candidates)):
        table[f"param_{name}"] = _masked_column(candidates, name)
    table["params"] = candidates
    for metric in metrics or ["score"]:
        for side in sides:
            means = summarise(f"{side}_{metric}", [score(result, side, metric) for result in results], by_split=True)
            if side == "test":
                table[f"rank_test_{metric}"] = rankdata(np.where(np.isnan(means), np.inf, -means), "min").astype(
                    np.int32
                )
    return table


def _masked_column(candidates: list[dict], name: str) -> np.ma.MaskedArray:
    values = {k: candidate[name] for k, candidate in enumerate(candidates) if name in candidate}
    numeric = all(isinstance(value, Real) for value in values.values())
    column = np.ma.masked_all(len(candidates), np.array(list(values.values())).dtype if numeric else object)
    for k, value in values.items():
        column[k] = value
    return column
