"""gamma sets how far one point reaches, and C how hard the boundary tries. Too much of both learns the noise."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons

from svm_ext import SVC, plot

X, y = make_moons(120, noise=0.3, random_state=3)
X_test, y_test = make_moons(2000, noise=0.3, random_state=1)

figure, axes = plt.subplots(3, 3, figsize=(11, 9), sharex=True, sharey=True, layout="constrained")
train, test = {}, {}
for row, C in zip(axes, [0.1, 3, 1000], strict=True):
    for ax, gamma in zip(row, [0.1, 1, 20], strict=True):
        model = SVC(C=C, gamma=gamma).fit(X, y)
        train[C, gamma], test[C, gamma] = model.score(X, y), model.score(X_test, y_test)
        plot.margin(model, X, y, ax=ax).get_legend().remove()
        ax.set_title(f"C = {C}, gamma = {gamma}\ntrain {train[C, gamma]:.0%}, test {test[C, gamma]:.0%}")
axes[0, 0].set_ylim(axes[0, 0].dataLim.intervaly)  # Without legends, no room is needed above the data.
plt.show()
