"""Draw a classifier's margin and a regression's tube. Give a file name to save the picture instead of showing it."""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

from svm_ext import SVC, SVR, plot

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")

X, y = make_moons(150, noise=0.16, random_state=0)
classifier = SVC(C=5, gamma=1).fit(X, y)
plot.margin(classifier, X, y, ax=left).set_title("SVC")

random = np.random.default_rng(0)
x = random.uniform(0, 8, (80, 1))
target = np.sin(x[:, 0]) + random.normal(0, 0.18, len(x))
regressor = SVR(C=5, gamma=0.3, epsilon=0.25).fit(x, target)
plot.tube(regressor, x, target, ax=right).set_title("SVR")

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1], dpi=100)
else:
    plt.show()
