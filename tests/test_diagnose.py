"""`diagnose` against each primal and dual problem, written out in NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, blobs, data_for, gram, kernel_matrix, kkt_gaps, pair_coefficients, wave
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM, diagnose, load_libsvm, save_libsvm
from svm_ext._training.formulations import EpsilonRegression

TIGHT = {"gamma": 0.5, "tol": 1e-8}
WEIGHT = np.random.default_rng(0).integers(0, 4, 120) * 1.0
NUMBERS = ["primal_objective", "dual_objective", "margin_width", "margin_error_share", "support_share"]
problems = pytest.mark.parametrize(("kind", "classes"), [*((kind, 2) for kind in ESTIMATORS), (SVC, 4), (NuSVC, 3)])


def naive_entries(model, K, y, weight, epsilon):
    """For each problem: rows, primal, dual, ||w||^2, slack, coefficients and their bounds."""
    if isinstance(model, SVC | NuSVC):
        intercepts = model.intercept_ * (-1 if len(model.classes_) == 2 else 1)
        for (rows, sign, beta), b in zip(pair_coefficients(model, y), intercepts, strict=True):
            f, alpha = K[np.ix_(rows, rows)] @ beta, abs(beta)
            C = model.C if isinstance(model, SVC) else alpha.sum() / (model.nu * weight[rows].sum())
            norm, slack, bound = beta @ f, np.maximum(0, 1 - sign * (f + b)), C * weight[rows]
            yield rows, norm / 2 + bound @ slack, alpha.sum() - norm / 2, norm, slack, alpha, bound
        return
    rows, beta, (b,) = np.arange(len(K)), np.zeros(len(K)), model.intercept_
    beta[model.support_] = model.dual_coef_[0]
    norm, f = beta @ K @ beta, K @ beta + b
    if isinstance(model, OneClassSVM):
        slack = np.maximum(0, -f)
        yield rows, norm / 2 + weight @ slack + b * model.nu * weight.sum(), -norm / 2, norm, slack, beta, weight
        return
    slack, bound = np.maximum(0, abs(y - f) - epsilon), model.C * weight
    primal, dual = norm / 2 + bound @ slack, y @ beta - norm / 2
    if isinstance(model, NuSVR):
        primal += model.nu * bound.sum() * epsilon
    else:
        dual -= model.epsilon * abs(beta).sum()
    yield rows, primal, dual, norm, slack, abs(beta), bound


@problems
@pytest.mark.parametrize("weight", [np.ones(120), WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_report_follows_the_definitions(kind, classes, kernel, weight):
    X, y = data_for(kind, classes=classes)
    X = X + (kind is OneClassSVM)  # apart from the origin
    model = kind(kernel=kernel, **TIGHT).set_params(**{"nu": 0.7} if kind is NuSVC else {}).fit(X, y, weight)
    report, entries = diagnose(model, X, y, weight), 0
    for p, entry in enumerate(naive_entries(model, gram(model, X, X), y, weight, report.epsilon)):
        rows, primal, dual, norm, slack, alpha, bound = entry
        place = np.select([alpha == 0, alpha >= bound * (1 - 1e-9)], ["outside", "bound"], "on")
        shares = [np.average(chosen, weights=weight[rows]) for chosen in (place == "bound", alpha > 0)]
        assert_array_equal(report.rows[p], rows)
        assert_array_equal(report.place[p], place)
        assert_allclose(report.slack[p], slack, atol=1e-9)
        assert_allclose([getattr(report, name)[p] for name in NUMBERS], [primal, dual, 2 / norm**0.5, *shares])
        entries += 1
    assert entries == len(report.rows) == len(model.intercept_)
    assert_allclose(report.primal_objective, report.dual_objective, rtol=1e-6)  # strong duality
    assert report.kkt_gap.max() <= model.tol
    assert report.nu == getattr(model, "nu", None)
    if report.nu:
        assert report.margin_error_share.max() - 1e-9 <= report.nu <= report.support_share.min() + 1e-9


@problems
def test_unfinished_fit_shows_its_gaps(kind, classes):
    X, y = data_for(kind, classes=classes)
    with pytest.warns(ConvergenceWarning):
        model = kind(max_iter=30, **TIGHT).fit(X, y)
    report, optimum = diagnose(model, X, y), diagnose(kind(**TIGHT).fit(X, y), X, y).dual_objective
    assert_allclose(report.kkt_gap, kkt_gaps(model, gram(model, X, X), y), rtol=1e-6)
    assert (report.dual_objective < report.primal_objective).all()
    if kind is not NuSVC:  # whose scale moves with its margin
        assert (report.dual_objective < optimum).all() and (optimum < report.primal_objective).all()


def test_hard_margin_on_a_line():
    X, y = [[-2], [1], [5], [7]], ["left", "left", "right", "right"]
    report = diagnose(SVC(kernel="linear", C=np.inf).fit(X, y), X, y)
    assert_allclose([report.margin_width, report.primal_objective, report.dual_objective], [[4], [0.125], [0.125]])
    assert_allclose(report.slack, 0, atol=1e-12)
    assert report.place[0].tolist() == ["outside", "on", "on", "outside"]
    assert report.pairs == [("left", "right")]


def test_nu_svr_is_the_svr_with_its_fitted_epsilon():
    X, y = wave()
    model = NuSVR(nu=0.3, **TIGHT).fit(X, y)
    assert_allclose(
        svm.SVR(epsilon=diagnose(model, X, y).epsilon, **TIGHT).fit(X, y).predict(X), model.predict(X), atol=1e-5
    )


def test_nu_svr_whose_tube_has_no_width():
    X, y = wave(30)
    report = diagnose(NuSVR(nu=1, C=100, **TIGHT).fit(X, y), X, y)
    assert report.epsilon == 0
    assert_allclose(report.primal_objective, report.dual_objective, rtol=1e-4)


def test_no_support_vectors():
    X, y = wave()
    report = diagnose(SVR(epsilon=50).fit(X, y), X, y)
    assert [getattr(report, name)[0] for name in NUMBERS] == [0, 0, np.inf, 0, 0]


def assert_same_report(a, b):
    for name in NUMBERS:
        assert_allclose(getattr(a, name), getattr(b, name), rtol=1e-5, err_msg=name)
    assert_allclose(np.concatenate(a.slack), np.concatenate(b.slack), atol=1e-5)


@problems
@pytest.mark.parametrize("source", ["sparse", "precomputed", "callable", "pipeline"])
def test_every_source_gives_the_same_report(kind, classes, source):
    raw, y = data_for(kind, classes=classes)
    X = StandardScaler().fit_transform(raw)
    model, given = {
        "sparse": (kind(**TIGHT), sp.csr_array(X)),
        "precomputed": (kind(kernel="precomputed", **TIGHT), kernel_matrix("rbf", X, X, 0.5)),
        "callable": (kind(kernel=lambda A, B: kernel_matrix("rbf", A, B, 0.5), **TIGHT), X),
        "pipeline": (make_pipeline(StandardScaler(), kind(**TIGHT)), raw),
    }[source]
    assert_same_report(diagnose(model.fit(given, y), given, y), diagnose(kind(**TIGHT).fit(X, y), X, y))


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_class_weights_count_as_sample_weights(kind):
    X, y = blobs(classes=3)
    by_class, weight = kind(class_weight={1: 2}, **TIGHT).fit(X, y), 1.0 + (y == 1)
    assert_same_report(diagnose(by_class, X, y), diagnose(kind(**TIGHT).fit(X, y, weight), X, y, weight))


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_pairs_with_a_weightless_class_have_nothing_to_solve(kind):
    X, y = blobs(classes=3)
    report = diagnose(kind(class_weight={1: 0}, **TIGHT).fit(X, y), X, y)
    assert report.kkt_gap.max() <= 1e-8
    assert_allclose(report.primal_objective, report.dual_objective, rtol=1e-6)


@problems
def test_printed_table_has_a_line_for_each_problem(kind, classes):
    X, y = data_for(kind, classes=classes)
    report = diagnose(kind().fit(X, y), X, None if kind is OneClassSVM else y)
    header, *lines = str(report).splitlines()
    assert ("error share" in header, "epsilon" in header) == (hasattr(kind(), "nu"), kind in (SVR, NuSVR))
    assert all(f"{width:.6g}" in line for width, line in zip(report.margin_width, lines, strict=True))


def test_refusals(tmp_path):
    X, y = blobs()
    model = SVC().fit(X, y)
    for other in (X[:-1], y[:-1]), (X + 1, y), (X, 1 - y), (X, y + 1), (X[::-1], y[::-1]):
        with pytest.raises(ValueError, match="data on which the model was fitted"):
            diagnose(model, *other)
    with pytest.raises(NotFittedError):
        diagnose(SVC(), X, y)
    with pytest.raises(TypeError, match="estimator of svm_ext"):
        diagnose(svm.SVC().fit(X, y), X, y)
    save_libsvm(model, tmp_path / "model")
    with pytest.raises(ValueError, match="LIBSVM file"):
        diagnose(load_libsvm(tmp_path / "model"), X, y)


def test_a_formulation_of_ones_own_is_refused():
    class Tilted(EpsilonRegression):
        pass

    class TiltedSVR(SVR):
        _formulation = Tilted

    X, y = data_for(SVR)
    with pytest.raises(TypeError, match="does not know the problem that TiltedSVR solves"):
        diagnose(TiltedSVR().fit(X, y), X, y)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        (SVC, {"C": 0.01, "class_weight": {0: 9}}),
        (NuSVC, {"nu": 0.9}),
        (SVR, {"C": 40, "epsilon": 0.7}),
        (NuSVR, {"C": 40, "nu": 0.1}),
        (OneClassSVM, {"nu": 0.05}),
    ],
)
@pytest.mark.parametrize("kernel", ["linear", "precomputed"])
def test_parameters_set_after_the_fit_change_no_diagnosis(kind, changes, kernel):
    X, y = data_for(kind, classes=3)
    model = kind().fit(X, y)
    expected = repr(diagnose(model, X, y))
    assert repr(diagnose(model.set_params(kernel=kernel, gamma=7.0, **changes), X, y)) == expected
