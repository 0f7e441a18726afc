"""OneClassSVM learns a region from unlabelled data. At most a share nu of the training rows fall outside it."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs

from svm_ext import OneClassSVM, plot

X, _ = make_blobs(200, centers=[[-2, -1], [2, 1.5]], cluster_std=0.7, random_state=0)
X = np.vstack([X, np.random.default_rng(0).uniform(-5, 5, (10, 2))])  # ten rows of noise

figure, axes = plt.subplots(1, 2, figsize=(10, 4.5), sharey=True, layout="constrained")
outside = {}
for ax, nu in zip(axes, [0.08, 0.3], strict=True):
    model = OneClassSVM(nu=nu, gamma=0.15).fit(X)
    outside[nu] = np.mean(model.predict(X) == -1)
    plot.margin(model, X, ax=ax).set_title(f"nu = {nu}: {outside[nu]:.1%} outside")

print("The five most unusual rows:", X[model.score_samples(X).argsort()[:5]].round(2), sep="\n")
plt.show()
