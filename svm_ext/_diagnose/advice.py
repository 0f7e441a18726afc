"""Plain sentences on what seems wrong with a model, each with its evidence and what to change."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._estimators.kernel_base import BaseKernelSVM
from .._estimators.one_class import OneClassSVM, too_many_flagged
from .._kernels.spec import FOR_HISTOGRAMS, RADIAL, WITH_GAMMA, KernelSpec
from .._kernels.training import training_kernels
from .._training.dataset import Dataset
from .._training.weights import weigh
from .._utils.threads import thread_pool
from .._utils.types import Data, Floats
from .report import Diagnosis

SAMPLE_ROWS = 100
# A feature dominates if its standard deviation and its range are so many times those of the median feature.
# Either alone would blame rare features, or standardised ones with outliers.
DEVIATION_RATIO, RANGE_RATIO = 20, 10
MOSTLY_SUPPORT = 0.7  # A kernel that is nearly the identity makes at least this share of the rows support vectors.
# Kernel values count as constant if they vary by the first share, or by the second if C does not make up for it.
CONSTANT, NEARLY_CONSTANT = 1e-3, 0.02
NEARLY_ALL = 0.95
FLAT = 0.25  # A regression is flat if its predictions have less than this share of the target's spread.
SHRUNK = 2  # They are shrunk if the target's slope on them is at least this.


def advise(svm: Any, X: Data, data: Dataset, found: Diagnosis) -> list[str]:
    """X is as the SVM was given it, and `data` as it was checked."""
    spec = svm._fitted_model().kernel if isinstance(svm, BaseKernelSVM) else KernelSpec("linear")
    weight = data.sample_weight
    if data.classes is not None:
        of_class: Any = getattr(svm, "class_weight_", None)
        of_class = weigh(data, svm.class_weight, None).of_class if of_class is None else of_class
        weight = weight * of_class[data.label]
    predicted = None if isinstance(svm, OneClassSVM) else svm.predict(X)
    at_bound = list(_at_bound(svm, data, weight, found, predicted))
    advice = [*_unscaled(svm, spec, data.X, weight), *_gamma(spec, data, weight, found, bool(at_bound)), *at_bound]
    if data.classes is not None:
        advice += _never_predicted(svm, data, weight, predicted)
    if found.epsilon is not None and data.target is not None and found.nu is None:
        advice += _wide_tube(found.epsilon, data.target[weight > 0])
    if found.flagged_share is not None:
        advice += filter(None, [too_many_flagged(svm._fitted_model(), weight)])
    return advice


def _unscaled(svm: Any, spec: KernelSpec, X: Data, weight: Floats) -> Iterator[str]:
    """Sparse data and histograms are counts of one kind, whose sizes are meant to differ."""
    if not spec.is_built_in or spec.kind in FOR_HISTOGRAMS or sp.issparse(X):
        return
    rows = weight.nonzero()[0]
    X = X[rows[:: 1 + len(rows) * X.shape[1] // 2**21]].astype(float)
    deviation, extent = X.std(axis=0), np.ptp(X, axis=0)
    if np.count_nonzero(extent) < 2:
        return
    widest = deviation.argmax()
    typical, typical_extent = (np.quantile(size[extent > 0], 0.5, method="lower") for size in (deviation, extent))
    if deviation[widest] > DEVIATION_RATIO * typical and extent[widest] > RANGE_RATIO * typical_extent:
        name = repr(svm.feature_names_in_[widest]) if hasattr(svm, "feature_names_in_") else widest
        yield (
            f"The features are not scaled: feature {name} has a standard deviation of {deviation[widest]:.3g} and a "
            f"typical one {typical:.3g}, so the small ones hardly count. Put a StandardScaler before the SVM."
        )


def _gamma(spec: KernelSpec, data: Dataset, weight: Floats, found: Diagnosis, is_at_bound: bool) -> Iterator[str]:
    if spec.kind not in WITH_GAMMA:
        return
    rows = weight.nonzero()[0]
    every = np.arange(len(rows))
    sample = np.sort(np.random.default_rng(0).choice(every, min(SAMPLE_ROWS, len(rows)), replace=False))
    with thread_pool(1) as pool:
        kernel = training_kernels(spec, data.X, rows, sums_to_zero=False, with_float32=False, pool=pool).exact
        K = kernel.values(pool, sample, sample)
        others = np.median(kernel.times(pool, every, np.ones(len(rows)), sample) - K.diagonal())
    support_share = np.median(found.support_share)
    if spec.kind in RADIAL and others < min(1, len(rows) / 20) and support_share > MOSTLY_SUPPORT:
        yield (
            f"gamma={spec.gamma:.3g} is so large that the kernel is nearly the identity: a typical row's kernel values "
            f"with all others add up to {max(others, 0):.2g}, and {support_share:.0%} of the rows are support vectors. "
            "The model has memorised them, and knows little about new rows. Lower gamma."
        )
    variation = K.std() / (abs(K).mean() or np.nan)
    if variation < (NEARLY_CONSTANT if is_at_bound else CONSTANT):
        yield (
            f"gamma={spec.gamma:.3g} is so small that the kernel is nearly a constant: its values vary by "
            f"{variation:.1e} of their size. Raise gamma, or use the linear kernel."
        )


def _at_bound(svm: Any, data: Dataset, weight: Floats, found: Diagnosis, predicted: Any) -> Iterator[str]:
    """Noise puts many coefficients of a sound model at their bound, so there must be a further sign."""
    if found.pairs is not None:
        at_bound, total = np.sum([_lighter_class(data, weight, found, k) for k in range(len(found.pairs))], axis=0)
        if at_bound >= NEARLY_ALL * total > 0:
            yield (
                f"Nearly all coefficients are at their bound: those of {at_bound / total:.0%} of a whole class. "
                f"The model is too rigid, or the classes overlap heavily. {'Lower nu' if found.nu else 'Raise C'}."
            )
    elif predicted is not None and found.support_share[0] > 0 and data.target is not None:
        share = found.margin_error_share[0] / found.support_share[0]
        spread, wanted = predicted[weight > 0].std(), data.target[weight > 0].std()
        # A weak signal gives flat predictions too, but then no multiple of them would fit much better.
        is_shrunk = np.cov(predicted[weight > 0], data.target[weight > 0], ddof=0)[0, 1] >= SHRUNK * spread**2
        if share >= NEARLY_ALL and spread < FLAT * wanted and is_shrunk:
            yield (
                f"Nearly all coefficients are at their bound ({share:.0%}), and the predictions have a standard "
                f"deviation of {spread:.3g} where the target has {wanted:.3g}. Raise C, or scale the target."
            )


def _wide_tube(epsilon: float, target: Floats) -> Iterator[str]:
    if epsilon > target.std() > 0:
        yield (
            f"epsilon={epsilon:.3g} is more than the target's standard deviation of {target.std():.3g}, so the tube "
            "hides most of what there is to learn. Lower epsilon, or scale the target."
        )


def _lighter_class(data: Dataset, weight: Floats, found: Diagnosis, k: int) -> tuple[float, float]:
    """Return its weight at the bound, and in all. Two classes balance, so the heavier cannot be all at its bound."""
    assert found.pairs is not None and data.classes is not None
    rows, is_bound = found.rows[k], found.place[k] == "bound"
    is_first = data.label[rows] == data.classes.searchsorted(found.pairs[k][0])
    is_lighter = min(is_first, ~is_first, key=weight[rows].dot)
    return weight[rows] @ (is_lighter & is_bound), weight[rows] @ is_lighter


def _never_predicted(svm: Any, data: Dataset, weight: Floats, predicted: Any) -> Iterator[str]:
    assert data.classes is not None
    sizes = np.bincount(data.label[weight > 0], minlength=data.n_classes)
    missing = ((sizes > 0) & ~np.isin(data.classes, predicted[weight > 0])).nonzero()[0]
    if len(missing):
        names = ", ".join(map(repr, data.classes[missing[:5]].tolist())) + ", ..." * (len(missing) > 5)
        subject = f"Class {names} is" if len(missing) == 1 else f"{len(missing)} classes ({names}) are"
        remedy = "Lower nu" if hasattr(svm, "nu") else "Raise C"
        yield (
            f"{subject} never predicted, not even on the training data, where that is {sizes[missing].sum()} of "
            f"{sizes.sum()} rows. {remedy}" + (", or set class_weight='balanced'." if svm.class_weight is None else ".")
        )
