"""The parts that the estimators' docstrings have in common."""

PARTS = {
    "C": """\
C : float, default=1.0
    The factor on the loss; larger values regularise less. ``np.inf`` allows no loss at all,
    and raises ValueError on data for which that is impossible.""",
    "kernel_parameters": """\
kernel : str or callable, default="rbf"
    "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "cosine", "tanimoto", "intersection"
    or "precomputed". "chi2" and "intersection" take no negative values.
    A callable takes two sequences of samples and returns their kernel matrix. A matrix or
    a callable that is not symmetric is a ValueError.
degree : int, default=3
    The degree of the "poly" kernel.
gamma : {"scale", "auto"} or float, default="scale"
    The factor on distances ("rbf", "laplacian", "chi2") or dot products ("poly", "sigmoid").
    "scale" is 1 / (n_features * X.var()), with X.std() for "laplacian" and X.mean() for "chi2".
    "auto" is 1 / n_features.
coef0 : float, default=0.0
    The constant in the "poly" and "sigmoid" kernels.""",
    "solver_parameters": """\
tol : float, default=1e-3
    The largest KKT violation to accept. It tightens where the problem's own unit is below 1.
shrinking : bool, default=True
    Whether to leave variables that have settled out of the active set. It changes only the speed.
cache_size : float, default=200
    The memory for kernel values, in MiB.
max_iter : int, default=-1
    The most pair updates for one binary problem, or -1 for no limit.
verbose : bool, default=False
    Whether to show a progress bar.
n_jobs : int, default=None
    The number of threads, which changes no bit of any result. None is every core that affinity,
    cgroups, ``OMP_NUM_THREADS`` and a surrounding joblib allow; -1 is every core.
warm_start : bool, default=False
    Whether `fit` starts from the last solution. The optimum is the same.
time_limit : float, default=None
    After so many seconds, `fit` finishes with what it has, and warns. With `warm_start`, the next
    `fit` goes on from there.""",
    "linear_parameters": """\
C : float, default=1.0
    The factor on the loss; larger values regularise less.
fit_intercept : bool, default=True
    Whether to add a constant feature, whose weight is penalised like the others.
intercept_scaling : float, default=1.0
    That feature's value. A larger one penalises the intercept less.
dual : "auto" or bool, default="auto"
    It does not choose the method. Combinations that scikit-learn refuses are a ValueError.
tol : float, default=1e-4
    The largest duality gap to accept, as a share of the objective.
max_iter : int, default=1000
    The most steps for one problem. A step is a Newton step, or a descent on one working set.
verbose : bool, default=0
    Whether to show a progress bar.
random_state : int or RandomState, default=None
    The result does not depend on it, except with "crammer_singer".
n_jobs : int, default=None
    The number of threads, as in `SVC`. It changes no bit of any result.
warm_start : bool, default=False
    Whether `fit` starts from `coef_` and `intercept_`. The optimum is the same.
time_limit : float, default=None
    After so many seconds, `fit` finishes with what it has, and warns. With `warm_start`, the next
    `fit` goes on from there.""",
    "linear_attributes": """\
intercept_ : ndarray of shape (n_problems,), or 0.0 without `fit_intercept`
    The constant in each function.
duality_gap_ : ndarray of shape (n_problems,)
    At most this share of each problem's objective lies above its minimum. It is computed in float64.
fit_status_ : int
    0 if every gap is within `tol`; otherwise 1, and `fit` has warned.
n_iter_ : int
    The most steps that any problem took.
n_features_in_ : int
    The number of features seen in `fit`.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if X had string column names.""",
    "classifier_parameters": """\
probability : bool, default=False
    Whether to calibrate `predict_proba` by cross-validation. It does not change `predict`.
class_weight : dict or "balanced", default=None
    A factor on the weight of each class's rows. "balanced" gives all classes equal weight.
decision_function_shape : {"ovr", "ovo"}, default="ovr"
    Whether `decision_function` has a column for each class or for each pair. Training is always
    one-vs-one.
break_ties : bool, default=False
    Whether `predict` settles tied votes by the decision values, and not by the order of classes.
random_state : int or RandomState, default=None
    Shuffles the folds behind `probability`. None is a fixed seed.""",
    "attributes": """\
support_ : ndarray of shape (n_SV,)
    The training rows that are support vectors, grouped by class.
support_vectors_ : {ndarray, sparse matrix} of shape (n_SV, n_features)
    Those rows. Empty with a precomputed or callable kernel.
n_support_ : ndarray of shape (n_classes,) or (1,)
    The number of support vectors in each class.
dual_coef_ : {ndarray, sparse matrix} of shape (n_classes - 1, n_SV) or (1, n_SV)
    Their signed coefficients, in scikit-learn's layout.
intercept_ : ndarray of shape (n_problems,)
    The constant in each decision function: one for each pair of classes, or just one.
coef_ : {ndarray, sparse matrix} of shape (n_problems, n_features)
    The weights of the features, with the linear kernel.
gamma_ : float or None
    The gamma that the fit used. None if the kernel has none.
kkt_gap_ : ndarray of shape (n_problems,)
    The largest violation of the optimality conditions, in float64.
fit_status_ : int
    0 if every problem is shown to be solved to `tol`; otherwise 1, and `fit` has warned.
n_iter_ : ndarray of shape (n_problems,) for classifiers, otherwise int
    The number of pair updates.
shape_fit_ : tuple of int
    The shape of the training data.
n_features_in_ : int
    The number of features seen in `fit`.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if X had string column names.""",
    "classifier_attributes": """\
classes_ : ndarray of shape (n_classes,)
    The sorted labels.
class_weight_ : ndarray of shape (n_classes,)
    The factor on each class's weight.
probA_, probB_ : ndarray of shape (n_problems,)
    Each pair's sigmoid. Empty without `probability`.""",
}


def public[Class: type](cls: Class) -> Class:
    """Complete the docstring, and name the package as the class's home, which is what pickles record."""
    cls.__module__ = "svm_ext"
    if cls.__doc__:
        cls.__doc__ = cls.__doc__.format_map(PARTS)
    return cls
