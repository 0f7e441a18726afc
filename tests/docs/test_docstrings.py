"""The public API is documented, and its examples give what they show."""

import doctest
import inspect
import re

import pytest

import svm_ext

PLOTS = ["plot.margin", "plot.tube", "plot.search"]


def public(name):
    module, _, name = name.rpartition(".")
    if module:
        pytest.importorskip("matplotlib")
    return getattr(getattr(svm_ext, module) if module else svm_ext, name)


@pytest.mark.parametrize("name", [name for name in svm_ext.__all__ if ">>>" in public(name).__doc__])
def test_examples(name):
    """They run in the namespace of the module that defines them."""
    thing = public(name)
    namespace = vars(inspect.getmodule(thing)) | {name: thing}
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(thing), namespace, name, None, 0)
    results = doctest.DocTestRunner(verbose=False).run(examples)
    assert results.attempted and not results.failed


@pytest.mark.parametrize("name", [*svm_ext.__all__, *PLOTS])
def test_every_parameter_is_documented(name):
    text = inspect.getdoc(public(name))
    entries = re.findall(r"^([\w, ]+?)(?: : .*)?$", text, re.MULTILINE)
    assert set(inspect.signature(public(name)).parameters) <= {word for entry in entries for word in entry.split(", ")}
    assert not re.search(r"^\{\w+\}$", text, re.MULTILINE), "a shared passage was not filled in"
