"""The mathematics in naive NumPy, and small data sets. Nothing here uses the library's internals."""

from itertools import combinations
from math import fsum

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from svm_ext import SVC, SVR, NuSVC, NuSVR, OneClassSVM

ESTIMATORS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
KERNELS = ["linear", "poly", "rbf", "sigmoid"]
MORE_KERNELS = ["laplacian", "chi2", "cosine", "tanimoto", "intersection"]  # LIBSVM lacks these.
AT_BOUND = 1e-9


def blobs(n=120, classes=2, features=4, apart=1.5, seed=0):
    y = np.arange(n) % classes
    X = np.random.default_rng(seed).standard_normal((n, features))
    X[np.arange(n), y % features] += apart * (1 + y // features)
    return X, y


def wave(n=120, features=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, features))
    return X, np.sin(X[:, 0]) + 0.5 * X[:, -1] + 0.2 * rng.standard_normal(n)


def data_for(estimator, n=120, classes=2, features=4, seed=0):
    kind = estimator if isinstance(estimator, type) else type(estimator)
    return blobs(n, classes, features, seed=seed) if kind in (SVC, NuSVC) else wave(n, features, seed)


def dense(array):
    return array.toarray() if sp.issparse(array) else np.asarray(array)


def output(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)


def kernel_matrix(kind, A, B, gamma=1.0, coef0=0.0, degree=3):
    A, B = dense(A).astype(float), dense(B).astype(float)
    if kind == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if kind == "linear":
        return A @ B.T
    if kind == "laplacian":
        return np.exp(-gamma * cdist(A, B, "cityblock"))
    if kind == "chi2":
        return np.exp(-gamma * np.array([((a - B) ** 2 / np.where(a + B, a + B, 1)).sum(axis=1) for a in A]))
    if kind == "intersection":
        return np.array([np.minimum(a, B).sum(axis=1) for a in A])
    if kind in ("cosine", "tanimoto"):
        products, a, b = A @ B.T, (A**2).sum(axis=1)[:, None], (B**2).sum(axis=1)
        whole = np.sqrt(a * b) if kind == "cosine" else a + b - products
        return np.divide(products, whole, out=np.full_like(products, kind == "tanimoto"), where=whole > 0)
    inner = gamma * (A @ B.T) + coef0
    return inner**degree if kind == "poly" else np.tanh(inner)


def gram(model, A, B):
    """The model's kernel. Its gamma must be a number."""
    return kernel_matrix(model.kernel, A, B, model.gamma, model.coef0, model.degree)


def pair_coefficients(model, y):
    """For each class pair: its rows, their signs, and their coefficients, positive for the first class."""
    label, coefficients = np.searchsorted(model.classes_, y), dense(model.dual_coef_)
    for i, j in combinations(range(len(model.classes_)), 2):
        beta = np.zeros(len(y))
        for own, row in ((i, j - 1), (j, i)):
            mine = label[model.support_] == own
            beta[model.support_[mine]] = coefficients[row, mine]
        rows = np.flatnonzero((label == i) | (label == j))
        yield rows, np.where(label[rows] == i, 1.0, -1.0), beta[rows] * (-1 if len(model.classes_) == 2 else 1)


def kkt_gaps(model, K, y, weight=None):
    """Assert that the model is feasible, and return each problem's largest violation."""
    weight = np.ones(len(K)) if weight is None else np.asarray(weight, float)
    if isinstance(model, SVC | NuSVC):
        weight = weight * model.class_weight_[np.searchsorted(model.classes_, y)]
        pairs = pair_coefficients(model, y)
        return np.array([_pair_gap(model, K[np.ix_(rows, rows)], *pair, weight[rows]) for rows, *pair in pairs])
    beta = np.zeros(len(K))
    beta[model.support_] = dense(model.dual_coef_)[0]
    if isinstance(model, OneClassSVM):
        return np.array([_gap(-K @ beta, beta, weight, model.nu * weight.sum())])
    residual, bound = y - K @ beta, np.where(weight > 0, model.C, 0) * weight
    up, down = np.maximum(beta, 0), np.minimum(beta, 0)
    if isinstance(model, NuSVR):
        total = model.nu * bound.sum() / 2
        if up.sum() > total * (1 - AT_BOUND):
            return np.array([max(_gap(residual, up, bound, total), _gap(residual, down, -bound, -total))])
    epsilon = getattr(model, "epsilon", 0)
    gap = _gap(np.r_[residual - epsilon, residual + epsilon], np.r_[up, down], np.r_[bound, -bound], 0)
    # With pull to spare NuSVR's tube has no width. Its two groups then overlap, and each has its own gap.
    return np.array([gap / 2 if isinstance(model, NuSVR) else gap])


