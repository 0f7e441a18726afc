"""A hard margin gives way to a single stray point. A soft margin pays for it, and stays wide."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs

from svm_ext import SVC, diagnose, plot

X, y = make_blobs(60, centers=[[-2, -1], [2, 1]], cluster_std=0.7, random_state=0)
X, y = np.vstack([X, [-0.9, 1.2]]), np.append(y, 1)  # the stray

figure, axes = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
reports = {}
for ax, (name, C) in zip(axes, {"Hard": np.inf, "Soft": 0.2}.items(), strict=True):
    model = SVC(kernel="linear", C=C).fit(X, y)
    reports[name] = diagnose(model, X, y)
    print(f"{name} margin, C = {C}\n{reports[name]}\n")
    plot.margin(model, X, y, ax=ax).set_title(f"{name} margin, C = {C}: width {reports[name].margin_width[0]:.2f}")
plt.show()
