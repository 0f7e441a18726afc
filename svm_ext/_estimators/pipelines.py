"""Reach the SVM at the end of a Pipeline, or inside a search."""

from copy import copy
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import check_is_fitted

from .._utils.types import Data
from .base import BaseSVM
from .kernel_base import BaseKernelSVM
from .linear import BaseLinearSVM


def final_svm(model: Any) -> BaseKernelSVM | BaseLinearSVM:
    svm = model.steps[-1][1] if isinstance(model, Pipeline) else model
    if not isinstance(svm, BaseKernelSVM | BaseLinearSVM):
        raise TypeError(f"Expected an estimator of svm_ext, or a Pipeline that ends in one, got {svm!r}.")
    return svm


def without_search(model: Any) -> Any:
    """Return the best estimator of a search, also at the end of a Pipeline. Any other model is returned as it is."""
    last = model.steps[-1][1] if isinstance(model, Pipeline) else model
    if not (hasattr(last, "refit") and hasattr(last, "estimator")):
        return model
    check_is_fitted(last, "cv_results_")
    if not last.refit:
        raise ValueError("A search with refit=False has no fitted model.")
    best = last.best_estimator_
    if last is model:
        return best
    if not isinstance(best, Pipeline):
        return ending_in(model, best)
    return make_pipeline(*(step for _, step in model.steps[:-1] + best.steps))


def transformed(model: Any, X: Data) -> Data:
    """Return X as the model's SVM sees it."""
    return model[:-1].transform(X) if isinstance(model, Pipeline) and len(model) > 1 else X


def ending_in(pipeline: Pipeline, step: BaseEstimator) -> Pipeline:
    """Return the same transformers, fitted or not, before another last step."""
    pipeline = copy(pipeline)
    pipeline.steps = [*pipeline.steps[:-1], (pipeline.steps[-1][0], step)]
    return pipeline


class Recorder(BaseEstimator):
    """Stands in for the SVM while a Pipeline is fitted, and keeps what the SVM would have been given."""

    def __init__(self, svm: BaseSVM) -> None:
        self.svm = svm

    def fit(self, X: Data, y: Any = None, sample_weight: Any = None) -> Recorder:
        self.given_ = X, y, sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        return self.svm.get_metadata_routing()
