"""Fast support vector machines, verifiably at the optimum: a drop-in for `sklearn.svm`."""

from importlib import import_module, metadata, util
from typing import TYPE_CHECKING, Any

if util.find_spec("svm_ext._core.simd.loops") is None:
    raise ImportError(
        f"svm_ext was imported from its source tree, {__path__[0]}, which has no compiled core. Install it with "
        "`pip install .`, and then run Python from another directory."
    )

from ._cluster import fit_on_dask
from ._config import show_config
from ._diagnose import Diagnosis, diagnose
from ._estimators.classifiers import SVC, NuSVC, max_feasible_nu
from ._estimators.l1_min_c import l1_min_c
from ._estimators.linear import LinearSVC, LinearSVR
from ._estimators.one_class import OneClassSVM
from ._estimators.regressors import SVR, NuSVR, QuantileSVR
from ._interop.convert import from_sklearn, to_sklearn
from ._interop.counterparts import patch_sklearn, unpatch_sklearn
from ._io.libsvm import load_libsvm, save_libsvm
from ._search.grid_search import SVMGridSearchCV

if TYPE_CHECKING:
    from . import plot as plot

__all__ = [
    "SVC",
    "SVR",
    "Diagnosis",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "QuantileSVR",
    "SVMGridSearchCV",
    "diagnose",
    "fit_on_dask",
    "from_sklearn",
    "l1_min_c",
    "load_libsvm",
    "max_feasible_nu",
    "patch_sklearn",
    "save_libsvm",
    "show_config",
    "to_sklearn",
    "unpatch_sklearn",
]


def __getattr__(name: str) -> Any:
    """What is slow to load is loaded on first use."""
    if name == "plot":
        return import_module("svm_ext.plot")
    if name == "__version__":
        return metadata.version("svm_ext")
    raise AttributeError(f"module 'svm_ext' has no attribute {name!r}")
