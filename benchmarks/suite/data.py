"""Generated data, and public LIBSVM-format sets from the folder SVM_EXT_DATA."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_svmlight_file, make_classification, make_friedman1
from sklearn.preprocessing import normalize, scale

Loader = Callable[[], tuple[Any, np.ndarray]]


def rows(count: int) -> int:
    """SVM_EXT_ROWS caps every size, which makes a quick check that the suite runs."""
    return min(count, int(os.environ.get("SVM_EXT_ROWS", count)))


def public(name: str, count: int = 10**9, *, sparse: bool = False, standardise: str = "") -> Loader:
    """A file of that name, shuffled. `standardise` may hold "X" and "y"."""

    def load() -> tuple[Any, np.ndarray]:
        if "SVM_EXT_DATA" not in os.environ or not (path := Path(os.environ["SVM_EXT_DATA"], name)).exists():
            raise NotImplementedError(f"SVM_EXT_DATA has no {name}")  # asv skips the case
        X, y = load_svmlight_file(path)
        kept = np.random.default_rng(0).permutation(len(y))[: rows(count)]
        X, y = X[kept] if sparse else X[kept].toarray(), y[kept]
        if sparse:  # scikit-learn's SVMs take only 32-bit indices
            X = sp.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
        return scale(X) if "X" in standardise else X, scale(y) if "y" in standardise else y

    return load


def clusters(count: int, features: int, classes: int = 2, unevenness: float = 0, flipped: float = 0.01) -> Loader:
    """Overlapping Gaussian clusters. The features' scales span `unevenness` orders of magnitude."""

    def load() -> tuple[Any, np.ndarray]:
        informative = min(features, 12)
        X, y = make_classification(
            rows(count),
            features,
            n_informative=informative,
            n_redundant=0,
            n_classes=classes,
            flip_y=flipped,
            random_state=0,
        )
        return scale(X) * np.logspace(0, unevenness, features), y

    return load


def surface(count: int) -> Loader:
    def load() -> tuple[Any, np.ndarray]:
        X, y = make_friedman1(rows(count), noise=1, random_state=0)
        return scale(X), scale(y)

    return load


def terrain(count: int) -> Loader:
    """Noisy heights on a map, whose features are far smaller than the map."""

    def load() -> tuple[Any, np.ndarray]:
        rng, n = np.random.default_rng(0), rows(count)
        X = rng.uniform(-2, 2, (n, 2))
        return X, scale(np.sin(X @ rng.normal(0, 6, (2, 30))).sum(axis=1)) + rng.normal(0, 0.1, n)

    return load


def documents(count: int, words: int = 20_000, length: int = 80, classes: int = 2) -> Loader:
    """Bags of Zipf-distributed words, labelled by a noisy linear rule."""

    def load() -> tuple[Any, np.ndarray]:
        rng, n = np.random.default_rng(0), rows(count)
        used = (words ** rng.random(n * length)).astype(int)
        X = normalize(sp.csr_matrix((np.ones(n * length), (np.arange(n).repeat(length), used)), (n, words)).sqrt())
        if classes > 2:
            return X, (X @ rng.standard_normal((words, classes)) + 0.2 * rng.standard_normal((n, classes))).argmax(1)
        score = X @ rng.standard_normal(words) + 0.2 * rng.standard_normal(n)
        return X, (score > np.median(score)).astype(int)

    return load


def embeddings(count: int, classes: int | None, topics: int = 120, features: int = 384) -> Loader:
    """Unit rows of float32 around many topics. A topic decides the class, or else a standardised target."""

    def load() -> tuple[Any, np.ndarray]:
        rng, n = np.random.default_rng(0), rows(count)
        topic, spectrum = np.arange(n) % topics, np.arange(1, features + 1) ** -0.4
        X = (rng.standard_normal((topics, features))[topic] + 2 * rng.standard_normal((n, features))) * spectrum
        return normalize(X).astype(np.float32), scale(topic) if classes is None else topic % classes

    return load


def scans(count: int, voxels: int = 50_000) -> Loader:
    """A few very long rows of float32 noise, with a faint difference between two classes."""

    def load() -> tuple[Any, np.ndarray]:
        X = np.random.default_rng(0).standard_normal((rows(count), rows(voxels)), np.float32)
        y = np.arange(len(X)) % 2
        X[y == 1, ::200] += 0.2
        return X, y

    return load


def fingerprints(count: int, bits: int = 2048) -> Loader:
    """Boolean rows with about 50 bits set, labelled by a noisy linear rule."""

    def load() -> tuple[Any, np.ndarray]:
        rng, n = np.random.default_rng(0), rows(count)
        X = rng.random((n, bits), np.float32) < 7 / np.arange(7, bits + 7)
        score = X @ rng.standard_normal(bits) + rng.standard_normal(n)
        return X, (score > np.quantile(score, 0.8)).astype(int)

    return load


def histograms(count: int, bins: int = 256) -> Loader:
    def load() -> tuple[Any, np.ndarray]:
        X, y = embeddings(count, 10, topics=20, features=bins)()
        return normalize(np.exp(8.0 * X.astype(float)), "l1"), y

    return load
