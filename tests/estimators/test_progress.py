"""`verbose=True` draws a bar on stderr, and changes nothing else."""

import io
import re
import sys
from math import nan
from threading import Semaphore

import pytest
from numpy.testing import assert_array_equal
from reference import ESTIMATORS, blobs, data_for, output

from svm_ext import SVC, SVMGridSearchCV
from svm_ext._utils.progress import solver_bar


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


class Terminal(io.StringIO):
    """A stream on which one can wait for the bar to be drawn."""

    def __init__(self):
        super().__init__()
        self.drawn = Semaphore(0)

    def write(self, text):
        written = super().write(text)
        if "%" in text:
            self.drawn.release()
        return written

    def wait_for_redraws(self, count):
        while self.drawn.acquire(blocking=False):
            pass
        return all(self.drawn.acquire(timeout=10) for _ in range(count))


class Readings:
    """The progress of a solver whose gap takes these values in turn, and then stays at the last."""

    n_updates = 0

    def __init__(self, gaps):
        self.gaps = list(gaps)

    @property
    def gap(self):
        return self.gaps.pop(0) if len(self.gaps) > 1 else self.gaps[0]


@pytest.mark.parametrize(("gaps", "percent"), [([nan], 0), ([10, 0.1], 50), ([10, 0.01, 1], 75), ([10, 0], 99)])
def test_bar_follows_the_gap_in_decades_and_never_goes_back(monkeypatch, gaps, percent):
    monkeypatch.setattr("svm_ext._utils.progress.REDRAW_SECONDS", 0.01)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with solver_bar("fit", Readings(gaps), 1, tol=1e-3):
        assert terminal.wait_for_redraws(len(gaps))
        assert re.match(rf"fit: +{percent}%", terminal.getvalue().splitlines()[-1])
    assert terminal.getvalue().splitlines()[-1].startswith("fit: 100%")


@pytest.mark.parametrize("classes", [2, 3])
def test_bar_is_redrawn_while_a_kernel_blocks(monkeypatch, classes):
    def kernel(A, B):
        if not redrawn:
            redrawn.append(terminal.wait_for_redraws(2))
        return A @ B.T

    redrawn = []
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    SVC(kernel=kernel, verbose=True).fit(*blobs(classes=classes))
    assert redrawn == [True]


@pytest.mark.parametrize("kernel", ["rbf", "sigmoid"], ids=["shared fits", "ordinary fits"])
def test_bar_is_redrawn_while_a_scorer_blocks(monkeypatch, kernel):
    def scorer(model, X, y):
        if not redrawn:
            redrawn.append(terminal.wait_for_redraws(2))
        return 0

    redrawn = []
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    SVMGridSearchCV(SVC(kernel=kernel), {"C": [1, 2]}, scoring=scorer, cv=2, verbose=1).fit(*blobs())
    assert redrawn == [True]


def test_failed_fit_closes_its_bar_unfinished(capsys):
    with pytest.raises(ZeroDivisionError):
        SVC(kernel=lambda A, B: 1 / 0, verbose=True).fit(*blobs(classes=3))
    assert " 0/3 " in last_bar(capsys)


def test_silent_by_default(capfd):
    X, y = blobs(classes=3)
    SVMGridSearchCV(SVC(probability=True), {"C": [1, 2]}).fit(X, y).predict_proba(X)
    assert tuple(capfd.readouterr()) == ("", "")
