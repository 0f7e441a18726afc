"""SVMGridSearchCV."""

import operator
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from time import perf_counter
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn import get_config
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.parallel import Parallel, delayed

from .._estimators.base import BaseSVM
from .._estimators.docstrings import public
from .._estimators.parameters import check_parameters
from .._utils.arrays import count_rows
from .._utils.progress import progress_bar
from .._utils.types import Data, Floats
from .automatic import Climb
from .evaluation import Evaluator, Result
from .ranges import axes_for
from .results import report_failures, tabulate
from .tasks import Group, Split, configured, group_candidates, make_tasks


@public
class SVMGridSearchCV(GridSearchCV):
    """`sklearn.model_selection.GridSearchCV` for this package's estimators, with the same results sooner.

    It needs no grid: by default it finds the parameters by itself.

    Candidates that differ only in C, nu or epsilon share their kernel values and start from each
    other's solutions. Folds share kernel values too, if they have the same data and gamma. A
    Pipeline's preprocessing is fitted once for each fold, on that fold's training rows.

    Work is shared only where that cannot change a score: for this package's own classes, alone or at
    the end of a plain Pipeline, with a kernel that is positive semidefinite and without `max_iter`.
    Every other candidate gets ordinary fits, and so does a search that has callbacks.

    Parameters
    ----------
    estimator : estimator
        Any estimator that `GridSearchCV` takes.
    param_grid : "auto", dict or list of dicts, default="auto"
        The values to try for each parameter. "auto" finds C or nu, gamma, and a regression's epsilon or
        nu by itself, for a classifier or regressor of svm_ext, alone or at the end of a Pipeline.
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
        How many tasks joblib queues at once.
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

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = "auto",
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )

    def fit(self, X: Data, y: Any = None, **params: Any) -> Self:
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
        check_parameters(
            type(self).__name__, {name: getattr(self, name) for name in ("error_score", "refit", "n_jobs")}
        )
        is_automatic = isinstance(self.param_grid, str) and self.param_grid == "auto"
        candidates = [] if is_automatic else list(ParameterGrid(self.param_grid))
        fit_params, split_params, score_params = self._route(params)
        groups = group_candidates(self.estimator, candidates, fit_params)
        # Callbacks are told of each fit as it begins and ends, which shared fits do together.
        has_callbacks = bool(getattr(self, "_skl_callbacks", None))
        if is_automatic and has_callbacks:
            raise ValueError("A search with callbacks needs a param_grid, because they must know its fits in advance.")
        if not is_automatic and (has_callbacks or not any(group.is_shared for group in groups)):
            with self._bar(None, []):
                return super().fit(X, y, **params)

        X, y = indexable(X, y)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        scorer, by_name = self._scorers(weighted=bool(score_params))
        sides = ("test", "train") if self.return_train_score else ("test",)
        evaluator = Evaluator(fit_params, scorer, score_params, sides, raises=self.error_score == "raise")
        rows = np.arange(count_rows(X))  # Indexing this turns masks and negative indices into row numbers.
        splits = (Split(k, rows[a], rows[b]) for k, (a, b) in enumerate(splitter.split(X, y, **split_params)))

        results: list[Result] = []
        n_fits = len(candidates) * splitter.get_n_splits(X, y, **split_params) if self.verbose else 0
        with self._bar(n_fits, results):
            if is_automatic:
                self._search_automatically(evaluator, list(splits), X, y, candidates, results)
            else:
                results += self._run(evaluator, groups, splits, X, y)
            if not results:
                raise ValueError("There is nothing to search: cv gave no splits.")
            results.sort(key=operator.attrgetter("candidate", "split"))
            report_failures(results, self.error_score)
            scored = next((result.scores["test"] for result in results if "test" in result.scores), by_name)
            metrics = list(by_name if isinstance(by_name, dict) else scored) if isinstance(scored, dict) else None
            table = tabulate(candidates, results, sides, metrics, self.error_score)

            fitted: dict[str, Any] = {"cv_results_": table, "n_splits_": len(results) // len(candidates)}
            fitted |= {"scorer_": by_name, "multimetric_": bool(metrics)}
            if self.refit or metrics is None:
                fitted |= self._choose(table, self._deciding_metric(metrics) if metrics else "score")
            if self.refit:
                start, best = perf_counter(), configured(self.estimator, fitted["best_params_"])
                fitted |= {"best_estimator_": best.fit(X, y, **fit_params), "refit_time_": perf_counter() - start}
                if hasattr(best, "feature_names_in_"):
                    fitted["feature_names_in_"] = best.feature_names_in_
        self.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")} | fitted
        return self

    def _search_automatically(
        self, evaluator: Evaluator, splits: list[Split], X: Data, y: Any, candidates: list[dict], results: list[Result]
    ) -> None:
        """Add to the candidates and their results, round by round. The first fold's training rows set the ranges."""
        is_pipeline = isinstance(self.estimator, Pipeline)
        svm = self.estimator.steps[-1][1] if is_pipeline else self.estimator
        if not (isinstance(svm, BaseSVM) and (is_classifier(svm) or is_regressor(svm))):
            raise ValueError(
                f"{svm!r} needs a param_grid. Only svm_ext's classifiers and regressors do without one, alone or as a "
                "Pipeline's last step. Their target needs no scaling, and a wrapper can go around the search."
            )
        prefix = f"{self.estimator.steps[-1][0]}__" if is_pipeline else ""

        def evaluate(parameters: list[dict[str, float]]) -> Floats:
            new = [{prefix + name: value for name, value in one.items()} for one in parameters]
            groups = group_candidates(self.estimator, new, evaluator.fit_params)
            scores = np.empty((len(new), len(splits)))
            for result in self._run(evaluator, groups, iter(splits), X, y):
                score = result.scores.get("test", np.nan)
                if isinstance(score, dict):  # Without a metric in `refit`, the first one guides the search.
                    score = score.get(self.refit if isinstance(self.refit, str) else next(iter(score), ""), np.nan)
                scores[result.candidate, result.split] = score
                results.append(result._replace(candidate=len(candidates) + result.candidate))
            candidates.extend(new)
            return scores

        if splits:
            Climb(axes_for(svm, *evaluator.given_to_svm(self.estimator, splits[0], X, y)), evaluate).run()

    def _bar(self, n_fits: int | None, results: list[Result]) -> AbstractContextManager[None]:
        """Count the results. If their total is not known, the bar itself stays empty until the end."""
        if not self.verbose:
            return nullcontext()
        if n_fits:
            return progress_bar(type(self).__name__, n_fits, "fits", lambda: (len(results), ""))
        return progress_bar(type(self).__name__, 1, "", lambda: (0, f"{len(results)} fits" if results else ""))

    def _run(
        self, evaluator: Evaluator, groups: list[Group], splits: Iterator[Split], X: Data, y: Any
    ) -> Iterator[Result]:
        tasks = make_tasks(groups, splits, count_rows(X), effective_n_jobs(self.n_jobs))
        if effective_n_jobs(self.n_jobs) == 1:  # Outside joblib, a fit knows that all cores are its own.
            return chain.from_iterable(evaluator.results(task, X, y) for task in tasks)
        parallel = Parallel(self.n_jobs, return_as=_soonest_return(), pre_dispatch=self.pre_dispatch)
        return chain.from_iterable(parallel(delayed(evaluator)(task, X, y) for task in tasks))

    def _scorers(self, weighted: bool) -> tuple[Any, Any]:
        """Return what to call, and what `scorer_` shows."""
        scorer = check_scoring(self.estimator, self.scoring, raise_exc=self.error_score == "raise")
        if not isinstance(self.scoring, list | tuple | set | dict):
            return scorer, scorer
        self._deciding_metric(list(self.scoring))
        named = self.scoring if isinstance(self.scoring, dict) else {name: name for name in self.scoring}
        by_name = {name: check_scoring(self.estimator, scoring) for name, scoring in named.items()}
        # Together the metrics share predictions. But without routing, only a call shows which take weights.
        return by_name if weighted and not get_config()["enable_metadata_routing"] else scorer, by_name

    def _route(self, params: dict[str, Any]) -> tuple[dict, dict, dict]:
        """Return the arguments for the estimator, the splitter and the scorer."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            return dict(routed.estimator.fit), dict(routed.splitter.split), dict(routed.scorer.score)
        params = params.copy()
        groups, weight = params.pop("groups", None), params.get("sample_weight")
        return params, {"groups": groups}, {} if weight is None else {"sample_weight": weight}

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
    """Ask for results as they come, for the progress bar, from the backends that can give them so."""
    return "generator" if get_active_backend()[0].supports_return_generator else "list"
