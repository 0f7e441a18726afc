"""Units and sizes at the ends of what floats and indices hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import blobs, kernel_matrix, output, wave

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from svm_ext._core.kernels.formula_kernel import FormulaKernel
from svm_ext._core.kernels.matrix_kernel import MatrixKernel
from svm_ext._core.kernels.points import Points
from svm_ext._kernels.spec import KernelSpec


@pytest.mark.parametrize("unit", [1e-12, 1e-25, 1e-45, 1e-120])
@pytest.mark.parametrize("kind", [SVR, NuSVR])
def test_a_tiny_unit_of_the_target_scales_the_prediction(kind, unit):
    X, y = wave(400)
    scaled = kind(C=unit, **({"epsilon": 0.1 * unit} if kind is SVR else {})).fit(X, y * unit)
    assert_allclose(scaled.predict(X) / unit, kind().fit(X, y).predict(X), atol=0.01)


@pytest.mark.parametrize("unit", [1e-12, 1e-25, 1e-45, 1e-120])
@pytest.mark.parametrize("kind", [NuSVC, OneClassSVM])
def test_a_tiny_unit_of_the_weights_keeps_the_boundary(kind, unit):
    X, y = blobs(400)
    scaled, plain = output(kind().fit(X, y, np.full(400, unit)), X), output(kind().fit(X, y), X)
    assert_allclose(scaled / abs(scaled).max(), plain / abs(plain).max(), atol=0.01)


@pytest.mark.parametrize("unit", [1e-60, 1e-20, 1e20, 1e60])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_the_unit_of_the_features_changes_nothing(kernel, unit):
    X, y = blobs(500)
    scaled = SVC(kernel=kernel, C=unit**-2 if kernel == "linear" else 1).fit(X * unit, y)
    assert_allclose(output(scaled, X * unit), output(SVC(kernel=kernel).fit(X, y), X), atol=0.02)


def test_offsets_past_32_bits(tmp_path, pool):
    """The file is sparse, so it takes next to no disk or memory."""
    values = np.memmap(tmp_path / "values", np.float64, "w+", shape=2**31 + 64)
    X, start = np.arange(12.0).reshape(3, 4), np.array([0, 2**31 - 2, 2**31 + 50])
    values[start[:, None] + np.arange(4)] = X
    points = Points(values, None, start, start + 4, 4)
    points.measure("rbf", pool)
    rbf = FormulaKernel(KernelSpec("rbf", 0.01), points, points)
    assert_allclose(rbf.values(pool, range(3), range(3)), kernel_matrix("rbf", X, X, 0.01))
    assert_allclose(MatrixKernel(values, start, np.arange(4)).values(pool, range(3), range(4)), X)
