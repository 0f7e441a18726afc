"""What each estimator parameter may be."""

from collections.abc import Callable, Mapping
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._kernels.spec import KINDS


class InvalidParameterError(ValueError, TypeError):
    """Both kinds at once, as in scikit-learn, so that either `except` clause keeps working."""


Rule = tuple[Callable[[Any], bool], str]


def _real(test: Callable[[Any], bool], wording: str) -> Rule:
    return lambda value: isinstance(value, (float, int, Real)) and test(value), f"a number {wording}"


def _integer(test: Callable[[Any], bool], wording: str) -> Rule:
    return lambda value: isinstance(value, (int, Integral)) and test(value), f"an integer {wording}"


def one_of(*names: str) -> Rule:
    return lambda value: isinstance(value, str) and value in names, ", ".join(map(repr, names))


def _either(first: Rule, second: Rule) -> Rule:
    return lambda value: first[0](value) or second[0](value), f"{first[1]} or {second[1]}"


_FLAG: Rule = (lambda value: isinstance(value, (bool, np.bool_)), "True or False")
_NONE: Rule = (lambda value: value is None, "None")
_POSITIVE = _real(lambda value: 0 < value < inf, "in (0, inf)")
_NOT_NEGATIVE = _real(lambda value: 0 <= value < inf, "in [0, inf)")

RULES: dict[str, Rule] = {
    "C": _real(lambda value: value > 0, "in (0, inf]"),
    "nu": _real(lambda value: 0 < value <= 1, "in (0, 1]"),
    "quantile": _real(lambda value: 0 < value < 1, "in (0, 1)"),
    "epsilon": _NOT_NEGATIVE,
    "kernel": _either(one_of(*KINDS, "precomputed"), (callable, "a callable")),
    "degree": _integer(lambda value: 0 <= value < 2**31, "in [0, 2**31)"),
    "gamma": _either(one_of("scale", "auto"), _NOT_NEGATIVE),
    "coef0": _real(lambda value: -inf < value < inf, "that is finite"),
    "tol": _POSITIVE,
    "cache_size": _POSITIVE,
    "max_iter": _integer(lambda value: value >= -1, "that is -1 or more"),
    "time_limit": _either(_NONE, _real(lambda value: value > 0, "in (0, inf]")),
    "shrinking": _FLAG,
    "warm_start": _FLAG,
    "break_ties": _FLAG,
    # "deprecated" is scikit-learn's default, and arrives with its get_params(). It means False.
    "probability": (_either(_FLAG, one_of("deprecated"))[0], _FLAG[1]),
    "verbose": _either(_FLAG, _integer(lambda value: value >= 0, "that is 0 or more")),
    "n_jobs": _either(_NONE, _integer(lambda value: value != 0, "other than 0")),
    "decision_function_shape": one_of("ovr", "ovo"),
    "class_weight": _either(_NONE, _either(one_of("balanced"), (lambda value: isinstance(value, dict), "a dict"))),
    "zero_based": _either(_FLAG, one_of("auto")),
    "error_score": _either(one_of("raise"), (lambda value: isinstance(value, Real), "a number")),
    "refit": _either(_FLAG, (lambda value: isinstance(value, str) or callable(value), "a metric's name or a callable")),
    "random_state": _either(
        _either(_NONE, _integer(lambda value: 0 <= value < 2**32, "in [0, 2**32)")),
        (lambda value: isinstance(value, np.random.RandomState), "a RandomState"),
    ),
}
LINEAR_RULES = RULES | {
    "C": _POSITIVE,
    "max_iter": _integer(lambda value: value >= 0, "that is 0 or more"),
    "penalty": one_of("l1", "l2"),
    "dual": _either(_FLAG, one_of("auto")),
    "multi_class": one_of("ovr", "crammer_singer"),
    "fit_intercept": _FLAG,
    "intercept_scaling": _POSITIVE,
}


def check_parameters(owner: str, values: Mapping[str, Any], rules: Mapping[str, Rule] = RULES) -> None:
    for name, value in values.items():
        if (rule := rules.get(name)) and not rule[0](value):
            raise InvalidParameterError(f"The {name!r} parameter of {owner} must be {rule[1]}. Got {value!r}.")
