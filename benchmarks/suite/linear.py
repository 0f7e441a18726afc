"""LinearSVC and LinearSVR in svm_ext and scikit-learn."""

import warnings

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

import svm_ext

from .alone import peak_megabytes
from .comparison import Case, _Comparison, _Predict
from .data import clusters, documents, public

CASES = {
    "documents": Case(documents(100_000), "LinearSVC", {}),
    "documents, 50 classes": Case(documents(10_000, classes=50), "LinearSVC", {}),
    "documents, L1": Case(documents(30_000), "LinearSVC", {"penalty": "l1"}),
    "tall clusters": Case(clusters(500_000, 50), "LinearSVC", {}),
    "uneven clusters": Case(clusters(20_000, 50, unevenness=3), "LinearSVC", {}),
    "usps": Case(public("usps"), "LinearSVC", {}),
    "a9a, hinge": Case(public("a9a"), "LinearSVC", {"loss": "hinge"}),
    "cadata, LinearSVR": Case(public("cadata", standardise="Xy"), "LinearSVR", {}),
}
LIBRARIES = ["svm_ext", "svm_ext-avx2", "sklearn"]


class _Linear(_Comparison):
    cases = CASES

    def setup(self, case: str, library: str) -> None:
        warnings.simplefilter("ignore", ConvergenceWarning)  # The excess shows what an early stop costs.
        super().setup(case, library)


class Fit(_Linear):
    params = (list(CASES), LIBRARIES)

    def time_fit(self, case: str, library: str) -> None:
        self.model.fit(self.X, self.y)

    def track_excess(self, case: str, library: str) -> float:
        """The share by which the objective exceeds a lower bound on its minimum."""
        twin = getattr(svm_ext, self.case.kind)(**self.case.parameters)
        vars(twin).update({k: v for k, v in vars(self.model.fit(self.X, self.y)).items() if k.endswith("_")})
        report = svm_ext.diagnose(twin, self.X, self.y)
        return float(report.primal_objective.sum() / report.dual_objective.sum() - 1)


class Memory(_Linear):
    params = (list(CASES), ["svm_ext"])

    def track_share_of_memory_bound(self, case: str, library: str) -> float:
        """The data and the fit's peak, over twice the data + the weights + 100 MB. It must stay below 1."""
        peak = peak_megabytes(lambda: self.model.fit(self.X, self.y))
        data = (self.X.data.nbytes + self.X.indices.nbytes if sp.issparse(self.X) else self.X.nbytes) / 2**20
        return (data + peak) / (2 * data + np.asarray(self.model.coef_).nbytes / 2**20 + 100)


class Predict(_Linear, _Predict):
    params = (["documents, 50 classes", "tall clusters", "usps"], LIBRARIES)
