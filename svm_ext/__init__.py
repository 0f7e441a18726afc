"""Fast support vector machines, verifiably at the optimum: a drop-in for `sklearn.svm`."""

from ._classifiers import SVC, NuSVC
from ._one_class import OneClassSVM
from ._regressors import SVR, NuSVR
from ._weights import max_feasible_nu
