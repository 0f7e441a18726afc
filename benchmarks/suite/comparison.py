"""The same work in svm_ext, scikit-learn and oneDAL."""

from typing import Any, ClassVar, NamedTuple

from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV

import svm_ext

from .data import Loader, clusters, documents, embeddings, public, scans, surface
from .libraries import LIBRARIES, kkt_gap, prepare


class Case(NamedTuple):
    load: Loader
    kind: str
    parameters: dict[str, Any]


CASES = {
    "a9a": Case(public("a9a"), "SVC", {"C": 1, "gamma": 0.05}),
    "ijcnn1": Case(public("ijcnn1"), "SVC", {"C": 32, "gamma": 2}),
    "w8a, sparse": Case(public("w8a", sparse=True), "SVC", {"C": 10, "gamma": 0.05}),
    "letter": Case(public("letter", standardise="X"), "SVC", {"C": 16, "gamma": 0.125}),
    "usps, poly": Case(public("usps"), "SVC", {"C": 10, "kernel": "poly", "gamma": 1 / 256, "coef0": 1}),
    "phishing, NuSVC": Case(public("phishing"), "NuSVC", {"nu": 0.15, "gamma": 1.0}),
    "cadata, SVR": Case(public("cadata", standardise="Xy"), "SVR", {"C": 10, "gamma": 0.125}),
    "cpusmall, NuSVR": Case(public("cpusmall", standardise="Xy"), "NuSVR", {"C": 10, "gamma": 1 / 12}),
    "a9a, linear": Case(public("a9a"), "SVC", {"kernel": "linear"}),
    "iris": Case(lambda: load_iris(return_X_y=True), "SVC", {"gamma": 0.25}),
    "clusters": Case(clusters(4000, 20), "SVC", {"C": 10, "gamma": 0.05}),
    "wide clusters": Case(clusters(5000, 500), "SVC", {"gamma": 0.002}),
    "embeddings": Case(embeddings(12_000, 2), "SVC", {"C": 10, "gamma": 1.0}),
    "embeddings, 60 classes": Case(embeddings(9000, 60), "SVC", {"C": 10, "gamma": 1.0}),
    "embeddings, 120 small classes": Case(embeddings(4800, 120), "SVC", {"C": 10, "gamma": 1.0}),
    "embeddings, SVR": Case(embeddings(8000, None), "SVR", {"C": 3, "gamma": 1.0}),
    "scans, linear": Case(scans(400), "SVC", {"kernel": "linear"}),
    "clusters, one class": Case(clusters(20_000, 20), "OneClassSVM", {"nu": 0.1, "gamma": 0.05}),
    "uneven clusters, linear": Case(clusters(4000, 20, unevenness=1), "SVC", {"kernel": "linear"}),
    "surface, SVR": Case(surface(10_000), "SVR", {"gamma": 0.1}),
    "documents, sparse": Case(documents(6000), "SVC", {"C": 10, "gamma": 1.0}),
}
GRID = {"C": [0.25, 1, 4, 16, 64], "gamma": [2.0**-7, 2.0**-5, 2.0**-3, 0.5]}


class _Comparison:
    param_names = ("case", "library")
    cases = CASES
    timeout = 600
    rounds, warmup_time, min_run_count, number = 1, 0, 1, 1
    repeat = (1, 200, 1.5)  # at least once, and then for 1.5 seconds
    _loaded: ClassVar[dict[str, Any]] = {}  # asv calls setup before every sample

    def setup(self, case: str, library: str) -> None:
        self.case = self.cases[case]
        if case not in self._loaded:
            self._loaded[case] = self.case.load()
        self.X, self.y = self._loaded[case]
        self.module, self.given = prepare(library, self.case.kind, self.X)
        self.model = getattr(self.module, self.case.kind)(**self.case.parameters)


class Fit(_Comparison):
    params = (list(CASES), LIBRARIES)

    def time_fit(self, case: str, library: str) -> None:
        self.model.fit(self.given, self.y)

    def peakmem_fit(self, case: str, library: str) -> None:
        self.model.fit(self.given, self.y)

    def track_kkt_gap(self, case: str, library: str) -> float:
        return kkt_gap(self.model.fit(self.given, self.y), self.case.kind, self.case.parameters, self.X, self.y)


class _Predict(_Comparison):
    _fitted: ClassVar[dict[tuple[str, str], Any]] = {}

    def setup(self, case: str, library: str) -> None:
        super().setup(case, library)
        if (case, library) not in self._fitted:
            self._fitted[case, library] = self.model.fit(self.given, self.y)
        self.model, self.row = self._fitted[case, library], self.given[:1]

    def time_predict(self, case: str, library: str) -> None:
        self.model.predict(self.given)

    def time_predict_one_row(self, case: str, library: str) -> None:
        self.model.predict(self.row)


class Predict(_Predict):
    params = (["ijcnn1", "letter", "surface, SVR", "documents, sparse"], LIBRARIES)


class Related(_Comparison):
    params = (["clusters"], LIBRARIES)

    def time_probabilities(self, case: str, library: str) -> None:
        if self.module is svm_ext:
            model = self.model.set_params(probability=True)
        else:
            model = CalibratedClassifierCV(self.model, ensemble=False)
        model.fit(self.given, self.y).predict_proba(self.given)

    def time_search(self, case: str, library: str) -> None:
        if self.module is svm_ext:
            svm_ext.SVMGridSearchCV(self.model, GRID).fit(self.given, self.y)
        else:
            GridSearchCV(self.model, GRID, n_jobs=-1).fit(self.given, self.y)
