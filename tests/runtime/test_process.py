"""A good guest in its process: signals, threads, forks and memory."""

import gc
import os
import signal
import subprocess
import sys
import sysconfig
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from copy import copy
from importlib.metadata import version
from pathlib import Path
from textwrap import dedent

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import ESTIMATORS, blobs, data_for, kernel_matrix, output

from svm_ext import SVC, SVR, LinearSVC, NuSVC, NuSVR, OneClassSVM, SVMGridSearchCV, show_config
from svm_ext._core.runtime.progress import Progress
from svm_ext._core.runtime.thread_pool import ThreadPool
from svm_ext._core.simd import loops as simd
from svm_ext._utils.threads import count_threads

TIME_LIMIT = 5  # So many seconds only tell a call that stopped from one that ran its much longer course.
CORES = joblib.cpu_count()
measures_memory = pytest.mark.skipif(
    sys.platform != "linux" or "LD_PRELOAD" in os.environ, reason="needs Linux and its own allocator"
)


@pytest.fixture
def python(tmp_path):
    """Run a script outside the checkout, and return the words that it prints."""

    def run(script, **environment):
        script = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})\n{dedent(script)}"
        command, environment = [sys.executable, "-c", script], os.environ | environment
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


def thread_ids():
    """Return the threads of this process, or none on a system that does not list them."""
    return set(os.listdir("/proc/self/task")) if sys.platform == "linux" else set()


@contextmanager
def no_threads_left():
    """Expect the threads that the block starts to end with it. The system takes a moment to remove one."""
    before = thread_ids()
    yield
    deadline = time.monotonic() + TIME_LIMIT
    while thread_ids() - before and time.monotonic() < deadline:
        time.sleep(0.001)
    assert not thread_ids() - before


@contextmanager
def interrupted(delay=lambda: time.sleep(0.2)):
    """Press Ctrl-C from another thread after `delay`, and expect the block to end by it."""
    ended, pressed_at = threading.Event(), []

    def press():
        delay()
        if not ended.is_set():
            pressed_at.append(time.monotonic())
            signal.raise_signal(signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore the signal
    thread = threading.Thread(target=press)
    with no_threads_left():
        try:
            with pytest.raises(KeyboardInterrupt):
                thread.start()
                yield
        finally:
            ended.set()
            thread.join()
            signal.signal(signal.SIGINT, handler)
    assert time.monotonic() - pressed_at[0] < TIME_LIMIT


@pytest.fixture(scope="module")
def noise():
    return blobs(200_000, features=20, apart=0)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (SVC(C=1000, n_jobs=1), 2),
        (SVC(C=1000, n_jobs=2), 12),
        (SVC(C=1000, probability=True), 2),
        (SVC(kernel=lambda A, B: kernel_matrix("rbf", A, B)), 2),
        (NuSVC(), 2),
        (SVR(C=1000, kernel="poly"), 2),
        (NuSVR(C=1000), 2),
        (OneClassSVM(), 2),
    ],
    ids=["one thread", "pairs", "probability", "callable", "NuSVC", "SVR", "NuSVR", "OneClassSVM"],
)
def test_ctrl_c_stops_a_fit_and_leaves_no_trace(noise, model, classes):
    before = vars(model).copy()
    with interrupted():
        model.fit(noise[0], np.arange(len(noise[0])) % classes)
    assert vars(model) == before


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(
    ("kernel", "shape"), [("linear", (6000, 400)), ("rbf", (20_000, 8))], ids=["interior point", "active set"]
)
def test_ctrl_c_stops_a_second_order_step(monkeypatch, kernel, shape, n_jobs):
    progress = Progress()
    monkeypatch.setattr("svm_ext._estimators.kernel_base.Progress", lambda: progress)

    def wait_for_a_step():
        """During a step the count of pair updates stands still, although the fit takes processor time."""
        updates, since, deadline = 0, time.process_time(), time.monotonic() + TIME_LIMIT
        while not (updates and time.process_time() - since > 0.03) and time.monotonic() < deadline:
            time.sleep(0.002)
            if progress.n_updates != updates:
                updates, since = progress.n_updates, time.process_time()

    X, y = blobs(shape[0], features=shape[1], apart=0.2)
    model = SVC(kernel=kernel, C=1e6, gamma=0.2, n_jobs=n_jobs)
    before = vars(model).copy()
    with interrupted(wait_for_a_step) if kernel == "linear" else interrupted():
        model.fit(X, y)
    assert vars(model) == before


