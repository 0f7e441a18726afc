"""`verbose=True` draws a bar on stderr, and changes nothing else."""

import re
from math import nan
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal
from reference import ESTIMATORS, blobs, data_for, output

from svm_ext import SVC, SVMGridSearchCV
from svm_ext._progress import watching


def last_bar(capsys):
    out, err = capsys.readouterr()
    assert out == "" and err.endswith("\n")  # the bar was closed
    return err.splitlines()[-1]


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("n", [100, 1500])
def test_single_problem_ends_full_at_its_gap(capsys, kind, n):
    X, y = data_for(kind, n)
    model = kind(verbose=True).fit(X, y)
    bar = last_bar(capsys)
    assert bar.startswith(f"{kind.__name__}: 100%")
    assert float(re.search(r"gap (\S+), tol 0.001", bar)[1]) <= model.tol
    assert_array_equal(output(model, X), output(kind().fit(X, y), X))


@pytest.mark.parametrize(("classes", "probability", "total"), [(4, False, 6), (2, True, 6), (3, True, 18)])
def test_pairs_and_folds_are_counted(capsys, classes, probability, total):
    SVC(verbose=1, probability=probability).fit(*blobs(classes=classes))
    assert f" {total}/{total} " in last_bar(capsys)


def test_search_counts_its_fits(capsys):
    SVMGridSearchCV(SVC(), {"C": [1, 2], "gamma": [0.1, 1]}, cv=3, verbose=1).fit(*blobs())
    assert re.match(r"SVMGridSearchCV: 100%.* 12/12 ", last_bar(capsys))


@pytest.mark.parametrize(("gaps", "percent"), [([nan], 0), ([10, 0.1], 50), ([10, 0.01, 1], 75), ([10, 0], 100)])
def test_bar_follows_the_gap_in_decades_and_never_goes_back(capsys, gaps, percent):
    pool = SimpleNamespace()
    with watching(pool, "fit", 1, tol=1e-3):
        for pool.gap in gaps:
            pool.watcher(pool)
    assert re.match(rf"fit: +{percent}%", last_bar(capsys))


def test_failed_fit_closes_its_bar_unfinished(capsys):
    with pytest.raises(ZeroDivisionError):
        SVC(kernel=lambda A, B: 1 / 0, verbose=True).fit(*blobs(classes=3))
    assert " 0/3 " in last_bar(capsys)


def test_silent_by_default(capfd):
    X, y = blobs(classes=3)
    SVMGridSearchCV(SVC(probability=True), {"C": [1, 2]}).fit(X, y).predict_proba(X)
    assert tuple(capfd.readouterr()) == ("", "")
