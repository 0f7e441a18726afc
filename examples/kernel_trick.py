"""A kernel is a dot product of features that are never built. Here is one model, fitted in four ways."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

from svm_ext import SVC, plot

X, y = make_circles(120, noise=0.08, factor=0.5, random_state=0)


def lift(X):
    """The polynomial features for which lift(a) . lift(b) = (a . b) ** 2."""
    return np.column_stack([X[:, 0] ** 2, X[:, 1] ** 2, np.sqrt(2) * X[:, 0] * X[:, 1]])


def kernel(A, B):
    return (A @ B.T) ** 2


ways = {
    "polynomial kernel": (SVC(kernel="poly", degree=2, gamma=1), X),
    "explicit features": (SVC(kernel="linear"), lift(X)),
    "precomputed kernel": (SVC(kernel="precomputed"), kernel(X, X)),
    "callable kernel": (SVC(kernel=kernel), X),
}
values = {}
for name, (model, data) in ways.items():
    values[name] = model.set_params(C=10, tol=1e-8).fit(data, y).decision_function(data)
    print(f"{name:>18}: {values[name][:4].round(5)}")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.6), layout="constrained")
plot.margin(ways["polynomial kernel"][0], X, y, ax=left)
left.set(title="A curve in the data", xlabel="$x_1$", ylabel="$x_2$")
squares = lift(X)[:, :2]  # circles hardly need the third feature, and two can be drawn
plot.margin(SVC(kernel="linear", C=10).fit(squares, y), squares, y, ax=right)
right.set(title="A line in their squares", xlabel="$x_1^2$", ylabel="$x_2^2$")
plt.show()
