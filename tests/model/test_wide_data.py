"""Memory follows the stored values, and not the number of columns or of class pairs times columns."""

import subprocess
import sys
from textwrap import dedent

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="this needs /proc and an enforced RLIMIT_DATA")

PRELUDE = """
import resource
import numpy as np
import scipy.sparse as sp
from numpy.testing import assert_allclose
from svm_ext import SVC, SVR

def bags(n, length, width):
    columns = np.sort(np.random.default_rng(0).integers(0, width - 1, (n, length)))
    X = sp.csr_array((np.full(n * length, length**-0.5), columns.ravel(), length * np.arange(n + 1)), (n, width))
    X.sum_duplicates()
    return X

def allow(megabytes):
    with open("/proc/self/status") as status:
        used = next(int(line.split()[1]) for line in status if line.startswith("VmData")) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (used + megabytes * 2**20, resource.getrlimit(resource.RLIMIT_DATA)[1]))
"""


def run(script):
    """In a process of its own, so that a huge allocation is a MemoryError and harms nothing."""
    command = [sys.executable, "-c", PRELUDE + dedent(script)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=sys.prefix)
    assert result.returncode == 0, result.stderr


def test_a_constant_column_among_two_billion_hashed_ones():
    run("""
        X, y = bags(300, 12, 2**31 - 1), np.arange(300) % 3
        constant = np.full(300, 1e5), np.full(300, 2**31 - 2), np.arange(301)
        X = X + sp.csr_array(constant, X.shape)
        narrow = sp.csr_array((X.data, np.unique(X.indices, return_inverse=True)[1], X.indptr))
        allow(300)
        for kernel in "rbf", "linear":
            found, expected = (SVC(kernel=kernel, gamma=0.5, tol=1e-8, n_jobs=2).fit(Z, y) for Z in (X, narrow))
            assert_allclose(found.decision_function(X), expected.decision_function(narrow), atol=1e-5)
        assert found.coef_.shape == (3, 2**31 - 1)
    """)


def test_wide_queries_to_a_model_without_support_vectors():
    run("""
        X = bags(700, 5, 2**27)
        allow(300)
        for kernel in "rbf", "linear", "poly":
            model = SVR(kernel=kernel, epsilon=2, n_jobs=2).fit(X, 5 + np.arange(700) % 2)
            assert len(model.support_) == 0
            assert_allclose(model.predict(X), 5.5)
    """)


def test_a_linear_model_of_many_sparse_classes():
    """The weights of all pairs would have 34 million nonzero values, although there are fewer pairs than vectors."""
    run("""
        X, y = bags(1920, 300, 2**22), np.arange(1920) % 60
        model = SVC(kernel="linear", C=10, n_jobs=2).fit(X, y)
        allow(200)
        assert (model.predict(X[:20]) == y[:20]).all()
    """)
