"""C and nu are two dials on one family of models: C prices the margin errors, and nu limits their share.

For each data set, a search picks the kernel and C. A NuSVC with the matching nu then draws the same boundary.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs, make_circles

from svm_ext import SVC, NuSVC, SVMGridSearchCV, diagnose, plot

datasets = {
    "Blobs": make_blobs(120, centers=[[-1, -1], [1, 1]], cluster_std=0.9, random_state=0),
    "Circles": make_circles(120, noise=0.12, factor=0.5, random_state=0),
}

figure, axes = plt.subplots(2, 3, figsize=(13, 7.5), layout="constrained")
kernels, differences = {}, {}
for row, (name, (X, y)) in zip(axes, datasets.items(), strict=True):
    grid = {"C": [0.03, 0.1, 0.3, 1], "kernel": ["linear", "poly", "rbf"]}
    search = SVMGridSearchCV(SVC(degree=2), grid).fit(X, y)
    by_C, kernels[name] = search.best_estimator_, search.best_params_["kernel"]

    nu = abs(by_C.dual_coef_).sum() / (by_C.C * len(X))  # the mean coefficient, as a share of its bound
    by_nu = NuSVC(nu=nu, kernel=by_C.kernel, degree=2).fit(X, y)
    differences[name] = np.max(abs(by_C.decision_function(X) - by_nu.decision_function(X)))
    print(f"{name}: the decision values differ by at most {differences[name]:.1e}\n{diagnose(by_nu, X, y)}\n")

    plot.search(search, ax=row[0]).set_title(name)
    plot.margin(by_C, X, y, ax=row[1]).set_title(f"SVC, {by_C.kernel}, C = {by_C.C}")
    plot.margin(by_nu, X, y, ax=row[2]).set_title(f"NuSVC, {by_C.kernel}, nu = {nu:.2f}")
plt.show()
