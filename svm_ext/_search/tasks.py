"""Decide which candidates may share work, and cut a search into independent tasks."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from numbers import Number
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._estimators.classifiers import SVC, NuSVC
from .._estimators.linear import LinearSVC, LinearSVR
from .._estimators.one_class import OneClassSVM
from .._estimators.regressors import SVR, NuSVR, QuantileSVR
from .._linear.problems import LinearSettings
from .._training.settings import Settings
from .._utils.arrays import BATCH_CELLS
from .._utils.types import Integers

# A subclass may fit differently, so only these very classes are known to be safe.
SHARING_CLASSES = SVC, NuSVC, SVR, NuSVR, QuantileSVR, OneClassSVM, LinearSVC, LinearSVR


class Split(NamedTuple):
    number: int
    train: Integers
    test: Integers


class Candidate(NamedTuple):
    number: int
    estimator: Any
    settings: Settings | LinearSettings | None  # These are its SVM's, if it may share work.


class Group(NamedTuple):
    """Candidates with the same preprocessing. Those of one path differ only in their formulation, as in C or nu."""

    paths: list[list[Candidate]]
    is_shared: bool


class Task(NamedTuple):
    group: Group
    splits: list[Split]


def configured(estimator: Any, parameters: dict) -> Any:
    return clone(estimator).set_params(**clone(parameters, safe=False))


def group_candidates(estimator: Any, grid: list[dict], fit_params: dict[str, Any]) -> list[Group]:
    """A candidate that may not share work is a group of its own."""
    step = estimator.steps[-1][0] if isinstance(estimator, Pipeline) else None
    groups: dict[tuple, dict[tuple, list[Candidate]]] = defaultdict(lambda: defaultdict(list))
    alone = []
    for number, parameters in enumerate(grid):
        own = configured(estimator, parameters)
        candidate = Candidate(number, own, _shareable_settings(own, fit_params))
        if candidate.settings is None:
            alone.append(Group([[candidate]], is_shared=False))
            continue
        on_path = {name if step is None else f"{step}__{name}" for name in vars(candidate.settings.formulation)}
        values = [(name, _identity(value)) for name, value in sorted(parameters.items()) if name not in on_path]
        before_svm = tuple(item for item in values if item[0].partition("__")[0] != step)
        groups[before_svm][tuple(values)].append(candidate)
    paths = ([sorted(path, key=_regularisation, reverse=True) for path in group.values()] for group in groups.values())
    return [Group(own, is_shared=True) for own in paths] + alone


def make_tasks(groups: list[Group], splits: Iterator[Split], n_rows: int, n_workers: int) -> Iterator[Task]:
    """Keep the splits of a group together, unless the workers need them apart. Only a few are held at a time."""
    while chunk := list(islice(splits, 1 + BATCH_CELLS // 4 // n_rows)):
        for group in groups:
            is_apart = len(groups) < n_workers or isinstance(group.paths[0][0].estimator, Pipeline)
            for part in ([split] for split in chunk) if is_apart else [chunk]:
                yield Task(group, part)


def _shareable_settings(estimator: Any, fit_params: dict[str, Any]) -> Settings | LinearSettings | None:
    is_pipeline = type(estimator) is Pipeline and not getattr(estimator, "_skl_callbacks", None)
    svm = estimator.steps[-1][1] if is_pipeline else estimator
    if type(svm) not in SHARING_CLASSES or not (is_pipeline or fit_params.keys() <= {"sample_weight"}):
        return None
    try:
        settings = svm._settings()
    except ValueError:  # An ordinary fit will report this.
        return None
    return settings if settings.may_share_work else None


def _identity(value: Any) -> Any:
    return (type(value), value) if isinstance(value, str | Number) else id(value)


def _regularisation(candidate: Candidate) -> tuple[float, ...]:
    """A path starts at its most regularised candidate, which is the cheapest to solve."""
    assert candidate.settings is not None
    values = vars(candidate.settings.formulation)
    return values.get("quantile", 0), values.get("epsilon", 0), values.get("nu", 0), -values.get("C", 0)
