"""How data are stored does not matter, they are never written to, and what is wrong with them is named."""

import copy

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, KERNELS, blobs, data_for, gram, kernel_matrix, kkt_gaps, output, wave
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM

estimators = pytest.mark.parametrize("estimator", ESTIMATORS)


def counts(n, features):
    """Small integers, which every dtype holds exactly, and mostly zeros if there are many."""
    rng, y = np.random.default_rng(0), np.arange(n) % 2
    X = rng.integers(1, 4, (n, features)) * (rng.random((n, features)) < 4 / features)
    X[:, 0] += 2 * y
    return X.astype(float), y


def arrays_of(X):
    return (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,)


def frozen(X):
    X = X.copy()
    for array in arrays_of(X):
        array.flags.writeable = False
    return X


def with_indices(X, dtype):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(dtype), X.indptr.astype(dtype)
    return X


def untidy(X, kind=sp.csr_array):
    """Each value in two halves and an explicit zero, in random order."""
    X = kind(X)
    order = np.lexsort(
        [np.random.default_rng(0).random(3 * X.nnz), np.arange(len(X.indptr) - 1).repeat(3 * np.diff(X.indptr))]
    )
    return kind((np.outer(X.data, [0.5, 0, 0.5]).ravel()[order], X.indices.repeat(3)[order], 3 * X.indptr), X.shape)