@pytest.mark.parametrize("parameters", [{}, {"loss": "hinge"}, {"penalty": "l1"}], ids=str)
@pytest.mark.parametrize("shape", [(200_000, 20), (3000, 1500)], ids=["tall", "wide"])
def test_ctrl_c_stops_a_linear_fit(parameters, shape):
    X, model = blobs(shape[0], features=shape[1], apart=0)[0] + 3, LinearSVC(C=1000, **parameters)
    before = vars(model).copy()
    with interrupted():
        model.fit(X, np.arange(len(X)) % 1000)
    assert vars(model) == before


def test_ctrl_c_during_a_refit_keeps_the_last_model(noise):
    X, y = blobs(classes=3)
    model = SVC(C=1000, warm_start=True).fit(X, y)
    expected = model.decision_function(X)
    with interrupted():
        model.fit(*noise)
    assert_array_equal(model.decision_function(X), expected)


def test_ctrl_c_stops_a_prediction():
    X, y = blobs(features=1)
    model, queries = SVR().fit(X, y), np.zeros((2_000_000, 1))
    for name, axis in ("support_", 0), ("support_vectors_", 0), ("dual_coef_", 1):  # far larger than is quick to fit
        setattr(model, name, getattr(model, name).repeat(2000, axis))
    model.n_support_ = model.n_support_ * 2000
    expected = model.predict(X[:3])
    with interrupted():
        model.predict(queries)
    assert_array_equal(model.predict(X[:3]), expected)


def test_ctrl_c_stops_a_search(noise):
    search = SVMGridSearchCV(SVC(gamma=0.1), {"C": [100, 1000]}, cv=2)
    with interrupted(lambda: time.sleep(0.4)):
        search.fit(*noise)
    assert not hasattr(search, "cv_results_")


def test_other_threads_run_during_a_fit(noise):
    def take_many_turns():
        for _ in range(400):  # each needs the GIL
            time.sleep(0.001)

    start = time.monotonic()
    with interrupted(take_many_turns):
        SVC(C=1000, n_jobs=1).fit(*noise)
    assert time.monotonic() - start < TIME_LIMIT


def test_concurrent_fits_and_predictions_change_no_bit():
    def run(kind):
        X, y = data_for(kind, 1000, classes=3)
        return output(kind(n_jobs=2).fit(X, y), X)

    X, y = blobs(1000, 3)
    shared = SVC().fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        fits, predictions = pool.map(run, ESTIMATORS), list(pool.map(shared.decision_function, np.split(X, 8)))
    for kind, found in zip(ESTIMATORS, fits, strict=True):
        assert_array_equal(found, run(kind))
    assert_array_equal(np.vstack(predictions), shared.decision_function(X))


def test_threads_share_a_model_from_its_first_prediction_on():
    """Without the GIL, they prepare it at the same moment."""
    X, y = blobs(2000, 3, apart=0.5)
    model = SVC(n_jobs=2).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            for found in pool.map(copy(model).predict, [X] * 4):
                assert_array_equal(found, model.predict(X))


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a fork can copy a lock of the sanitizer while it is held")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")
def test_fork_after_and_during_a_threaded_fit(python):
    script = """
        import os, signal, threading
        from reference import blobs
        from svm_ext import SVC

        X, y = blobs(1500, features=20)
        def fit():
            return [SVC(kernel=k, n_jobs=2).fit(X, y).decision_function(X).tolist() for k in ("rbf", "linear")]

        expected = fit()
        for busy in False, True:
            thread = threading.Thread(target=fit if busy else None)
            thread.start()
            if (child := os.fork()) == 0:
                signal.alarm(30)
                os._exit(fit() != expected)
            print(os.waitpid(child, 0)[1])
            thread.join()
    """
    assert python(script) == ["0", "0"]


