"""The kernels that scikit-learn's SVC lacks. It is given them as callables."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import chi2_kernel, cosine_similarity, laplacian_kernel, manhattan_distances

from .comparison import Case, _Comparison
from .data import embeddings, fingerprints, histograms


def tanimoto(A: Any, B: Any) -> np.ndarray:
    A, B = A.astype(float), B.astype(float)
    common = A @ B.T
    return common / (A.sum(axis=1)[:, None] + B.sum(axis=1) - common)


def intersection(A: Any, B: Any) -> np.ndarray:
    return (A.sum(axis=1)[:, None] + B.sum(axis=1) - manhattan_distances(A, B)) / 2


KERNELS = {
    "laplacian": (histograms(4000), partial(laplacian_kernel, gamma=1.0)),
    "chi2": (histograms(4000), partial(chi2_kernel, gamma=1.0)),
    "intersection": (histograms(4000), intersection),
    "cosine": (embeddings(6000, 2), cosine_similarity),
    "tanimoto": (fingerprints(8000), tanimoto),
}
CASES = {name: Case(load, "SVC", {"C": 10, "kernel": name, "gamma": 1.0}) for name, (load, _) in KERNELS.items()}


class Fit(_Comparison):
    cases = CASES
    params = (list(CASES), ["svm_ext", "svm_ext-avx2", "sklearn"])

    def setup(self, case: str, library: str) -> None:
        super().setup(case, library)
        if library == "sklearn":
            self.model.set_params(kernel=KERNELS[case][1])

    def time_fit(self, case: str, library: str) -> None:
        self.model.fit(self.X, self.y)
