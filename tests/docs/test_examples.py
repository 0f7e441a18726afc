"""Each example runs, and shows what it says it shows. The snippets in the docs run too."""

import re
import runpy
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"


@pytest.fixture
def pyplot(monkeypatch):
    pytest.importorskip("matplotlib").use("Agg")
    plt = pytest.importorskip("matplotlib.pyplot")
    monkeypatch.setattr(plt, "show", lambda: plt.gcf().canvas.draw())
    yield plt
    plt.close("all")


@pytest.fixture
def run(pyplot, monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")

    return run


def test_every_example_has_a_test():
    assert {f"test_{path.stem}" for path in EXAMPLES.glob("*.py")} <= set(globals())


def test_quickstart(monkeypatch, capsys):
    for name in ("matplotlib", "matplotlib.pyplot", "svm_ext.plot"):
        monkeypatch.setitem(sys.modules, name, None)  # importing it now fails
    found = runpy.run_path(str(EXAMPLES / "quickstart.py"), run_name="__main__")
    ours = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("svm_ext")).split()
    assert float(ours[1].rstrip("%")) > 98
    assert float(ours[2]) <= 1e-3
    assert found["agreement"] > 0.995


def test_text():
    found = runpy.run_path(str(EXAMPLES / "text.py"), run_name="__main__")
    assert found["accuracy"] > 0.8
    assert np.count_nonzero(found["few_words"].coef_) < found["few_words"].coef_.size / 10


def test_margin(run, tmp_path):
    found = run("margin", str(tmp_path / "margin.png"))
    assert found["classifier"].score(found["X"], found["y"]) > 0.95
    assert (tmp_path / "margin.png").read_bytes().startswith(b"\x89PNG")


def test_hard_and_soft_margin(run):
    hard, soft = run("hard_and_soft_margin")["reports"].values()
    assert soft.margin_width[0] > 2 * hard.margin_width[0]
    assert hard.slack[0].max() <= 1e-3
    assert soft.slack[0][-1] > 0.5


def test_feature_scaling(run):
    accuracy = run("feature_scaling")["accuracy"]
    assert accuracy["Standardised"] > accuracy["Raw"] + 0.15


def test_c_and_nu(run):
    found = run("c_and_nu")
    assert found["kernels"] == {"Blobs": "linear", "Circles": "rbf"}
    assert max(found["differences"].values()) < 0.02


def test_c_and_gamma(run):
    found = run("c_and_gamma")
    train, test = found["train"], found["test"]
    assert train[0.1, 0.1] < train[3, 1] < train[1000, 20]
    assert test[3, 1] > max(test[0.1, 0.1], test[1000, 20]) + 0.03


def test_regression_tubes(run):
    narrow, middle, wide, by_nu = (len(model.support_) for model in run("regression_tubes")["models"].values())
    assert narrow > middle > wide
    assert 20 <= by_nu <= 30


def test_kernel_trick(run):
    first, *others = run("kernel_trick")["values"].values()
    assert_allclose(others, [first] * 3, atol=1e-5)


def test_hinge_and_logistic(run):
    found = run("hinge_and_logistic")
    objectives = found["objectives"]
    assert objectives["SVM", "hinge"] < objectives["logistic", "hinge"]
    assert objectives["logistic", "logistic"] < objectives["SVM", "logistic"]
    assert objectives["SVM", "hinge"] == pytest.approx(found["lower_bound"], rel=1e-5)


def test_probabilities(run):
    found = run("probabilities")
    assert np.mean(abs(found["observed"] - found["predicted"])) < 0.04


def test_outliers(run):
    found = run("outliers")
    assert all(nu / 2 < share <= nu for nu, share in found["outside"].items())
    assert (found["model"].score_samples(found["X"]).argsort()[:5] >= 200).all()  # the rows of noise


# A snippet that has one of these words runs only if the package can be imported.
OPTIONAL = {"dask": "distributed", "as_frame": "pandas"}
OPTIONAL |= {name: name for name in ("mlflow", "onnxruntime", "skl2onnx", "skops")}


def imports(package):
    try:
        import_module(package)
    except ImportError:
        return False
    return True


@pytest.mark.parametrize("page", sorted(p.stem for p in ROOT.glob("docs/*.md") if b"```python" in p.read_bytes()))
def test_the_snippets_in_the_docs_run(pyplot, page, tmp_path, monkeypatch):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"), re.DOTALL)
    assert snippets
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for snippet in snippets:
        if all(word not in snippet or imports(needed) for word, needed in OPTIONAL.items()):
            exec(snippet, namespace)
            pyplot.close("all")