@pytest.mark.parametrize(
    ("n_jobs", "limit", "expected"),
    [
        (None, "", CORES),
        (None, "1", 1),
        (None, "1,4", 1),
        (None, "9999", CORES),
        (None, "0", CORES),
        (None, "many", CORES),
        (3, "1", 3),
        (10**10, "", 4 * CORES),
        (-1, "1", CORES),
        (-2, "", max(1, CORES - 1)),
        (-9999, "", 1),
    ],
)
def test_thread_count(monkeypatch, n_jobs, limit, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert count_threads(n_jobs) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs processor affinity")
def test_thread_count_follows_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert count_threads(None) == count_threads(-1) == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_joblib_workers_share_the_cores(monkeypatch, backend):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    default, explicit = joblib.Parallel(2, backend=backend)(joblib.delayed(count_threads)(n) for n in (None, 3))
    assert 1 <= default <= max(1, CORES // 2) and explicit == 3


@pytest.mark.parametrize(("configured", "expected"), [(1, 1), (2, min(2, CORES)), (-1, CORES)])
def test_thread_count_follows_the_configuration_of_joblib(monkeypatch, configured, expected):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with joblib.parallel_config(n_jobs=configured):
        assert (count_threads(None), count_threads(3)) == (expected, 3)
    assert count_threads(None) == CORES


def test_a_task_of_a_dask_worker_in_this_process_gets_one_thread(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    options = {"processes": False, "dashboard_address": None, "host": "127.0.0.1", "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=1, **options) as cluster, distributed.Client(cluster) as client:
        assert client.gather(client.map(count_threads, [None, 3])) == [1, 3]
        assert count_threads(None) == CORES


@pytest.fixture
def pools(monkeypatch):
    """The thread pools that the library makes."""
    made = []
    monkeypatch.setattr("svm_ext._utils.threads.ThreadPool", lambda count: made.append(ThreadPool(count)) or made[-1])
    return made


@pytest.mark.parametrize(("n", "n_jobs", "size"), [(3000, 1, 1), (3000, 3, 3), (50, 3, 1)])
def test_threads_start_only_where_they_pay_and_end_with_the_call(pools, n, n_jobs, size):
    X, y = blobs(n)
    with no_threads_left():
        SVC(n_jobs=n_jobs).fit(X, y).predict(X)
    assert [pool.size for pool in pools] == [size, size]


def refuse_to_start(function, arguments):
    raise RuntimeError("can't start new thread")


@pytest.mark.parametrize("start", [refuse_to_start, lambda function, arguments: 0], ids=["refused", "never runs"])
def test_a_fit_does_without_threads_that_fail_to_start(monkeypatch, start):
    X, y = blobs(3000)
    expected = SVC(n_jobs=1).fit(X, y).decision_function(X)
    monkeypatch.setattr("_thread.start_new_thread", start)
    assert_array_equal(SVC(n_jobs=3).fit(X, y).decision_function(X), expected)


def test_fit_leaves_global_state_alone():
    def state():
        return joblib.hash(np.random.get_state()), np.geterr()  # noqa: NPY002

    before = state()
    SVC(kernel="linear", C=1e4, probability=True).fit(*blobs(1500))
    assert state() == before


def test_fits_in_threads_leave_the_threads_of_blas_alone():
    threadpoolctl = pytest.importorskip("threadpoolctl")
    blas = threadpoolctl.ThreadpoolController().select(user_api="blas")

    def counts():
        return tuple(library["num_threads"] for library in blas.info())

    def fit(seed):
        X, y = blobs(400, features=6, apart=0.3, seed=seed)
        SVC(kernel=["linear", "rbf"][seed % 2], C=1e5, gamma=0.05).fit(X, y)

    with blas.limit(limits=2), ThreadPoolExecutor(3) as executor:
        seen = {counts()}
        fits = [executor.submit(fit, seed) for seed in range(8)]
        while wait(fits, timeout=0.002).not_done:
            seen.add(counts())
        seen.add(counts())
    assert [future.exception() for future in fits] == [None] * 8
    assert len(seen) == 1


class KernelError(Exception):
    pass


@pytest.mark.usefixtures("tiled_callables")
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_exception_in_a_callable_kernel_reaches_the_caller(kind):
    def kernel(A, B):
        nonlocal calls
        if (calls := calls + 1) > allowed:
            raise KernelError
        return kernel_matrix("rbf", A, B)

    (X, y), calls, allowed = data_for(kind, 400, classes=3), 0, np.inf
    model = kind(kernel=kernel).fit(X, y)
    needed, expected = calls, output(model, X)
    for allowed in 0, needed // 2, needed - 1:  # noqa: B007
        calls = 0
        with pytest.raises(KernelError):
            model.fit(X, y)
    with pytest.raises(KernelError):
        model.predict(X)
    allowed = np.inf
    assert_array_equal(output(model, X), expected)


def test_discarded_models_leave_no_python_objects():
    X, y = blobs(300, 3, features=50)

    def traced_after(rounds):
        for _ in range(rounds):
            SVC(probability=True).fit(X, y).predict_proba(X)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before = traced_after(2)
        assert traced_after(10) - before < X.nbytes
    finally:
        tracemalloc.stop()


@measures_memory
def test_discarded_models_leave_no_memory(python):
    script = """
        from resource import getpagesize
        from reference import ESTIMATORS, data_for

        for rounds in 2, 8:
            for kind in ESTIMATORS * rounds:
                X, y = data_for(kind, 600, features=200)
                kind(n_jobs=2).fit(X, y).predict(X)
            print(int(open("/proc/self/statm").read().split()[1]) * getpagesize())
    """
    before, after = map(int, python(script, MALLOC_MMAP_THRESHOLD_="65536"))  # so that freed arrays are returned
    assert after - before < 10e6  # a copy of X for each fit would make 38 MB


@measures_memory
def test_running_out_of_memory_is_a_memory_error(python):
    script = """
        import resource, signal
        from reference import blobs
        from svm_ext import SVC

        def fit(spare, X, y, **parameters):
            model, limits = SVC(n_jobs=2, **parameters), resource.getrlimit(resource.RLIMIT_AS)
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            signal.alarm(20)  # This ends the process if the fit hangs.
            if spare is not None:
                resource.setrlimit(resource.RLIMIT_AS, (used + int(spare * 2**20), limits[1]))
            try:
                return model.fit(X, y).fit_status_
            except MemoryError:
                return "half-fitted" if hasattr(model, "classes_") else "MemoryError"
            finally:
                resource.setrlimit(resource.RLIMIT_AS, limits)

        def report(spares, data, **parameters):
            print(",".join(str(fit(spare, *data, **parameters)) for spare in [*spares, None]))

        fit(None, *blobs(2000, features=100, apart=8))
        report([0, 4, 12, 20, 28, 36, 44, 60], blobs(30_000, features=100, apart=8))
        # These two are ill-conditioned, and take second-order steps.
        report([0, 0.5, 1, 2, 3, 4, 6, 9, 12, 24], blobs(5000, features=30, apart=0.3), kernel="linear", C=1e4)
        report([0, 0.5, 1, 2, 3, 4, 6, 9], blobs(500, features=5, apart=0.3), C=1e6, gamma=0.1)
    """
    # Another arena would hold address space in reserve, and so would freed arrays below the threshold.
    reports = python(script, MALLOC_ARENA_MAX="1", MALLOC_MMAP_THRESHOLD_="65536")
    assert len(reports) == 3
    for outcomes in (report.split(",") for report in reports):
        assert set(outcomes) <= {"MemoryError", "0"} and outcomes[-1] == "0"
    assert reports[0].startswith("MemoryError")


def test_instruction_set_comes_from_the_environment(python):
    script = """
        try:
            import svm_ext
        except ValueError as error:
            print(error)
    """
    assert f"SVM_EXT_SIMD must be one of {simd.available()}" in " ".join(python(script, SVM_EXT_SIMD="mmx"))
    printed = python("import svm_ext; svm_ext.show_config()", SVM_EXT_SIMD="baseline")
    assert "instruction set: baseline" in " ".join(printed)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free-threaded Python")
def test_the_import_leaves_the_gil_off(python):
    assert python("import svm_ext; print(sys._is_gil_enabled())") == ["False"]


def test_show_config(capsys, monkeypatch, instruction_set):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    show_config()
    facts = dict(line.strip().split(": ", 1) for line in capsys.readouterr().out.splitlines())
    assert facts["instruction set"].split()[0] == instruction_set
    assert (facts["threads"], facts["svm_ext"], facts["numpy"]) == ("1", version("svm_ext"), np.__version__)
