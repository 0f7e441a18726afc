"""The Laplacian, chi-squared, cosine, Tanimoto and intersection kernels, in every estimator and storage."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, MORE_KERNELS, data_for, gram, kernel_matrix, kkt_gaps, output
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV

from svm_ext import SVC, SVR, NuSVC, SVMGridSearchCV, diagnose, save_libsvm

kernels = pytest.mark.parametrize("kernel", MORE_KERNELS)
storages = pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])


def data(estimator, kernel, n, features=6, classes=2, zeros=0.3):
    """Some rows are all zeros. The values are negative only where the kernel allows it."""
    X, y = data_for(estimator, n, classes, features)
    X = X * (np.random.default_rng(0).random(X.shape) > zeros)
    X[[3, 11]] = 0
    return abs(X) if kernel in ("chi2", "intersection") else X, y


@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "cosine"])
def test_the_reference_is_sklearns_definition(kernel):
    X, _ = data(SVC, kernel, 30)
    assert_allclose(
        kernel_matrix(kernel, X, X, 0.3), pairwise_kernels(X, X, kernel, filter_params=True, gamma=0.3), atol=1e-14
    )


@kernels
@storages
@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(("n", "features", "zeros"), [(50, 6, 0.3), (420, 19, 0.3), (400, 300, 0.93)])
def test_fit_is_optimal_and_predicts_by_the_formula(kernel, storage, estimator, n, features, zeros, instruction_set):
    X, y = data(estimator, kernel, n, features, classes=2 + (n == 50), zeros=zeros)
    model = estimator(kernel=kernel, gamma=0.1, **{"nu": 0.9} if estimator is NuSVC else {}).fit(storage(X), y)
    K = gram(model, X, X)
    assert kkt_gaps(model, K, y).max() <= model.tol
    assert (diagnose(model, storage(X), y).kkt_gap <= model.kkt_gap_ + 1e-9).all()
    if len(model.intercept_) == 1:
        expected = K[:, model.support_] @ np.ravel(sp.csr_array(model.dual_coef_).toarray()) + model.intercept_
        for queries in X, sp.csr_array(X):
            assert_allclose(output(pickle.loads(pickle.dumps(model)), queries), expected, atol=1e-10)


@kernels
@storages
@pytest.mark.parametrize("scale", [1, 1e-25])
def test_labels_of_a_large_batch_follow_the_float64_values(kernel, storage, scale):
    X, y = data(SVC, kernel, 1500, 12)
    X[::2] *= scale
    model = SVC(kernel=kernel, gamma=0.5).fit(storage(X), y ^ (np.arange(1500) % 3 == 0))
    assert kkt_gaps(model, gram(model, X, X), y ^ (np.arange(1500) % 3 == 0)).max() <= model.tol
    assert_array_equal(model.predict(storage(X)), model.decision_function(storage(X)) >= 0)


@pytest.mark.parametrize("kernel", ["laplacian", "chi2", "cosine", "tanimoto"])
@pytest.mark.parametrize("unit", [2.0**-30, 2.0**40])
def test_the_default_gamma_ignores_the_unit_of_x(kernel, unit):
    X, y = data(SVC, kernel, 200)
    model, scaled = (SVC(kernel=kernel, tol=1e-9).fit(factor * X, y) for factor in (1, unit))
    assert_allclose(scaled.decision_function(unit * X), model.decision_function(X), atol=1e-6)


def test_the_default_gamma_is_sklearns_on_the_usual_data():
    X, y = data(SVC, "chi2", 100, zeros=0)
    X, standard = (X + 1) / (X + 1).sum(axis=1, keepdims=True), (X - X.mean(axis=0)) / X.std(axis=0)
    for kernel, rows in ("chi2", X), ("laplacian", standard):
        expected = SVC(kernel="precomputed", tol=1e-9).fit(K := pairwise_kernels(rows, metric=kernel), y)
        found = SVC(kernel=kernel, tol=1e-9).fit(rows, y)
        assert_allclose(found.decision_function(rows), expected.decision_function(K), atol=1e-6)


@storages
def test_cosine_ignores_the_length_of_each_row(storage):
    X, y = data(SVR, "cosine", 200)
    X[:, 0] += 50
    stretched = storage(X * np.logspace(-200, 200, 200)[:, None])
    model, expected = (SVR(kernel="cosine", C=100, tol=1e-9).fit(rows, y) for rows in (stretched, X))
    assert_allclose(model.predict(stretched), expected.predict(X), atol=1e-6)
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("kernel", ["laplacian", "chi2"])
@storages
def test_rows_far_from_the_origin_keep_their_digits(kernel, storage):
    X, y = data(SVR, kernel, 300, zeros=0)
    X[:, 1] += 1e12 * (np.arange(300) % 3)
    model = SVR(kernel=kernel, gamma=0.3).fit(storage(X), y)
    assert kkt_gaps(model, gram(model, X, X), y).max() <= model.tol
    expected = gram(model, X, X[model.support_]) @ sp.csr_array(model.dual_coef_).toarray()[0] + model.intercept_
    assert_allclose(model.predict(storage(X)), expected, atol=1e-9)


@pytest.mark.parametrize("kernel", ["chi2", "intersection"])
@storages
def test_negative_values_are_refused(kernel, storage):
    X, y = data(SVC, kernel, 40)
    model = SVC(kernel=kernel, probability=True).fit(X, y)
    X[5, 2] = -1e-9
    for call in (lambda X: model.fit(X, y)), model.predict, model.decision_function, model.predict_proba:
        with pytest.raises(ValueError, match=f"the {kernel} kernel takes none"):
            call(storage(X))


@kernels
def test_search_and_probabilities_match_the_precomputed_kernel(kernel):
    X, y = data(SVC, kernel, 150, classes=3)
    K, grid = kernel_matrix(kernel, X, X, 0.2), {"C": [0.1, 1, 10]}
    found = SVMGridSearchCV(SVC(kernel=kernel, gamma=0.2, tol=1e-8, probability=True), grid, scoring="neg_log_loss")
    expected = GridSearchCV(SVC(kernel="precomputed", tol=1e-8, probability=True), grid, scoring="neg_log_loss")
    scores = found.fit(X, y).cv_results_["mean_test_score"]
    assert_allclose(scores, expected.fit(K, y).cv_results_["mean_test_score"], atol=2e-3)


@kernels
def test_a_libsvm_file_is_refused(kernel, tmp_path):
    with pytest.raises(ValueError, match=f"cannot hold a {kernel} kernel"):
        save_libsvm(SVC(kernel=kernel).fit(*data(SVC, kernel, 20)), tmp_path / "model")
    assert not list(tmp_path.iterdir())
