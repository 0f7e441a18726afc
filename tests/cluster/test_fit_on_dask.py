"""Fits on a real local cluster of processes give the bits of an ordinary fit."""

import os
import pickle
import signal
import sys
import threading
import time

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from reference import blobs, data_for, dense, kernel_matrix, output
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from svm_ext import SVC, SVR, LinearSVC, NuSVC, NuSVR, OneClassSVM, fit_on_dask

distributed = pytest.importorskip("distributed")
cloudpickle = pytest.importorskip("cloudpickle")
psutil = pytest.importorskip("psutil")
Driver = pytest.importorskip("svm_ext._cluster.driver").Driver


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path_factory.mktemp("dask"),
        silence_logs=60,
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster, monkeypatch):
    monkeypatch.setattr("svm_ext._cluster.driver.SHARE_COST", 1e5)  # Small problems then use the workers too.
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        yield client
        assert not any(client.run(plugins_of_ours).values())


def plugins_of_ours(dask_worker):
    return [name for name in dask_worker.plugins if name.startswith("svm_ext")]


@pytest.fixture(autouse=True)
def _send_this_module_by_value():
    """The workers cannot import the tests."""
    for module in sys.modules[__name__], reference:
        cloudpickle.register_pickle_by_value(module)
    yield
    for module in sys.modules[__name__], reference:
        cloudpickle.unregister_pickle_by_value(module)


def watch(monkeypatch, method, action=lambda count: None):
    """Call `action` with the number of calls before each call of the driver's method. Return their arguments."""
    original, calls = getattr(Driver, method), []

    def watched(self, *arguments):
        action(len(calls))
        calls.append(arguments)
        return original(self, *arguments)

    monkeypatch.setattr(Driver, method, watched)
    return calls


def assert_same_fit(model, X, y, weight=None):
    local = clone(model).fit(X, y, weight)
    for name in "support_", "dual_coef_", "intercept_", "kkt_gap_", "n_iter_":
        assert_array_equal(dense(getattr(model, name)), dense(getattr(local, name)), err_msg=name)
    assert vars(model).keys() == vars(local).keys()
    assert_array_equal(output(pickle.loads(pickle.dumps(model)), X[:20]), output(local, X[:20]))


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_workers_compute_the_sums(client, monkeypatch, kind, storage):
    rounds, model = watch(monkeypatch, "_sums"), kind()
    X, y = data_for(kind, 3000, features=30)
    X, weight = storage(X * (abs(X) > 1.3)), np.arange(3000) % 4
    assert fit_on_dask(client, model, X, y, weight) is model
    assert rounds
    assert_same_fit(model, X, y, weight)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian"])
def test_workers_solve_class_pairs_and_folds(client, monkeypatch, kernel):
    batches, (X, y) = watch(monkeypatch, "_run"), blobs(1500, classes=4)
    model = fit_on_dask(client, SVC(kernel=kernel, probability=True), X, np.array(list("abcd"))[y])
    assert batches
    assert_same_fit(model, X, np.array(list("abcd"))[y])
    assert_array_equal(model.probA_, clone(model).fit(X, y).probA_)


def test_the_core_gets_aligned_arrays(client):
    def record_alignment(dask_worker):
        from svm_ext._cluster import worker

        solve, seen = worker.solve, vars(dask_worker).setdefault("alignment", [])

        def recording(kernels, path, *others):
            worker.solve = solve
            seen.extend(getattr(path[0], name).flags.aligned for name in ("offsets", "row", "target", "bound"))
            return solve(kernels, path, *others)

        worker.solve = recording

    client.run(record_alignment)
    fit_on_dask(client, SVC(), *blobs(1500, classes=4))
    seen = np.concatenate(list(client.run(lambda dask_worker: dask_worker.alignment).values()))
    assert seen.size and seen.all()


def test_a_truncated_kernel_and_equal_rows(client):
    X, y = blobs(9000, features=2)
    X = X.round(2)
    assert_same_fit(fit_on_dask(client, SVC(gamma=100), X, y), X, y)


def test_the_users_own_kernels(client):
    X, y = blobs(1600)
    model = SVC(kernel=lambda A, B: kernel_matrix("poly", A, B, 0.2, 1, 2))
    K = kernel_matrix("poly", X, X, 0.2, 1, 2)
    expected = SVC(kernel="precomputed").fit(K, y).decision_function(K)
    assert abs(fit_on_dask(client, model, X, y).decision_function(X) - expected).max() < 0.01
    assert_same_fit(fit_on_dask(client, SVC(kernel="precomputed"), K, y), K, y)


def test_an_error_on_a_worker_is_raised_here(client):
    def kernel(A, B, home=os.getpid()):  # noqa: B008
        if os.getpid() != home:
            raise OSError("the kernel's own error")
        return A @ B.T

    model = SVC(kernel=kernel)
    with pytest.raises(OSError, match="own error"):
        fit_on_dask(client, model, *blobs(3000))
    assert vars(model) == vars(clone(model))


def test_a_worker_dies_and_another_joins_during_the_sums(client, monkeypatch):
    victim = next(iter(client.run(os.getpid).values()))

    def disturb(count):
        if count == 2:
            psutil.Process(victim).kill()
        if count == 5:  # The nanny has started a new process, which is counted at once.
            client.wait_for_workers(2)
            monkeypatch.setattr("svm_ext._cluster.driver.RECOUNT_SECONDS", 0.05)
            time.sleep(0.1)

    rounds, (X, y) = watch(monkeypatch, "_sums", disturb), blobs(8000, features=10, apart=0.5)
    model = fit_on_dask(client, SVC(), X, y)
    assert len(rounds) > 8
    assert victim not in client.run(os.getpid).values()
    assert_same_fit(model, X, y)


def test_a_worker_dies_during_its_class_pairs(client):
    victim = next(iter(client.run(os.getpid).values()))

    def kill_when_busy():
        while not any(client.processing().values()):
            time.sleep(0.005)
        psutil.Process(victim).kill()

    killer, (X, y) = threading.Thread(target=kill_when_busy, daemon=True), blobs(20_000, classes=5, apart=0.5)
    killer.start()
    model = fit_on_dask(client, SVC(), X, y)
    killer.join(10)
    assert victim not in client.run(os.getpid, on_error="ignore").values()
    assert_same_fit(model, X, y)
    client.wait_for_workers(2)


@pytest.mark.parametrize(("method", "classes"), [("_sums", 2), ("_run", 3)])
def test_ctrl_c_frees_the_workers(client, monkeypatch, method, classes):
    timer = threading.Timer(1, signal.raise_signal, [signal.SIGINT])
    watch(monkeypatch, method, lambda count: count or timer.start())
    model, handler = SVC(C=1000), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            fit_on_dask(client, model, *blobs(150_000, classes, features=4, apart=0))
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert vars(model) == vars(SVC(C=1000))
    for address in client.nthreads():  # The fit would hold its one thread for minutes.
        assert client.submit(abs, -1, workers=[address], pure=False).result(timeout=20) == 1


def test_the_time_limit_holds_on_the_workers(client):
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = fit_on_dask(client, SVC(C=100, time_limit=1e-6), *blobs(9000, classes=3, apart=0.5))
    assert model.fit_status_ == 1


def test_wrong_arguments(client):
    with pytest.raises(TypeError, match="kernel estimator"):
        fit_on_dask(client, LinearSVC(), *blobs())
    with pytest.raises(TypeError, match="Client"):
        fit_on_dask("localhost", SVC(), *blobs())
    with pytest.raises(ValueError, match="requires y"):
        fit_on_dask(client, SVC(), blobs()[0])
