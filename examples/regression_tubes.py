"""Errors inside the tube are free, so a wider tube needs fewer support vectors. NuSVR finds the width itself."""

import matplotlib.pyplot as plt
import numpy as np

from svm_ext import SVR, NuSVR, plot

random = np.random.default_rng(0)
X = random.uniform(0, 2 * np.pi, (100, 1))
y = np.sin(X[:, 0]) + random.normal(0, 0.2, len(X))
models = {f"SVR, epsilon = {epsilon}": SVR(C=10, epsilon=epsilon) for epsilon in (0.05, 0.3, 0.8)}
models["NuSVR, nu = 0.2"] = NuSVR(C=10, nu=0.2)

figure, axes = plt.subplots(2, 2, figsize=(10, 7), sharex=True, sharey=True, layout="constrained")
for ax, (name, model) in zip(axes.flat, models.items(), strict=True):
    plot.tube(model.fit(X, y), X, y, ax=ax).set_title(f"{name}: {len(model.support_)} support vectors")
plt.show()
