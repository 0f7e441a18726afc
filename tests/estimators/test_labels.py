"""Labels that look like numbers, and labels that are too many."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import blobs
from sklearn.utils.multiclass import check_classification_targets

from svm_ext import SVC, NuSVC, max_feasible_nu

classifiers = pytest.mark.parametrize("kind", [SVC, NuSVC])


def warnings_of(function, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*arguments)
    return {str(warning.message) for warning in caught}


@classifiers
@pytest.mark.parametrize("dtype", [str, object])
def test_digit_strings_are_keys_of_class_weight(kind, dtype):
    (X, y), names = blobs(classes=3), np.array(["007", "10", "7"], dtype)
    model = kind(class_weight={"7": 2, "007": 1.5}).fit(X, names[y])
    assert model.class_weight_.tolist() == [1.5, 1, 2]
    assert_array_equal(model.decision_function(X), kind(class_weight={2: 2, 0: 1.5}).fit(X, y).decision_function(X))


def test_a_number_is_no_key_for_a_digit_string():
    X, y = blobs()
    with pytest.raises(ValueError, match="not in class_weight"):
        SVC(class_weight={1: 3}).fit(X, y.astype(str))


@pytest.mark.parametrize("form", [np.int32, np.float64, np.ndarray.tolist, lambda y: y.astype(str)])
@pytest.mark.parametrize(("n", "classes"), [(44, 41), (44, 23), (44, 22), (12, 12)])
def test_nearly_distinct_labels_draw_scikit_learns_warning(form, n, classes):
    X, y = blobs(n)[0], form(np.arange(n) % classes * 50)
    assert warnings_of(SVC().fit, X, y) == warnings_of(check_classification_targets, y)


@classifiers
def test_more_than_ten_thousand_classes_are_refused_before_any_kernel_value(kind):
    y = np.arange(30_003) // 3
    with pytest.raises(ValueError, match=r"10001 classes.*at most 10000"):
        kind(kernel=lambda A, B: pytest.fail("the kernel was called")).fit(y[:, None], y)


def test_ten_thousand_classes_pass_the_check_of_the_labels():
    assert max_feasible_nu(np.arange(30_000) // 3) == 1
