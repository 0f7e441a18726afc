"""The linear estimators' problems, stated in NumPy."""

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from svm_ext import LinearSVC, LinearSVR

PROBLEMS = {
    "squared hinge": LinearSVC(),
    "hinge": LinearSVC(loss="hinge"),
    "l1": LinearSVC(penalty="l1"),
    "regression": LinearSVR(epsilon=0.2),
    "squared regression": LinearSVR(epsilon=0.2, loss="squared_epsilon_insensitive"),
}


def data_of(model, rows, features, classes=2, density=1, seed=0):
    """Rows of about unit length, and a noisy linear rule. The first rows have every class."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, features)) / np.sqrt(features * density)
    if density < 1:
        X = sp.csr_array(X * (rng.random(X.shape) < density))
    scores = X @ rng.standard_normal((features, classes)) + 0.5 * rng.standard_normal((rows, classes))
    if not is_classifier(model):
        return X, scores[:, 0] + 1
    return X, np.append(np.arange(classes), scores.argmax(axis=1)[classes:])


def weights_of(model):
    coef = np.atleast_2d(model.coef_)
    return np.column_stack([coef, np.zeros(len(coef)) + model.intercept_ / model.intercept_scaling])


def objectives(model, X, y, weight=1):
    W = weights_of(model)
    values = X @ W[:, :-1].T + model.intercept_
    if is_classifier(model):
        miss = 1 - np.where(y[:, None] == model.classes_[-len(W) :], values, -values)
    else:
        miss = abs(values - y[:, None]) - model.epsilon
    penalty = abs(W).sum(axis=1) if getattr(model, "penalty", "") == "l1" else (W**2).sum(axis=1) / 2
    return penalty + model.C * (weight * np.maximum(miss.T, 0) ** (1 + model.loss.startswith("squared"))).sum(axis=1)