FORMS = {
    **{dtype: lambda X, dtype=dtype: X.astype(dtype) for dtype in ["f2", "f4", ">f8", "g", "u1", "i8", "O"]},
    **{
        kind: lambda X, kind=kind: sp.coo_array(X).asformat(kind)
        for kind in ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"]
    },
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "backwards": lambda X: X[::-1].copy()[::-1],
    "unaligned": lambda X: np.frombuffer(b"." + X.tobytes(), offset=1).reshape(X.shape),
    "read-only": frozen,
    "csr_matrix": sp.csr_matrix,
    "csr-f4": lambda X: sp.csr_array(X, dtype="f4"),
    "csr-i1": lambda X: sp.csr_array(X, dtype="i1"),
    "csr-int64": lambda X: with_indices(X, np.int64),
    "csr-read-only": lambda X: frozen(sp.csr_array(X)),
    "csr-untidy": lambda X: frozen(untidy(X)),
    "csc-untidy": lambda X: frozen(untidy(X, sp.csc_array)),
}


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.filterwarnings("ignore:Can't check dok")
@pytest.mark.parametrize("shape", [(40, 6), (250, 200)])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_same_data(form, shape):
    X, y = counts(*shape)
    stored = FORMS[form](X)
    for model in (SVC(tol=1e-7), SVR(kernel="linear", C=0.05, tol=1e-7)):
        expected = output(model.fit(X, y), X)
        assert_allclose(output(model, stored), expected, rtol=0, atol=1e-11)
        assert_allclose(output(model.fit(stored, y), X), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("form", ["f4", "i8", "list", "fortran", "strided", "read-only"])
def test_every_form_of_a_precomputed_kernel(form):
    X, y = counts(40, 6)
    K, model = X @ X.T, SVC(kernel="precomputed")
    expected = output(model.fit(K, y), K[:7])
    assert_array_equal(output(model.fit(FORMS[form](K), y), FORMS[form](K[:7])), expected)


@pytest.mark.parametrize("names", [[False, True], [7, -3], [2.0, 1.0], ["yes", "no"], np.array(["b", "a"], object)])
def test_labels_of_any_type(names):
    X, y = blobs(apart=8)
    y = np.asarray(names)[y]
    model = SVC().fit(X, y)
    assert model.classes_.tolist() == sorted(names)
    assert model.predict(X).dtype == y.dtype
    assert_array_equal(model.predict(X), y)
    assert_array_equal(model.decision_function(X) > 0, y == max(names))


@estimators
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("storage", [np.array, sp.csr_array, untidy])
def test_input_is_neither_written_to_nor_kept(estimator, kernel, storage):
    X, y = counts(250, 200)
    X[:, 1] += 1000 * (kernel == "rbf" or estimator is not OneClassSVM)  # which invites centring in place
    queries, X, y, weight = X, storage(X), y.astype(float), np.arange(250.0) % 3
    given = [*arrays_of(X), y, weight]
    before = copy.deepcopy(given)
    model = estimator(kernel=kernel, gamma=0.1).fit(X, y, weight)
    expected = output(copy.deepcopy(model), X)
    for array, original in zip([*arrays_of(X), y, weight], before, strict=True):
        assert_array_equal(array, original)
    for array in given:
        array[:] = 0
    assert_allclose(output(model, queries), expected, atol=1e-9)


@estimators
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_memory_mapped_data_and_models(estimator, kernel, storage, tmp_path):
    X, y = counts(250, 200)
    X, weight = storage(X), np.linspace(1, 2, 250)
    model = estimator(kernel=kernel).fit(X, y, weight)
    joblib.dump((model, X, y, weight), tmp_path / "all")
    mapped, *data = joblib.load(tmp_path / "all", mmap_mode="r")
    assert_array_equal(output(mapped, data[0]), output(model, X))
    assert_array_equal(output(mapped.fit(*data), X), output(model, X))


@pytest.mark.parametrize("estimator", [SVC, NuSVR, OneClassSVM])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("width", [10**6, 2**31 + 5, 2**40])
def test_unused_sparse_features_cost_nothing(estimator, kernel, width):
    X, y = counts(260, 300)
    X[:250, 100:120] = 0  # features that only queries have
    narrow = sp.csr_array(X)
    wide = sp.csr_array((narrow.data, narrow.indices.astype(np.int64) * (width // 300), narrow.indptr), (260, width))
    model = estimator(kernel=kernel, gamma=0.1, tol=1e-7)
    expected = output(model.fit(X[:250], y[:250]), X)
    assert_allclose(output(model.fit(wide[:250], y[:250]), wide), expected, atol=1e-4)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("shape", [(10, 3), (250, 300)])
def test_a_sparse_matrix_without_entries(kernel, shape):
    X, y = sp.csr_array(shape), np.arange(shape[0]) % 5 > 0
    assert_allclose(SVC(kernel=kernel).fit(X, y).decision_function(X), 1, atol=1e-3)


@pytest.mark.parametrize("shape", [(60, 5), (250, 5), (250, 200)])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("estimator", "kernel"), [*((kind, "rbf") for kind in ESTIMATORS), *((kind, "linear") for kind in ESTIMATORS[:4])]
)
def test_offsets_that_the_problem_ignores(estimator, kernel, storage, shape):
    X, y = counts(*shape)
    shifted = X.copy()
    shifted[:, :3] += [2.0**30, -(2.0**20), 100]
    model = estimator(kernel=kernel, gamma=0.1, tol=1e-6)
    if estimator is NuSVC:
        model.nu = 0.9
    expected = output(model.fit(X, y), X)
    assert_allclose(output(model.fit(storage(shifted), y), storage(shifted)), expected, atol=1e-3)


@pytest.mark.parametrize("n", [60, 250])
@pytest.mark.parametrize(("estimator", "kernel"), [(OneClassSVM, "linear"), (SVC, "poly"), (SVR, "sigmoid")])
def test_offsets_that_matter_are_kept(estimator, kernel, n):
    X, y = data_for(estimator, n)
    model = estimator(kernel=kernel, gamma=1e-4).fit(X + 50, y)
    assert kkt_gaps(model, gram(model, X + 50, X + 50), y) <= model.tol


@pytest.mark.parametrize("n", [60, 250])
@pytest.mark.parametrize("estimator", [SVR, NuSVR])
def test_an_offset_in_the_target(estimator, n):
    X, y = wave(n)
    model = estimator(tol=1e-6)
    assert_allclose(model.fit(X, y + 1e10).predict(X) - 1e10, model.fit(X, y).predict(X), atol=1e-4)


def letter_counts(words):
    return np.array([[word.count(letter) for letter in "abcdef"] for word in words], float)


@estimators
@pytest.mark.parametrize("container", [list, tuple, np.array, lambda words: np.array(words, object)])
def test_a_callable_kernel_on_strings(estimator, container):
    rng, y = np.random.default_rng(0), np.arange(60) % 3
    words = ["".join(rng.choice(list("abcdef"[label : label + 4]), rng.integers(4, 12))) for label in y]
    X = letter_counts(words)
    model = estimator(kernel=lambda A, B: kernel_matrix("rbf", letter_counts(A), letter_counts(B), 0.1), tol=1e-7)
    expected = output(estimator(gamma=0.1, tol=1e-7).fit(X[:45], y[:45]), X[45:])
    assert_allclose(output(model.fit(container(words[:45]), y[:45]), container(words[45:])), expected, atol=1e-5)


def test_a_callable_kernel_on_sparse_rows():
    X, y = counts(60, 20)
    model = SVC(kernel=lambda A, B: A @ B.T, tol=1e-7).fit(sp.csc_array(X), y)
    assert_allclose(output(model, sp.csc_array(X)), output(SVC(kernel="linear", tol=1e-7).fit(X, y), X), atol=1e-5)


def test_a_callable_sees_only_blocks_and_then_only_support_vectors():
    (X, y), calls = blobs(3000, apart=3), []

    def kernel(a, b):
        calls.append((a, b))
        return kernel_matrix("rbf", X[a], X[b], 0.2)

    model = SVC(kernel=kernel).fit(np.arange(3000), y)
    assert max(len(a) * len(b) for a, b in calls) < 3000**2 / 10
    calls.clear()
    model.predict(np.array([5]))
    assert all(a.tolist() == [5] for a, _ in calls)
    assert_array_equal(np.sort(np.concatenate([b for _, b in calls])), np.sort(model.support_))


def spoiled(array, value):
    array = np.array(array, float)
    array.flat[5] = value
    return array


GOOD_X, GOOD_Y = blobs(20)
BAD_FITS = {
    "nan": ({"X": spoiled(GOOD_X, np.nan)}, "NaN"),
    "infinity": ({"X": spoiled(GOOD_X, -np.inf)}, "infinity"),
    "sparse nan": ({"X": sp.csr_array(spoiled(GOOD_X, np.nan))}, "NaN"),
    "complex": ({"X": GOOD_X * 1j}, "Complex"),
    "text": ({"X": np.full((20, 4), "x")}, "string"),
    "one axis": ({"X": GOOD_X[:, 0]}, "2D"),
    "three axes": ({"X": GOOD_X[:, :, None]}, "dim 3"),
    "no rows": ({"X": GOOD_X[:0], "y": GOOD_Y[:0]}, "0 sample"),
    "no features": ({"X": GOOD_X[:, :0]}, "0 feature"),
    "short weights": ({"sample_weight": np.ones(19)}, "sample_weight"),
    "weight matrix": ({"sample_weight": np.ones((20, 2))}, "sample_weight"),
    "negative weight": ({"sample_weight": spoiled(np.ones(20), -1e-9)}, "sample_weight.*negative"),
    "nan weight": ({"sample_weight": spoiled(np.ones(20), np.nan)}, "sample_weight.*NaN"),
    "no weight": ({"sample_weight": np.zeros(20)}, "weight"),
}


@estimators
@pytest.mark.parametrize("fault", BAD_FITS)
def test_bad_data_are_named(estimator, fault):
    arguments, message = BAD_FITS[fault]
    with pytest.raises(ValueError, match=message):
        estimator().fit(**{"X": GOOD_X, "y": GOOD_Y} | arguments)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (SVC(), np.zeros(20), "1 class"),
        (SVC(), GOOD_X[:, 0], "continuous"),
        (SVC(), GOOD_Y[:19], "inconsistent"),
        (SVC(), spoiled(GOOD_Y, np.nan), "NaN"),
        (SVR(), spoiled(GOOD_Y, np.inf), "infinity"),
        (SVR(), GOOD_X, "1d"),
        (SVR(), None, "None"),
        (SVC(class_weight={0: 0}), GOOD_Y, "1 class"),
        (SVC(class_weight={0: -1}), GOOD_Y, "class_weight"),
        (SVC(class_weight={5: 2}), GOOD_Y, "class_weight"),
        (SVC(kernel="precomputed"), GOOD_Y, "square"),
        (SVC(kernel=lambda A, B: A), GOOD_Y, "shape"),
        (SVC(kernel=lambda A, B: A @ B.T * np.nan), GOOD_Y, "NaN"),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_bad_targets_and_kernels_are_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(GOOD_X, y)


BAD_PARAMETERS = {
    "C": [0, -1, np.nan, "1"],
    "nu": [0, 1.01, np.nan],
    "epsilon": [-0.1, np.inf],
    "kernel": ["cubic", None],
    "degree": [-1, 2.5],
    "gamma": [-1, np.inf, "large"],
    "coef0": [np.nan],
    "tol": [0, np.nan],
    "cache_size": [0],
    "max_iter": [-2, 1.5],
    "shrinking": ["yes"],
    "n_jobs": [0, 1.5],
    "decision_function_shape": ["ova"],
    "class_weight": ["even", [1, 2]],
}


@estimators
def test_bad_parameters_are_named(estimator):
    for name in BAD_PARAMETERS.keys() & estimator().get_params():
        for value in BAD_PARAMETERS[name]:
            with pytest.raises(ValueError, match=f"'{name}' parameter of {estimator.__name__}"):
                estimator(**{name: value}).fit(GOOD_X, GOOD_Y)


@estimators
@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
def test_bad_queries_are_named(estimator, kernel):
    X, model = kernel_matrix("rbf", GOOD_X, GOOD_X), estimator(kernel=kernel)
    with pytest.raises(NotFittedError):
        model.predict(X)
    model.fit(X, GOOD_Y)
    for queries, message in [(X[:, 1:], "19 features"), (X[0], "2D"), (X[:0], "0 sample"), (spoiled(X, np.nan), "NaN")]:
        with pytest.raises(ValueError, match=message):
            model.predict(queries)


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("index", [-1, 20])
def test_sparse_indices_outside_the_matrix_are_refused(kind, index, monkeypatch):
    X, model = kind(GOOD_X), SVC().fit(GOOD_X, GOOD_Y)
    # SciPy's conversion trusts the indices, and would write out of bounds.
    monkeypatch.setattr(sp.csc_array, "tocsr", lambda *_, **__: pytest.fail("converted before it was checked"))
    X.indices[7] = index
    with pytest.raises(ValueError, match="ind"):
        model.predict(X)
    with pytest.raises(ValueError, match="ind"):
        model.fit(X, GOOD_Y)


def failing_after(n_calls):
    remaining = iter(range(n_calls))

    def kernel(A, B):
        if next(remaining, None) is None:
            raise ZeroDivisionError
        return A @ B.T

    return kernel


@estimators
@pytest.mark.parametrize("fitted", [False, True])
def test_a_failed_fit_leaves_the_estimator_as_it_was(estimator, fitted):
    model = estimator().fit(GOOD_X, GOOD_Y) if fitted else estimator()
    X, y = blobs(90, classes=3, features=7)
    for parameters, weight, error in [
        ({}, -y, ValueError),
        ({"max_iter": 1}, None, ConvergenceWarning),  # which the test settings make an error
        ({"kernel": "poly", "degree": 999, "gamma": 9.0}, None, ValueError),
        ({"kernel": failing_after(0)}, None, ZeroDivisionError),
    ]:
        before = dict(vars(model.set_params(**parameters)))
        with pytest.raises(error):
            model.fit(X, y, weight)
        assert vars(model).keys() == before.keys()
        assert all(vars(model)[name] is value for name, value in before.items())
    if fitted:
        assert_array_equal(output(model, GOOD_X), output(estimator().fit(GOOD_X, GOOD_Y), GOOD_X))


TAMPERINGS = [
    ("support_", lambda array: array[1:]),
    ("support_vectors_", lambda array: array[1:]),
    ("support_vectors_", lambda array: array[:, 1:]),
    ("dual_coef_", lambda array: array[:, 1:]),
    ("dual_coef_", lambda array: array[1:]),
    ("dual_coef_", lambda array: array * np.nan),
    ("intercept_", lambda array: array[1:]),
    ("n_support_", lambda array: array + 10**6),
    ("n_support_", lambda array: array[1:]),
    ("n_support_", lambda array: np.r_[-1, array.sum() + 1, 0]),
]


@pytest.mark.parametrize("estimator", [SVC, SVR])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_a_model_whose_arrays_were_altered_raises(estimator, kernel, storage):
    X, y = blobs(classes=3)
    for name, alter in TAMPERINGS:
        model = estimator(kernel=kernel).fit(storage(X), y)
        model.predict(X)  # whatever this has prepared must not hide the change
        setattr(model, name, alter(getattr(model, name)))
        with pytest.raises(ValueError):
            model.predict(X)


@pytest.mark.parametrize("index", [-1, 10**6])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
def test_a_model_whose_indices_point_outside_raises(kernel, index):
    X = GOOD_X @ GOOD_X.T
    model = SVC(kernel=kernel).fit(X if kernel == "precomputed" else sp.csr_array(X), GOOD_Y)
    name = "support_" if kernel == "precomputed" else "support_vectors_"
    altered = getattr(model, name).copy()
    (altered if kernel == "precomputed" else altered.indices)[0] = index
    setattr(model, name, altered)
    with pytest.raises(ValueError):
        model.predict(X)
