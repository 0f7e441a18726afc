"""What must hold for every estimator, kernel and storage: in plain float64 SMO, and where float32 comes first."""

from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, KERNELS, blobs, data_for, dense, kernel_matrix, kkt_gaps, output, wave

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM

pytestmark = pytest.mark.usefixtures("tiled_callables")

STORAGES = ["dense", "sparse", "precomputed", "callable"]
SIZES = [40, 230]
TOL = 1e-7


class Case:
    """One problem, and the way to hand any of its rows to the estimator."""

    def __init__(self, estimator, kernel, storage, n):
        self.estimator, self.kernel, self.storage, self.rows = estimator, kernel, storage, np.arange(n)
        rng = np.random.default_rng(1)
        X, self.y = data_for(estimator, n)
        # Enough rare features for the larger size to be stored as sparse. They also keep the sigmoid
        # kernel's problem convex at this gamma, and so its optimum unique.
        rare = np.eye(n) * rng.uniform(1, 2, n)
        self.X = np.c_[(X + 1) * (abs(X) > 0.3), rare]
        if storage == "dense":  # a reflection changes no kernel value, and leaves no zeros to exploit
            self.X -= 2 * self.X.mean(axis=1, keepdims=True)
        self.formula = {"gamma": 0.01 if kernel == "sigmoid" else 0.2, "coef0": 0.1, "degree": 2}
        self.K = kernel_matrix(kernel, self.X, self.X, **self.formula)
        self.weight = rng.integers(1, 4, n)

    def stored(self, rows, training_rows):
        if self.storage == "precomputed":
            return self.K[np.ix_(rows, training_rows)]
        if self.storage == "callable":
            return rows
        return sp.csr_array(self.X[rows]) if self.storage == "sparse" else self.X[rows]

    def fit(self, rows=None, weight=None, tol=TOL):
        rows = self.rows if rows is None else rows
        kernel = {"precomputed": "precomputed", "callable": lambda a, b: self.K[np.ix_(a, b)]}
        model = self.estimator(kernel=kernel.get(self.storage, self.kernel), tol=tol, **self.formula)
        if self.estimator is NuSVR:  # at a higher C its tube has no width, and nu nothing to bound
            model.C = 0.05
        return model.fit(self.stored(rows, rows), self.y[rows], weight)

    def outputs(self, rows=None, weight=None):
        return output(self.fit(rows, weight), self.stored(self.rows, self.rows if rows is None else rows))


def cases(estimators=ESTIMATORS, storages=STORAGES):
    values = list(product(estimators, KERNELS, storages, SIZES))
    names = ["-".join([estimator.__name__, *map(str, rest)]) for estimator, *rest in values]
    return pytest.mark.parametrize("case", values, ids=names, indirect=True)


@pytest.fixture
def case(request):
    return Case(*request.param)


def assert_same_function(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-4)


@cases()
def test_the_fit_is_optimal_and_predicts_by_the_formula(case):
    model = case.fit(weight=case.weight, tol=1e-3)
    gaps = kkt_gaps(model, case.K, case.y, case.weight)
    assert model.fit_status_ == 0
    assert gaps <= model.tol
    assert_allclose(model.kkt_gap_, gaps, rtol=0, atol=1e-3 * model.tol)

    X = case.stored(case.rows, case.rows)
    batch = output(model, X)
    formula = case.K[:, model.support_] @ dense(model.dual_coef_)[0] + model.intercept_
    assert_allclose(batch, formula, rtol=0, atol=1e-10)
    for rows in (slice(0, 1), slice(39, 40), slice(3, 36, 2)):
        assert_array_equal(output(model, X[rows]), batch[rows])


@cases([NuSVC, NuSVR, OneClassSVM])
def test_nu_lies_between_the_shares_of_margin_errors_and_support_vectors(case):
    model = case.fit(weight=case.weight)
    f = output(model, case.stored(case.rows, case.rows))
    if case.estimator is NuSVR:  # the tube is as wide as the nearest support vector is far
        excess = abs(case.y - f) - abs(case.y - f)[model.support_].min()
    else:
        excess = 1 - (2 * case.y - 1) * f if case.estimator is NuSVC else -f
    share = case.weight / case.weight.sum()
    assert share[excess > 1e-5].sum() - 1e-12 <= model.nu <= share[model.support_].sum() + 1e-12


