"""Train the same SVM with svm_ext and with scikit-learn, on handwritten digits."""

from time import perf_counter

import numpy as np
import sklearn.svm
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import svm_ext

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)


def timed(call, *arguments):
    """The result, and the shortest of three runs in milliseconds."""
    times = []
    for _ in range(3):
        start = perf_counter()
        result = call(*arguments)
        times.append(perf_counter() - start)
    return result, 1000 * min(times)


print(f"Digits: {len(X_train)} images to train on, {len(X_test)} to test, 10 classes\n")
print(f"{'':12}  {'accuracy':>8}  {'KKT gap':>8}  {'fit':>9}  {'predict':>9}")
predictions = {}
for name, SVC in {"svm_ext": svm_ext.SVC, "scikit-learn": sklearn.svm.SVC}.items():
    model, fit_ms = timed(SVC(C=10, gamma=0.001).fit, X_train, y_train)
    predictions[name], predict_ms = timed(model.predict, X_test)
    accuracy = np.mean(predictions[name] == y_test)
    gap = f"{model.kkt_gap_.max():.2e}" if hasattr(model, "kkt_gap_") else "-"
    print(f"{name:12}  {accuracy:8.2%}  {gap:>8}  {fit_ms:6.1f} ms  {predict_ms:6.1f} ms")

agreement = np.mean(predictions["svm_ext"] == predictions["scikit-learn"])
print(f"\nThe two agree on {agreement:.1%} of the test images.")
print(f"The KKT gap is 0 at the exact optimum. A fit that ends above tol={model.tol} warns.")
