"""A kernel measures distances, so a feature in large units drowns out the others. Scale first."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svm_ext import SVC, plot

wine = load_wine()
features = ["proline", "flavanoids"]  # one in the hundreds, one below 6
X, y = wine.data[:, [wine.feature_names.index(name) for name in features]], wine.target_names[wine.target]
models = {"Raw": SVC(), "Standardised": make_pipeline(StandardScaler(), SVC())}

figure, axes = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True, layout="constrained")
accuracy = {}
for ax, (name, model) in zip(axes, models.items(), strict=True):
    accuracy[name] = cross_val_score(model, X, y).mean()
    plot.margin(model.fit(X, y), X, y, ax=ax)
    ax.set(title=f"{name}: cross-validated accuracy {accuracy[name]:.0%}", xlabel=features[0], ylabel=features[1])
plt.show()
