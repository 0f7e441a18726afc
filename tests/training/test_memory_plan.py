"""Whether memory goes to the row cache or to large blocks, the answer is the optimum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, blobs, data_for, gram, kkt_gaps

from svm_ext import SVC, SVR, NuSVC, _base, _memory
from svm_ext._core.kernels.cached_kernel import CachedKernel


@pytest.fixture
def kernels(monkeypatch):
    """The float32 kernel of each fit."""

    def spend(budget, trainer, *arguments):
        _memory.spend(budget, trainer, *arguments)
        seen.append(trainer.kernel.coarse)

    seen = []
    monkeypatch.setattr(_base, "spend", spend)
    return seen


@pytest.mark.parametrize(("apart", "few_zeros"), [(0.5, True), (15, False)])
def test_the_pilot_foresees_the_share_of_support_vectors(kernels, apart, few_zeros):
    model = SVC(gamma=0.001).fit(*blobs(2000, features=400, apart=apart))
    assert kernels[0].few_zeros == few_zeros == (len(model.support_) > 1000)
    assert isinstance(kernels[0], CachedKernel) != few_zeros


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("n", [171, 530])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_one_large_block(kernels, kind, n):
    X, y = data_for(kind, n, classes=2, features=400)
    one, three = (kind(gamma=0.02, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert kernels[0].few_zeros
    assert kkt_gaps(one, gram(one, X, X), y).max() <= one.tol
    assert_array_equal(one.dual_coef_, three.dual_coef_)


def test_blocks_that_cannot_hold_every_variable(kernels):
    X, y = data_for(SVR, 2400, features=100)
    model = SVR(gamma=0.02, cache_size=1).fit(X, y)
    assert kernels[0].few_zeros
    assert_allclose(model.kkt_gap_, kkt_gaps(model, gram(model, X, X), y), atol=1e-9)
    assert model.kkt_gap_ <= model.tol


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_a_class_too_rare_for_the_pilot(kind):
    X, y = blobs(800, features=300)[0], np.arange(800) == 799
    model = kind(gamma=0.003, class_weight="balanced").fit(X, y)
    assert kkt_gaps(model, gram(model, X, X), y).max() <= model.tol


@pytest.mark.parametrize("C", [1, 100])
@pytest.mark.parametrize("flaw", ["none", "duplicates", "outliers"])
@pytest.mark.parametrize(("kernel", "features", "gamma"), [("rbf", 600, 1 / 600), ("rbf", 8, 2.0), ("poly", 60, 0.02)])
def test_the_gap_is_exact_though_few_gradients_are_recomputed(kernel, features, gamma, flaw, C):
    X, y = blobs(1000, features=features)
    if flaw == "duplicates":
        X[:400] = X[np.arange(400) % 3] + 1e-4 * X[:400]
    if flaw == "outliers":
        X[::50] *= 10
    model = SVC(kernel=kernel, gamma=gamma, C=C).fit(X, y)
    assert_allclose(model.kkt_gap_, kkt_gaps(model, gram(model, X, X), y), atol=1e-8)
    assert model.kkt_gap_ <= model.tol
