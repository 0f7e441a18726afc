"""Model files, to and from LIBSVM itself."""

import errno
import os
import pickle
import stat
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_double

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import ESTIMATORS, KERNELS, blobs, data_for, dense, kernel_matrix, output, wave
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM, load_libsvm, save_libsvm
from svm_ext._io.libsvm_file import ModelFile

SVM_TYPES = [SVC, NuSVC, OneClassSVM, SVR, NuSVR]  # in the order of LIBSVM's option -s
KERNEL_TYPES = [*KERNELS, "precomputed"]  # and of -t
CLASSIFIERS = [(kind, labels) for kind in (SVC, NuSVC) for labels in ([2, 5], [5, 2], [7, -3, 9, 0])]
PROBLEMS = [*CLASSIFIERS, (SVR, None), (NuSVR, None), (OneClassSVM, None)]
PARAMETERS = {"gamma": 0.125, "coef0": 0.25, "degree": 2}

# Positive for 8, the first label: 0.5 (x1 + 2 x3) - 0.25 (4 x2) - 1.5
SMALL = """svm_type c_svc
kernel_type linear
nr_class 2
total_sv 2
rho 1.5
label 8 3
nr_sv 1 1
SV
0.5 1:1 3:2
-0.25 2:4
"""


@pytest.fixture
def libsvm():
    return pytest.importorskip("libsvm.svmutil")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "svm.model"


def problem(kind, labels, kernel):
    """X and y for us, and the same rows as LIBSVM takes them."""
    X, y = data_for(kind, 60, len(labels or [0, 1]))
    X = (X + 0.5) * (abs(X) > 0.3)
    if kernel == "precomputed":
        X = kernel_matrix("rbf", X, X, 0.3)
    rows = [dict(enumerate(row, 1)) for row in X.tolist()]
    if kernel == "precomputed":
        rows = [{0: serial} | row for serial, row in enumerate(rows, 1)]
    return X, np.array(labels)[y] if labels else y, rows


