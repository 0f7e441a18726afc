"""A linear SVM and logistic regression both minimise ||w||^2 / 2 + C * loss. Only the loss differs.

The hinge is zero beyond the margin, so the rows out there can be dropped without changing the SVM.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

from svm_ext import SVC, diagnose, plot

X, y = make_blobs(80, centers=[[-1.5, -1], [1.5, 1]], random_state=3)
C = 1.0
models = {
    "SVM": SVC(kernel="linear", C=C, tol=1e-6).fit(X, y),
    "logistic": LogisticRegression().fit(X, y, sample_weight=np.full(len(y), C)),  # The weights act as C does.
}
losses = {"hinge": lambda m: np.maximum(0, 1 - m), "logistic": lambda m: np.logaddexp(0, -m)}

objectives = {}
for name, model in models.items():
    margins = (2 * y - 1) * model.decision_function(X)
    for loss_name, loss in losses.items():
        objectives[name, loss_name] = np.sum(model.coef_**2) / 2 + C * loss(margins).sum()
        print(f"{name:>8} model, {loss_name:>8} objective: {objectives[name, loss_name]:.4f}")
lower_bound = diagnose(models["SVM"], X, y).dual_objective[0]
print(f"By duality, no line has a hinge objective below {lower_bound:.4f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
margins = np.linspace(-2, 4, 200)
for loss_name, colour in (("hinge", "black"), ("logistic", "crimson")):
    left.plot(margins, losses[loss_name](margins), color=colour, label=loss_name)
left.set(title="The two losses", xlabel="label * decision value", ylabel="loss")
left.legend()

plot.margin(models["SVM"], X, y, ax=right).set_title("SVM (black) and logistic regression (red)")
(w1, w2), b = models["logistic"].coef_[0], models["logistic"].intercept_[0]
up = right.dataLim.intervaly.copy()
right.plot(-(b + w2 * up) / w1, up, color="crimson", scalex=False, scaley=False)
plt.show()