@cases()
def test_a_weight_is_a_repetition_and_zero_leaves_out(case):
    weight = case.weight * (case.rows % 5 > 0)
    model = case.fit(weight=weight)
    repeated = np.random.default_rng(0).permutation(case.rows.repeat(weight))
    assert_same_function(output(model, case.stored(case.rows, case.rows)), case.outputs(repeated))
    assert weight[model.support_].all()
    if case.storage in ("dense", "sparse"):
        assert_array_equal(dense(model.support_vectors_), case.X[model.support_])


@cases(storages=["sparse"])
def test_storage_does_not_matter(case):
    expected = case.outputs()
    for storage in ("dense", "precomputed", "callable"):
        assert_same_function(Case(case.estimator, case.kernel, storage, len(case.rows)).outputs(), expected)
    for fitted_on, asked_with in [(np.asarray, sp.csr_array), (sp.csr_array, np.asarray)]:
        model = case.estimator(kernel=case.kernel, **case.formula).fit(fitted_on(case.X), case.y)
        assert_allclose(output(model, asked_with(case.X)), output(model, fitted_on(case.X)), rtol=0, atol=1e-11)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_gamma_scale_counts_weights_and_zeros(estimator, storage):
    X, y = data_for(estimator, 60)
    weight = np.arange(60) % 5
    X = X * (X > 0.3) * np.array([1e6, 5, 1, 1, 1])[weight, None]
    explicit = estimator(gamma=1 / (4 * X.repeat(weight, axis=0).var()), tol=TOL).fit(X, y, weight)
    assert_same_function(output(estimator(tol=TOL).fit(storage(X), y, weight), X), output(explicit, X))


@pytest.mark.parametrize("estimator", [SVC, NuSVC])
@pytest.mark.parametrize("balanced", [False, True])
def test_a_class_weight_is_a_sample_weight(estimator, balanced):
    X, y = blobs(90, classes=3)
    weight = np.random.default_rng(0).integers(1, 4, 90) + y
    factor = weight.sum() / (3 * np.bincount(y, weight)) if balanced else np.array([2, 1, 0.7])
    model = estimator(gamma=0.3, tol=TOL, class_weight="balanced" if balanced else {0: 2, 2: 0.7}).fit(X, y, weight)
    assert_allclose(model.class_weight_, factor)
    assert_same_function(output(model, X), output(estimator(gamma=0.3, tol=TOL).fit(X, y, weight * factor[y]), X))


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("unit", [1e-8, 1e-3, 1e7])
class TestUnits:
    """At the default tol, which has to tighten where the problem's own unit is small."""

    @pytest.mark.parametrize("estimator", ESTIMATORS)
    def test_of_the_features_under_gamma_scale(self, estimator, unit, n):
        X, y = data_for(estimator, n)
        assert_allclose(output(estimator().fit(X * unit, y), X * unit), output(estimator().fit(X, y), X), atol=0.01)

    @pytest.mark.parametrize("estimator", [SVR, NuSVR])
    def test_of_the_target(self, estimator, unit, n):
        X, y = wave(n)
        model = SVR(C=unit, epsilon=0.1 * unit) if estimator is SVR else NuSVR(C=unit)
        assert_allclose(model.fit(X, y * unit).predict(X) / unit, estimator().fit(X, y).predict(X), atol=0.01)

    @pytest.mark.parametrize("estimator", [NuSVC, OneClassSVM])
    def test_of_the_weights_under_nu(self, estimator, unit, n):
        X, y = blobs(n)
        scaled = output(estimator().fit(X, y, np.full(n, unit / n)), X) / (1 if estimator is NuSVC else unit / n)
        assert_allclose(scaled, output(estimator().fit(X, y), X), atol=0.01 if estimator is NuSVC else 1e-3 * n)
