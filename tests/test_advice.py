"""Advice is given to bad models, and none to sound ones."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import blobs, wave
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris, load_wine, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize, scale

from svm_ext import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, QuantileSVR, SVMGridSearchCV, diagnose

CANCER, DIGITS, IRIS, WINE, DIABETES = (
    load(return_X_y=True) for load in (load_breast_cancer, load_digits, load_iris, load_wine, load_diabetes)
)
MOONS = make_moons(300, noise=0.3, random_state=0)
RARE = blobs(400, apart=0.5)[0], np.where(np.arange(400) % 40 == 0, "rare", "usual")


def scaled(svm):
    return make_pipeline(StandardScaler(), svm)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (SVC(), IRIS),
        (SVC(), DIGITS),
        (SVC(C=10), (sp.csr_array(DIGITS[0]), DIGITS[1])),
        (SVC(kernel="poly"), DIGITS),
        (SVC(kernel="chi2"), (normalize(DIGITS[0], "l1"), DIGITS[1])),
        (SVC(gamma=5), MOONS),
        (SVC(), blobs(1000, apart=0.6)),
        (SVC(kernel="linear"), blobs(1000, apart=0.6)),
        (SVC(kernel="precomputed"), (IRIS[0] @ IRIS[0].T, IRIS[1])),
        (SVC(class_weight={0: 0}), IRIS),
        (SVC(class_weight="balanced"), RARE),
        (scaled(SVC()), CANCER),
        (scaled(SVC(C=1000, gamma=1e-4)), CANCER),
        (scaled(NuSVC()), WINE),
        (scaled(LinearSVC()), WINE),
        (scaled(LinearSVC(loss="hinge")), CANCER),
        (SVR(), wave(300)),
        (SVR(gamma=200), (np.linspace(0, 10, 1000)[:, None], np.sin(np.linspace(0, 200, 1000)))),
        (scaled(SVR(C=100)), DIABETES),
        (NuSVR(), wave(300)),
        (QuantileSVR(0.9), wave(300)),
        (LinearSVR(), wave(300)),
        (OneClassSVM(), wave(500)),
        (OneClassSVM(nu=0.05), wave(1000)),
    ],
    ids=lambda value: "" if isinstance(value, tuple) else " ".join(str(value).split()),
)
@pytest.mark.filterwarnings("error")
def test_a_sound_model_gets_no_advice(model, data):
    assert diagnose(model.fit(*data), *data).advice == []


@pytest.mark.parametrize(
    ("model", "data", "words"),
    [
        (SVC(), CANCER, "not scaled: feature 23 has a standard deviation of 569"),
        (LinearSVC(), WINE, "not scaled: feature 12"),
        (SVC(), (MOONS[0] * [1000, 1], MOONS[1]), "StandardScaler"),
        (SVC(gamma=100), IRIS, "gamma=100 is so large that the kernel is nearly the identity"),
        (scaled(SVC(kernel="laplacian", gamma=3)), CANCER, "100% of the rows are support vectors"),
        (SVR(gamma=100), wave(300), "Lower gamma"),
        (SVC(gamma=1e-6), IRIS, "gamma=1e-06 is so small that the kernel is nearly a constant"),
        (SVC(gamma=1e-6, kernel="poly", coef0=1), IRIS, "Raise gamma"),
        (SVC(C=1e-3), MOONS, "at their bound: those of 100%"),
        (NuSVC(nu=1), MOONS, "Lower nu"),
        (LinearSVC(C=1e-5, loss="hinge"), MOONS, "Raise C"),
        (SVR(), (scale(DIABETES[0]), 100 * DIABETES[1]), "scale the target"),
        (SVC(), RARE, "Class 'rare' is never predicted, not even on the training data, where that is 10 of 400"),
        (LinearSVC(), RARE, "class_weight='balanced'"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_a_bad_model_is_told_what_is_wrong(model, data, words):
    found = diagnose(model.fit(*data), *data)
    assert any(words in sentence for sentence in found.advice), found.advice
    assert words in " ".join(repr(found).split())


def test_a_feature_is_named_by_its_column():
    table = pytest.importorskip("pandas").DataFrame({"age": MOONS[0][:, 0], "income": 1e4 * MOONS[0][:, 1]})
    assert "feature 'income'" in diagnose(SVC().fit(table, MOONS[1]), table, MOONS[1]).advice[0]


@pytest.mark.parametrize(("nu", "gamma"), [(0.05, 0.1), (0.3, 0.25), (0.05, 1), (0.5, 30)])
def test_the_flagged_share_holds_on_new_rows_and_fit_warns_if_it_is_high(nu, gamma):
    X, new = wave(1000)[0], wave(5000, seed=1)[0]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = OneClassSVM(nu=nu, gamma=gamma).fit(X)
    found = diagnose(model, X)
    assert found.flagged_share == pytest.approx(np.mean(model.predict(new) == -1), abs=0.05)
    assert len(caught) == (gamma >= 1)
    for warning in caught:
        assert warning.filename == __file__
        assert str(warning.message) in found.advice


def test_the_offset_sets_the_threshold():
    X = wave(500)[0]
    model = OneClassSVM(nu=0.1).fit(X)
    scores = model.score_samples(X)
    model.offset_ = np.quantile(scores, 0.4)
    assert_allclose(model.score_samples(X), scores)
    assert np.mean(model.predict(X) == -1) == pytest.approx(0.4)
    assert diagnose(model, X).flagged_share == pytest.approx(0.4)
    for wrong in [1, 2], np.nan:
        with pytest.raises(ValueError, match="one finite number"):
            model.offset_ = wrong
    with pytest.raises(NotFittedError):
        OneClassSVM().offset_ = 1


def test_gamma_is_the_one_that_the_fit_used():
    X, y = IRIS
    assert SVC().fit(X, y).set_params(gamma=3).gamma_ == pytest.approx(1 / (4 * X.var()))
    assert SVR(gamma="auto").fit(X, y).gamma_ == 0.25
    assert SVC(kernel="linear").fit(X, y).gamma_ is None
    assert not hasattr(SVC(), "gamma_")


def test_a_search_is_diagnosed_by_its_best_model():
    X, y = WINE
    for model in (
        SVMGridSearchCV(scaled(SVC()), {"svc__C": [3]}),
        GridSearchCV(scaled(SVC()), {"svc__C": [3]}),
        scaled(SVMGridSearchCV(SVC(), {"C": [3]})),
        make_pipeline(StandardScaler(), SVMGridSearchCV(scaled(SVC()), {"svc__C": [3]})),
    ):
        expected = diagnose(scaled(SVC(C=3)).fit(X, y), X, y).dual_objective
        assert_allclose(diagnose(model.fit(X, y), X, y).dual_objective, expected, rtol=1e-4)
    with pytest.raises(ValueError, match="refit=False"):
        diagnose(SVMGridSearchCV(SVC(), {"C": [3]}, refit=False).fit(X, y), X, y)
    with pytest.raises(NotFittedError):
        diagnose(SVMGridSearchCV(SVC()), X, y)


def test_many_classes_print_a_summary():
    found = diagnose(SVC().fit(*DIGITS), *DIGITS)
    header, *lines = (line.split() for line in repr(found).splitlines())
    assert header[:2] == ["45", "problems"]
    assert [line[0] for line in lines] == ["least", "median", "most"]
    assert float(lines[2][3]) == pytest.approx(found.kkt_gap.max(), rel=1e-5)


def test_a_tube_wider_than_the_target():
    X, y = wave(300)
    assert any("Lower epsilon" in sentence for sentence in diagnose(SVR().fit(X, y / 100), X, y / 100).advice)


def test_flat_predictions_of_a_weak_signal_are_sound():
    X, noise = np.split(np.random.default_rng(0).normal(size=(1000, 4)), [3], axis=1)
    y = noise[:, 0] + 0.1 * X[:, 0]
    assert diagnose(SVR(kernel="linear", epsilon=0).fit(X, y), X, y).advice == []


@pytest.mark.filterwarnings("error")
def test_no_share_is_given_where_the_support_vectors_do_not_tell_it():
    X = np.random.default_rng(0).normal(size=(500, 10))
    assert diagnose(OneClassSVM(nu=0.05, kernel="poly").fit(X), X).flagged_share is None
    with pytest.warns(UserWarning, match="leave-one-out"):
        model = OneClassSVM(nu=0.05, gamma=0.3).fit(X)
    model.offset_ = model.offset_ / 2
    assert (diagnose(model, X).flagged_share, diagnose(model, X).advice) == (None, [])
