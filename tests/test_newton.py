"""Both forms of the interior-point method against a dense solve, and against the optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from svm_ext._interior import interior_point
from svm_ext._newton import LowRank, Whole

forms = pytest.mark.parametrize("form", [LowRank, Whole])
layouts = pytest.mark.parametrize(("per_row", "groups"), [(1, 1), (1, 2), (2, 1), (2, 2)])


def system_of(form, per_row, groups):
    Z = np.random.default_rng(0).standard_normal((30, 12))
    place = np.arange(30).repeat(per_row)
    group = np.arange(len(place)) % groups
    system = form(Z if form is LowRank else Z @ Z.T, place, group, np.array([1.0, -2.0]))
    return system, Z[place], np.eye(groups)[group]


@forms
@layouts
def test_a_step_solves_the_newton_equations(form, per_row, groups):
    (system, Z, A), rng = system_of(form, per_row, groups), np.random.default_rng(1)
    beta, right, theta = *rng.standard_normal((2, len(Z))), 10 ** rng.uniform(-3, 3, len(Z))
    u = np.r_[(beta @ Z)[: system.n_extra], np.zeros(groups)]
    assert_allclose(system.values(beta, u), Z @ (beta @ Z))

    d_u, d_beta = system.factor(theta)(right, system.imbalance(beta, u))
    matrix = np.block([[Z @ Z.T + np.diag(1 / theta), A], [A.T, np.zeros((groups, groups))]])
    expected = np.linalg.solve(matrix, np.r_[right, system.totals - beta @ A])
    assert_allclose(np.r_[d_beta, d_u[system.n_extra :]], expected, rtol=1e-6, atol=1e-8)


@forms
@layouts
def test_the_result_is_feasible_and_optimal(form, per_row, groups):
    system, Z, A = system_of(form, per_row, groups)
    target, bound = 5 * np.random.default_rng(2).standard_normal(len(Z)), np.ones(len(Z))
    beta, inside = interior_point(system, target, -bound, bound, 0)
    assert_allclose(beta, inside, atol=1e-6)
    assert_allclose(beta @ A, system.totals, atol=1e-10)
    assert (abs(beta) <= 1).all() and (abs(beta) == 1).any()
    gradient = target - Z @ (beta @ Z)
    for own in A.T == 1:
        assert gradient[own & (beta < 1)].max() - gradient[own & (beta > -1)].min() < 1e-6