def _pair_gap(model, K, sign, beta, weight):
    if isinstance(model, SVC):
        return _gap(sign - K @ beta, beta, sign * np.where(weight > 0, model.C, 0) * weight, 0)
    half = model.nu * weight.sum() / 2
    beta = beta * 2 * half / abs(beta).sum()
    return max(_gap(-(K @ beta)[sign == s], beta[sign == s], s * weight[sign == s], s * half) for s in (1, -1))


def _gap(gradient, beta, bound, total):
    """The largest violating pair among variables that lie between zero and their bounds."""
    low, high, slack = np.minimum(bound, 0), np.maximum(bound, 0), AT_BOUND * abs(beta)
    assert np.all((beta >= low - slack) & (beta <= high + slack)), "a coefficient is outside its box"
    assert abs(beta.sum() - total) <= AT_BOUND * abs(beta).sum() + 1e-12, "the coefficients have the wrong sum"
    top, bottom = gradient[beta < high - slack], gradient[beta > low + slack]
    return max(0.0, top.max(initial=-np.inf) - bottom.min(initial=np.inf))


class FactoredGram:
    """The matrix Z M Z', for `kkt_gaps` on more rows than a whole matrix could have."""

    def __init__(self, Z, M):
        self.Z, self.M = Z, M

    @classmethod
    def of(cls, model, X):
        """Factor the model's kernel among dense rows. Unless it is linear, few of the rows may be distinct."""
        if model.kernel == "linear":
            return cls(X, np.eye(X.shape[1]))
        distinct, which = np.unique(X, axis=0, return_inverse=True)
        copies = sp.csr_array((np.ones(len(X)), (np.arange(len(X)), which.ravel())))
        return cls(copies, gram(model, distinct, distinct))

    def __len__(self):
        return self.Z.shape[0]

    def __neg__(self):
        return FactoredGram(self.Z, -self.M)

    def __matmul__(self, beta):
        # A plain sum over thousands of equal rows would collect more error than the library's own.
        sums = self.Z.T @ beta if sp.issparse(self.Z) else [fsum(column * beta) for column in self.Z.T]
        return self.Z @ (self.M @ sums)

    def __getitem__(self, rows_and_columns):
        return FactoredGram(self.Z[rows_and_columns[0].ravel()], self.M)


def gram_of_wide_rows(model, X):
    """The model's kernel among rows that are near the origin, and too wide to be made dense or compared one by one."""
    if model.kernel in MORE_KERNELS:
        return gram(model, X, X)
    products = dense(X @ X.T)
    if model.kernel == "rbf":
        norms = products.diagonal()
        return np.exp(-model.gamma * (norms[:, None] + norms - 2 * products))
    if model.kernel == "linear":
        return products
    inner = model.gamma * products + model.coef0
    return inner**model.degree if model.kernel == "poly" else np.tanh(inner)


def equal_valued_rows(lengths, width, seed=0):
    """Sparse rows of unit length. Each has the given number of nonzeros, and they are all equal."""
    rng, lengths = np.random.default_rng(seed), np.asarray(lengths)
    features = np.concatenate([np.sort(rng.choice(width, length, replace=False)) for length in lengths])
    return sp.csr_array(((lengths**-0.5).repeat(lengths), features, np.r_[0, lengths.cumsum()]), (len(lengths), width))
