"""Our classes under scikit-learn's names."""

import pickle

import pytest
import sklearn.svm
from reference import blobs

import svm_ext
from svm_ext import from_sklearn, patch_sklearn, to_sklearn, unpatch_sklearn

ORIGINALS = {name: getattr(sklearn.svm, name) for name in sklearn.svm.__all__}
CLASSES = [name for name in ORIGINALS if name != "l1_min_c"]


@pytest.mark.parametrize("name", CLASSES)
def test_an_estimator_is_an_instance_of_its_counterpart_and_of_no_other(name):
    model = getattr(svm_ext, name)()
    assert [other for other in CLASSES if isinstance(model, ORIGINALS[other])] == [name]
    assert not isinstance(ORIGINALS[name](), type(model))


@pytest.fixture
def patched():
    patch_sklearn()
    yield
    unpatch_sklearn()


def test_the_patch_swaps_every_name_and_can_be_repeated_and_undone(patched):
    patch_sklearn()
    assert all(getattr(sklearn.svm, name) is getattr(svm_ext, name) for name in ORIGINALS)
    for _ in range(2):
        unpatch_sklearn()
        assert all(getattr(sklearn.svm, name) is original for name, original in ORIGINALS.items())


@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_conversions_and_their_pickles_and_solver_work_under_the_patch(patched):
    X, y = blobs(100, 3, apart=5)
    twin = pickle.loads(pickle.dumps(to_sklearn(sklearn.svm.SVC().fit(X, y))))
    assert type(twin) is ORIGINALS["SVC"]
    assert type(from_sklearn(twin)) is svm_ext.SVC
    assert sklearn.svm.LinearSVC(multi_class="crammer_singer", C=0.01).fit(X, y).score(X, y) > 0.8
