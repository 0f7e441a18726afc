"""Our models in the tools that deploy scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, wave
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svm_ext import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, QuantileSVR, to_sklearn

pytestmark = pytest.mark.filterwarnings("ignore:.*prob.* deprecated:FutureWarning")

CLASSIFIERS = [SVC(), SVC(probability=True), SVC(kernel="poly", coef0=1), SVC(kernel="linear"), NuSVC(), LinearSVC()]
OTHERS = [SVR(), SVR(kernel="sigmoid", gamma=0.01), NuSVR(), QuantileSVR(0.9), LinearSVR(), OneClassSVM(nu=0.2)]
cases = pytest.mark.parametrize(
    ("svm", "classes"), [(svm, k) for svm in CLASSIFIERS for k in (2, 4)] + [(svm, 2) for svm in OTHERS], ids=str
)


def trained(svm, classes):
    X, y = wave(400) if is_regressor(svm) else blobs(400, classes)
    X, y = (10 * X + 3).astype(np.float32), y if is_regressor(svm) else np.array(list("dbca"))[y]
    return make_pipeline(StandardScaler(), clone(svm)).fit(X[:200], y[:200]), X[200:]


@cases
def test_onnxruntime_gives_the_same_predictions(svm, classes):
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)  # It can lag behind scikit-learn.
    onnxruntime = pytest.importorskip("onnxruntime")
    model, X = trained(svm, classes)
    twin = to_sklearn(model)
    options = {"zipmap": False} if hasattr(model, "predict_proba") else {}
    graph = skl2onnx.to_onnx(twin, X[:1], options={id(twin[-1]): options})
    session = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    predictions, *scores = session.run(None, {"X": X})
    if is_regressor(model):
        assert_allclose(predictions.ravel(), model.predict(X), atol=1e-4)
    else:
        assert_array_equal(predictions.ravel(), model.predict(X))
    if hasattr(model, "predict_proba"):
        assert_allclose(scores[0], model.predict_proba(X), atol=0.005)
    elif not is_regressor(model) and not is_classifier(model):
        assert_allclose(scores[0].ravel(), model.decision_function(X), atol=1e-4)


@cases
def test_skops_needs_no_trust_for_a_twin_and_only_the_class_for_ours(svm, classes):
    skops = pytest.importorskip("skops.io")
    model, X = trained(svm, classes)
    twin = to_sklearn(model)
    assert_array_equal(skops.loads(skops.dumps(twin)).predict(X), twin.predict(X))
    opened = skops.loads(skops.dumps(model), trusted=[f"svm_ext.{type(svm).__name__}"])
    assert_array_equal(opened.predict(X), model.predict(X))
