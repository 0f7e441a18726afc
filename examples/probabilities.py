"""probability=True turns decision values into probabilities. Of the rows given 80%, about 80% should be positive."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.calibration import CalibrationDisplay, calibration_curve
from sklearn.datasets import make_moons

from svm_ext import SVC

X, y = make_moons(1000, noise=0.4, random_state=0)
X_test, y_test = make_moons(10000, noise=0.4, random_state=1)

model = SVC(probability=True).fit(X, y)
values, probability = model.decision_function(X_test), model.predict_proba(X_test)[:, 1]
observed, predicted = calibration_curve(y_test, probability, n_bins=10, strategy="quantile")
print(f"On new data, the probabilities are off by {np.mean(abs(observed - predicted)):.3f} on average.")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
order = values.argsort()
left.plot(values[order], probability[order])
left.set(title="The fitted sigmoid", xlabel="decision value", ylabel="probability of class 1")
CalibrationDisplay.from_predictions(y_test, probability, n_bins=10, strategy="quantile", name="SVC", ax=right)
right.set(title="Calibration on new data", xlabel="predicted probability", ylabel="observed share of class 1")
plt.show()