def libsvm_outputs(libsvm, model, rows):
    """From the C function: the package's svm_predict gives it too small a buffer for a many-class nu_svc."""
    k, precomputed = model.get_nr_class(), KERNEL_TYPES[model.param.kernel_type] == "precomputed"
    buffer, labels, values = (c_double * (k * (k - 1) // 2))(), [], []
    for row in rows:
        nodes, _ = libsvm.gen_svm_nodearray(row, isKernel=precomputed)
        labels.append(libsvm.libsvm.svm_predict_values(model, nodes, buffer))
        values.append(buffer[:])
    return np.array(labels), np.array(values)


def assert_same_function(libsvm, theirs, ours, X, rows):
    predicted, values = libsvm_outputs(libsvm, theirs, rows)
    if not hasattr(ours, "classes_"):
        assert_allclose(output(ours, X), values[:, 0], atol=1e-9)
        clear = abs(values[:, 0]) > 1e-9
        assert_allclose(ours.predict(X)[clear], predicted[clear], atol=1e-9)
        return
    k, place = len(ours.classes_), ours.classes_.searchsorted(theirs.get_labels())
    (i, j), favour = np.triu_indices(k, 1), np.zeros((len(rows), k, k))  # of one sorted class over another
    favour[:, place[i], place[j]], favour[:, place[j], place[i]] = values, -values
    decision = ours.set_params(decision_function_shape="ovo").decision_function(X)
    assert_allclose(decision, favour[:, 1, 0] if k == 2 else favour[:, i, j], atol=1e-9)
    assert_array_equal(ours.predict(X), predicted)


@pytest.mark.filterwarnings("ignore:The margin vanishes")
@pytest.mark.parametrize("kernel", KERNEL_TYPES)
@pytest.mark.parametrize(("kind", "labels"), PROBLEMS)
def test_libsvm_reads_our_files(libsvm, path, kind, labels, kernel):
    X, y, rows = problem(kind, labels, kernel)
    ours = kind(kernel=kernel, **PARAMETERS).fit(X, y)
    save_libsvm(ours, path)
    assert_same_function(libsvm, libsvm.svm_load_model(str(path)), ours, X, rows)


def trained_by_libsvm(libsvm, path, kind, kernel, y, rows, options=""):
    """Read back from the file, which rounds the support vectors."""
    options += f" -q -s {SVM_TYPES.index(kind)} -t {KERNEL_TYPES.index(kernel)} -g 0.125 -r 0.25 -d 2"
    data = libsvm.svm_problem(y.tolist(), rows, isKernel=kernel == "precomputed")
    libsvm.svm_save_model(str(path), libsvm.svm_train(data, options))
    return libsvm.svm_load_model(str(path))


@pytest.mark.parametrize("kernel", KERNEL_TYPES)
@pytest.mark.parametrize(("kind", "labels"), PROBLEMS)
def test_we_read_libsvms_files_and_can_write_them_again(libsvm, path, kind, labels, kernel):
    X, y, rows = problem(kind, labels, kernel)
    theirs, ours = trained_by_libsvm(libsvm, path, kind, kernel, y, rows), load_libsvm(path, X.shape[1])
    assert (type(ours), ours.kernel) == (kind, kernel)
    assert_same_function(libsvm, theirs, ours, X, rows)
    save_libsvm(ours, path)
    assert_same_function(libsvm, libsvm.svm_load_model(str(path)), ours, X, rows)


@pytest.mark.parametrize("writer", ["svm_ext", "libsvm"])
@pytest.mark.parametrize(("kind", "labels"), CLASSIFIERS)
def test_probabilities_travel(libsvm, path, kind, labels, writer):
    X, y, rows = problem(kind, labels, "rbf")
    kept = np.flatnonzero((y != labels[0]) | (np.arange(60) < 40))  # unequal classes give the sigmoids an offset
    X, y, rows = X[kept], y[kept], [rows[i] for i in kept]
    if writer == "libsvm":
        theirs, ours = trained_by_libsvm(libsvm, path, kind, "rbf", y, rows, "-b 1"), load_libsvm(path)
    else:
        save_libsvm(ours := kind(probability=True, random_state=0).fit(X, y), path)
        theirs = libsvm.svm_load_model(str(path))
    expected = np.array(libsvm.svm_predict([], rows, theirs, "-q -b 1")[2])[:, np.argsort(theirs.get_labels())]
    assert_allclose(ours.predict_proba(X), expected, atol=1e-9 if len(labels) == 2 else 5e-3)  # it couples loosely


@pytest.mark.parametrize("kind", [SVR, OneClassSVM])
def test_other_kinds_probability_lines_are_passed_over(libsvm, path, kind):
    X, y, rows = problem(kind, None, "rbf")
    theirs = trained_by_libsvm(libsvm, path, kind, "rbf", y, rows, "-b 1")
    assert "prob" in path.read_text()
    assert_same_function(libsvm, theirs, load_libsvm(path), X, rows)


def test_weightless_class_travels(libsvm, path):
    X, y, rows = problem(SVC, [4, 1, 6], "rbf")
    save_libsvm(model := SVC(class_weight={4: 0}, probability=True).fit(X, y), path)
    assert_same_function(libsvm, libsvm.svm_load_model(str(path)), model, X, rows)
    assert_allclose(load_libsvm(path).predict_proba(X), model.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_round_trip_loses_nothing(path, kind, store):
    X, y = data_for(kind, classes=3, features=40)
    X = store(np.c_[X * (abs(X) > 1.8), np.zeros(len(y))])  # no row uses the last feature
    model = kind().fit(X, y)
    save_libsvm(model, str(path))
    loaded = pickle.loads(pickle.dumps(load_libsvm(str(path))))
    assert loaded.n_features_in_ == 41 and np.isnan(loaded.kkt_gap_).all()
    assert_array_equal(loaded.intercept_, model.intercept_)
    assert_allclose(output(loaded, X), output(model, X), atol=1e-12)


@pytest.mark.parametrize("batch", [16, 112, 2**22])
def test_every_number_keeps_every_bit(path, monkeypatch, batch):
    monkeypatch.setattr("svm_ext._io.libsvm_file.BATCH_CELLS", batch)
    random = np.random.default_rng(0)
    values = np.r_[random.normal(size=300) * 10.0 ** random.integers(-300, 300, 300), 5e-324, np.finfo(float).max]
    indices = np.tile([1, 9, 10, 99, 100, 2**31 - 1], 51)[: len(values)]
    vectors = sp.csr_array((values, indices, np.r_[0, 0:301:6, 302, 302]), shape=(53, 2**31))  # two rows are empty
    header = {"svm_type": ["one_class"], "kernel_type": ["linear"], "nr_class": [2], "total_sv": [53], "rho": [0.1]}
    ModelFile(header, values[-53:, None], vectors).write(path)
    loaded = ModelFile.read(path)
    assert loaded.header == header
    assert_array_equal(loaded.coefficients, values[-53:, None])
    for name in "data", "indices", "indptr":
        assert_array_equal(getattr(loaded.vectors, name), getattr(vectors, name))


def test_model_without_support_vectors(path):
    X, y = wave()
    save_libsvm(model := SVR(epsilon=50).fit(X, y), path)
    assert_array_equal(load_libsvm(path, 4).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("make", "error", "reason"),
    [
        (lambda X, y: SVC().fit(X, y.astype(str)), ValueError, "integer labels"),
        (lambda X, y: SVC().fit(X, y * 2**31), ValueError, "32-bit"),
        (lambda X, y: SVC(kernel=lambda A, B: A @ B.T).fit(X, y), ValueError, "callable"),
        (lambda X, y: make_pipeline(SVC()).fit(X, y), TypeError, "preprocessing"),
        (lambda X, y: SVC(), NotFittedError, "not fitted"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(path, make, error, reason):
    with pytest.raises(error, match=reason):
        save_libsvm(make(*blobs()), path)
    assert not any(path.parent.iterdir())


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_failed_save_keeps_the_old_file(path, monkeypatch, error):
    def fail(descriptor):
        raise error

    path.write_text(SMALL)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        save_libsvm(SVC().fit(*blobs()), path)
    assert list(path.parent.iterdir()) == [path] and path.read_text() == SMALL


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, and the right to make links")
def test_save_keeps_links_and_permissions(path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)
    save_libsvm(SVC().fit(*blobs()), link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert load_libsvm(path).n_features_in_ == 4


def test_missing_folder_is_reported_under_the_users_path(path):
    with pytest.raises(FileNotFoundError) as caught:
        save_libsvm(SVC().fit(*blobs()), path / "inner")
    assert caught.value.filename == str(path / "inner")


@pytest.mark.parametrize(
    "text",
    [
        SMALL,
        SMALL.replace("\n", "\r\n"),
        SMALL.replace("\n", "\r"),
        "\n" + SMALL.replace("\n", "\n \n\n"),
        "\ufeff" + SMALL,
        SMALL.rstrip(),
        SMALL.replace(" ", " \t").replace("\n", " \n"),
        SMALL.replace("0.5 1:1", "+5E-1 1:1.0"),
    ],
    ids=["clean", "CRLF", "CR", "blank lines", "BOM", "no last line end", "spaces", "numbers"],
)
def test_untidy_file_reads_like_a_clean_one(path, text):
    path.write_bytes(text.encode())
    model = load_libsvm(path)
    assert (model.coef_.tolist(), model.intercept_.tolist()) == ([[0.5, -1, 1]], [-1.5])
    assert model.predict([[4, 0, 0], [2, 0, 0]]).tolist() == [8, 3]


def test_n_features(path):
    path.write_text(SMALL)
    assert load_libsvm(path, 5).decision_function([[4, 0, 0, 9, 9]]).tolist() == [0.5]
    for wrong in 2, 0, 3.5:
        with pytest.raises(ValueError, match="n_features must be an integer of at least 3"):
            load_libsvm(path, wrong)


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("c_svc", "d_svc", 1),
        ("svm_type", "\0\xff", 1),
        ("linear", "rbf", 8),  # without a gamma
        ("linear", "rbf\ngamma -1", 9),
        ("linear", "precomputed", 9),
        ("nr_class 2", "nr_class 0", 3),
        ("nr_class 2", "nr_class 1", 5),
        ("nr_class 2", "nr_class 2000000000", 5),
        ("total_sv 2", "total_sv -2", 4),
        ("total_sv 2", "total_sv " + "9" * 5000, 4),
        ("total_sv 2", "total_sv 3", 8),
        ("2\nrho 1.5\nlabel 8 3\nnr_sv 1 1", "2000000001\nrho 1.5\nlabel 8 3\nnr_sv 2000000000 1", 10),
        ("rho 1.5", "rho nan", 5),
        ("rho 1.5", "rho 1,5", 5),
        ("rho 1.5", "rho 1_5", 5),
        ("rho 1.5", "rho 1.5 2", 5),
        ("rho 1.5", "rho 1.5\nrho 1.5", 6),
        ("rho 1.5\n", "", 7),
        ("label 8 3", "label 8 8", 8),
        ("label 8 3", "label 8 3.5", 6),
        ("label 8 3", "label 8 3\nprobA -1", 9),
        ("SV\n", "", 8),
        ("0.5 1:1", "1:1", 9),
        ("0.5 1:1", "0.5 0.5 1:1", 9),
        *(("1:1 3:2", entries, 9) for entries in ["3:1 1:2", "1:1 1:2", "1.5:1", "1:inf", "1:", "1:2:3 4"]),
        *(("2:4", entry, 10) for entry in ["9" * 11 + ":4", "9" * 30 + ":4", "-2:4", ":4", "2: 4", "2:4\0", "2:1e999"]),
        ("-0.25 2:4", "-0.25-2:4", 10),
        ("2:4\n", "2:4\n1 1:1\n", 11),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_damage_is_reported_with_its_line(path, old, new, line):
    path.write_bytes(SMALL.replace(old, new).encode("latin-1"))
    with pytest.raises(ValueError, match=rf"svm\.model, line {line}: "):
        load_libsvm(path)


def test_every_truncation_before_the_last_line_is_noticed(path):
    for length in range(SMALL.index("-0.25") + 1):
        path.write_text(SMALL[:length])
        with pytest.raises(ValueError, match=r"line \d+: "):
            load_libsvm(path)


@pytest.mark.parametrize(("entry", "message"), [("2:4_0", "'4_0'"), ("2:é", "'é'"), ("2:" + "x" * 5000, "'xxx")])
def test_a_word_that_is_no_number_gets_a_short_error(path, entry, message):
    path.write_text(SMALL.replace("2:4", entry), encoding="utf-8")
    with pytest.raises(ValueError, match=f"line 10: .*{message}") as error:
        load_libsvm(path)
    assert len(str(error.value)) < len(str(path)) + 250


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "labels"), [(SVC, [7, -3, 9, 0]), (NuSVR, None), (OneClassSVM, None)])
def test_file_that_counts_from_zero_and_its_round_trip(libsvm, path, kind, labels, kernel, store):
    X, y, _ = problem(kind, labels, kernel)
    rows = [dict(enumerate(row)) for row in X.tolist()]
    theirs, ours = trained_by_libsvm(libsvm, path, kind, kernel, y, rows), load_libsvm(path)
    assert ours.n_features_in_ == X.shape[1]
    assert_same_function(libsvm, theirs, ours, store(X), rows)
    save_libsvm(pickle.loads(pickle.dumps(ours)), path)
    for reloaded in ours, load_libsvm(path):
        assert_same_function(libsvm, libsvm.svm_load_model(str(path)), reloaded, store(X), rows)


@pytest.mark.parametrize(
    ("first", "zero_based", "weights"),
    [
        ("1:1", "auto", [0.5, -1, 1]),
        ("1:1", False, [0.5, -1, 1]),
        ("1:1", True, [0, 0.5, -1, 1]),
        ("0:1", "auto", [0.5, 0, -1, 1]),
        ("0:1", True, [0.5, 0, -1, 1]),
    ],
)
def test_zero_based_says_which_column_an_index_is(path, first, zero_based, weights):
    path.write_text(SMALL.replace("1:1", first))
    model = load_libsvm(path, zero_based=zero_based)
    assert dense(model.coef_).tolist() == [weights]
    save_libsvm(model, path)
    assert dense(load_libsvm(path).coef_).tolist() == [weights]


@pytest.mark.parametrize(("zero_based", "reason"), [(False, "feature 0"), ("yes", "'zero_based' parameter")])
def test_wrong_zero_based_is_refused(path, zero_based, reason):
    path.write_text(SMALL.replace("1:1", "0:1"))
    with pytest.raises(ValueError, match=reason):
        load_libsvm(path, zero_based=zero_based)


@pytest.mark.parametrize("n", [100, 700])
def test_tied_votes_go_to_the_earlier_class_of_the_file(libsvm, path, n):
    (X, y), queries = blobs(n, 6, apart=0), blobs(600, apart=0, seed=1)[0]
    y = np.array([40, 10, 60, 20, 50, 30])[y]
    rows, query_rows = ([dict(enumerate(row, 1)) for row in Z.tolist()] for Z in (X, queries))
    expected = libsvm_outputs(libsvm, trained_by_libsvm(libsvm, path, SVC, "rbf", y, rows), query_rows)[0]
    ours = load_libsvm(path)
    in_sorted_order = ours.classes_[ours.decision_function(queries).round().argmax(axis=1)]
    assert (in_sorted_order != expected).sum() >= 10
    assert_array_equal(ours.predict(queries), expected)
    save_libsvm(pickle.loads(pickle.dumps(ours)), path)
    assert_array_equal(load_libsvm(path).predict(queries), expected)
    assert_array_equal(libsvm_outputs(libsvm, libsvm.svm_load_model(str(path)), query_rows)[0], expected)


@pytest.mark.parametrize("labels", ["8 3", "3 8"])
def test_a_decision_value_of_zero_goes_to_the_second_class_of_the_file(libsvm, path, labels):
    path.write_text(SMALL.replace("8 3", labels))
    for _ in range(2):
        theirs, ours = libsvm.svm_load_model(str(path)), load_libsvm(path)
        assert ours.predict([[3, 0, 0]]) == libsvm_outputs(libsvm, theirs, [{1: 3}])[0] == int(labels[-1])
        save_libsvm(ours, path)


@pytest.mark.parametrize("options", ["", "-b 1"])
def test_file_of_one_class_always_predicts_it(libsvm, path, options):
    X, _, rows = problem(SVC, None, "rbf")
    trained_by_libsvm(libsvm, path, SVC, "rbf", np.full(len(X), 7), rows, options)
    assert "nr_class 1\n" in path.read_text()
    for _ in range(2):
        theirs, ours = libsvm.svm_load_model(str(path)), load_libsvm(path)
        assert ours.classes_.tolist() == [7]
        assert ours.predict(X).tolist() == libsvm.svm_predict([], rows, theirs, "-q")[0] == [7] * len(X)
        if options:
            assert_array_equal(ours.predict_proba(X), np.ones((len(X), 1)))
        save_libsvm(ours, path)


def test_libsvms_file_without_its_last_line_end(libsvm, path):
    X, y, rows = problem(SVC, [7, -3, 9], "poly")
    trained_by_libsvm(libsvm, path, SVC, "poly", y, rows)
    path.write_text(path.read_text().rstrip())
    assert_same_function(libsvm, libsvm.svm_load_model(str(path)), load_libsvm(path), X, rows)


def test_unsorted_indices_are_refused_with_the_reason(path):
    path.write_text(SMALL.replace("1:1 3:2", "3:2 1:1"))
    with pytest.raises(ValueError, match=r"line 9: index 1 follows index 3.*must ascend.*LIBSVM does not sort"):
        load_libsvm(path)


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR])
def test_linear_model_far_from_zero_keeps_its_digits_in_libsvm(libsvm, path, kind, store):
    X, y = data_for(kind, 150, classes=3)
    X += [0, -4e8, 0, 3e7]
    model = kind(kernel="linear").fit(store(X), y)
    save_libsvm(model, path)
    rows = [dict(enumerate(row, 1)) for row in X.tolist()]
    values = libsvm_outputs(libsvm, libsvm.svm_load_model(str(path)), rows)[1]
    assert_allclose(values, X @ dense(model.coef_).T + model.intercept_, atol=1e-4)


def test_linear_file_whose_coefficients_do_not_sum_to_zero(libsvm, path):
    """Solvers without an intercept write such files. Their vectors must not be centred."""
    path.write_text(SMALL.replace("1:1 3:2", "1:1000001 2:2").replace("2:4", "1:1000000 2:4"))
    X = np.array([[0, 1], [2**-20, 3], [2**-10, -1]])
    rows = [dict(enumerate(row, 1)) for row in X.tolist()]
    theirs, ours = libsvm.svm_load_model(str(path)), load_libsvm(path)
    assert dense(ours.coef_).tolist() == [[250000.5, 0]]
    assert_same_function(libsvm, theirs, ours, X, rows)
    save_libsvm(ours, path)
    assert_same_function(libsvm, libsvm.svm_load_model(str(path)), ours, X, rows)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_is_written_to_and_stays_a_pipe(path):
    model, pipe = SVC().fit(*blobs()), path.with_name("pipe")
    save_libsvm(model, path)
    os.mkfifo(pipe)
    # With both ends open beforehand, a save that never opens the pipe fails this test instead of hanging it.
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader, ThreadPoolExecutor(1) as pool:
        with open(pipe, "wb"):
            os.set_blocking(reader.fileno(), True)
            received = pool.submit(reader.read)
            save_libsvm(model, pipe)
        assert received.result() == path.read_bytes()
    assert stat.S_ISFIFO(pipe.stat().st_mode)
