import os
import sys
from pathlib import Path

import pytest

# The checkout's svm_ext/ has no compiled core, and would shadow the installed package.
ROOT = Path(__file__).resolve().parent.parent
sys.path[:] = [entry for entry in sys.path if Path(entry or ".").resolve() != ROOT]


def pytest_addoption(parser):
    parser.addoption("--random-problems", type=int, default=250, help="how many random problems to solve")


@pytest.fixture(autouse=sys.platform == "win32" and "WINEPREFIX" in os.environ)
def without_loky(monkeypatch):
    def skip(*arguments, **options):
        pytest.skip("joblib's worker processes hang under Wine")

    monkeypatch.setattr("joblib.externals.loky.ProcessPoolExecutor.submit", skip)


@pytest.fixture
def pool():
    from svm_ext._utils.threads import thread_pool

    with thread_pool(2) as pool:
        yield pool


@pytest.fixture
def tiled_callables(monkeypatch):
    """Ask a callable kernel for tiles from 100 rows on, as large fits do."""
    monkeypatch.setattr("svm_ext._kernels.user.ONE_CALL", 100**2)


@pytest.fixture(params=["avx512", "avx2", "baseline"])
def instruction_set(request):
    from svm_ext._core.simd import loops as simd

    if request.param not in simd.available():
        pytest.skip(f"this processor has no {request.param}")
    before = simd.current()
    simd.use(request.param)
    yield request.param
    simd.use(before)
