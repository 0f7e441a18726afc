# Sequential minimal optimisation on one working set, with the second-order choice of pairs that is
# WSS2 in Fan, Chen and Lin (2005), JMLR 6, 1889-1918.
#
# The residual is target - K beta, the negative gradient. A step increases beta[i] and decreases beta[j]
# by the same amount, within one group. The paper's sets I_up and I_low reach the vector scans as masks:
# adding up[group] (-inf) or low[group] (+inf) to the residuals hides the other variables.
#
# The scans run over the rows of the matrix. A regression has twin variables on a row, whose residuals differ
# by a constant. The masks add that too, for the twin that would gain most.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t

from .loops cimport PADDING, WorkingSet
from .vector cimport (
    EPSILON,
    LANES,
    absolute,
    if_at_least,
    lane,
    largest,
    load,
    maximum,
    minimum,
    muladd,
    real,
    splat,
    store,
    vec,
    vectors_in,
)

cdef real LANE_NUMBERS[PADDING]
LANE_NUMBERS[:] = range(PADDING)

# This is the paper's tau. It is as small as it can be without letting a gain overflow.
cdef real LEAST_CURVATURE = 1e-30 if sizeof(real) == sizeof(float) else 1e-290
# A step that ends this close to a bound, relative to its size, goes all the way.
cdef double SNAP_TO_BOUND = 1e-13


cdef struct Scans:
    Py_ssize_t vectors
    real* residual
    real* diagonal
    real* up[2]
    real* low[2]


cdef struct Violation:
    Py_ssize_t i  # This variable has the largest residual in I_up.
    real max_up, min_low


cdef int64_t smo(WorkingSet* problem, double goal, int64_t limit) noexcept nogil:
    cdef Scans scans = set_up(problem)
    cdef const real* row_i = <const real*>problem.rows[0]
    cdef const real* row_j = row_i
    cdef Violation worst
    cdef Py_ssize_t j
    cdef int64_t updates = 0
    cdef int group = 0, solved_groups = 0
    cdef double step = 0

    while solved_groups < problem.n_groups and updates < limit:
        group = problem.n_groups - 1 - group  # Two groups take turns.
        worst = update_and_scan(&scans, group, step, row_i, row_j)
        step = 0
        if not worst.max_up - worst.min_low > goal:
            solved_groups += 1
            continue
        row_i = <const real*>problem.rows[worst.i]
        j = best_partner(&scans, group, worst, row_i)
        row_j = <const real*>problem.rows[j]
        step = move_pair(problem, &scans, group, worst.i, j, row_i[j])
        updates += 1
        solved_groups = 0
    return updates


cdef inline Scans set_up(WorkingSet* problem) noexcept nogil:
    cdef real* work = <real*>problem.work
    cdef Py_ssize_t k, group, stride = problem.stride
    cdef Scans scans
    scans.vectors = vectors_in(problem.size)
    scans.residual = work
    scans.diagonal = work + stride
    for group in range(2):
        scans.up[group] = work + (2 + group) * stride
        scans.low[group] = work + (4 + group) * stride
        for k in range(problem.size, scans.vectors * LANES):
            scans.up[group][k] = -INFINITY
            scans.low[group][k] = INFINITY
    for k in range(problem.size):
        scans.residual[k] = row_residual(problem, k)
        scans.diagonal[k] = (<const real*>problem.rows[k])[k]
        set_masks(problem, &scans, k)
    for k in range(problem.size, scans.vectors * LANES):
        scans.residual[k] = scans.diagonal[k] = 0
    return scans


cdef inline void set_masks(const WorkingSet* problem, Scans* scans, Py_ssize_t k) noexcept nogil:
    cdef double base = row_residual(problem, k)
    cdef real offset
    cdef int group
    for group in range(problem.n_groups):
        scans.up[group][k] = -INFINITY
        scans.low[group][k] = INFINITY
    for v in range(problem.first[k], problem.first[k + 1]):
        group, offset = problem.group[v], problem.residual[v] - base
        scans.up[group][k] = max(scans.up[group][k], offset if problem.beta[v] < problem.high[v] else <real>-INFINITY)
        scans.low[group][k] = min(scans.low[group][k], offset if problem.beta[v] > problem.low[v] else <real>INFINITY)


cdef inline double row_residual(const WorkingSet* problem, Py_ssize_t k) noexcept nogil:
    """Of two twins, the one nearer to zero needs the digits."""
    cdef double one = problem.residual[problem.first[k]], other = problem.residual[problem.first[k + 1] - 1]
    return one if fabs(one) < fabs(other) else other


cdef inline Py_ssize_t variable_on(const WorkingSet* problem, Py_ssize_t k, int group, bint increases) noexcept nogil:
    """Return the variable for which the row's mask stands."""
    cdef Py_ssize_t one = problem.first[k], other = problem.first[k + 1] - 1
    if one == other:
        return one
    if (problem.residual[one] > problem.residual[other]) != increases:
        one, other = other, one
    cdef bint can_move = problem.beta[one] < problem.high[one] if increases else problem.beta[one] > problem.low[one]
    return one if can_move and problem.group[one] == group else other


cdef inline Violation update_and_scan(
    Scans* scans, int group, real step, const real* row_i, const real* row_j
) noexcept nogil:
    """Bring the residuals up to date with the last step, and find the group's maximal violating pair."""
    cdef real* residual = scans.residual
    cdef const real* up = scans.up[group]
    cdef const real* low = scans.low[group]
    cdef vec max_up = splat(-INFINITY), min_low = splat(INFINITY)
    cdef vec here = load(LANE_NUMBERS), where = here, value, if_up
    cdef Py_ssize_t v, k
    for v in range(scans.vectors):
        k = v * LANES
        value = muladd(splat(step), load(row_j + k) - load(row_i + k), load(residual + k))
        store(residual + k, value)
        if_up = value + load(up + k)
        where = if_at_least(if_up, max_up, here, where)
        max_up = maximum(if_up, max_up)
        min_low = minimum(value + load(low + k), min_low)
        here = here + splat(LANES)
    return Violation(place_of_largest(max_up, where), lane(largest(max_up), 0), -lane(largest(-min_low), 0))


cdef inline Py_ssize_t best_partner(const Scans* scans, int group, Violation worst, const real* row_i) noexcept nogil:
    """Return the j whose unclipped step with i gains most, which is slope^2 / curvature."""
    cdef const real* residual = scans.residual
    cdef const real* diagonal = scans.diagonal
    cdef const real* low = scans.low[group]
    cdef vec own = splat(diagonal[worst.i])
    cdef vec floor = splat(curvature_floor(diagonal[worst.i]))
    cdef vec unit = splat(1 / (worst.max_up - worst.min_low))  # It keeps the squares of tiny slopes from underflowing.
    cdef vec best = splat(-INFINITY), here = load(LANE_NUMBERS), where = here, slope, gain
    cdef Py_ssize_t v, k
    for v in range(scans.vectors):
        k = v * LANES
        slope = splat(worst.max_up) - (load(residual + k) + load(low + k))
        gain = unit * slope * absolute(slope)  # The gain keeps the slope's sign, so that no ascent is chosen.
        gain = gain / maximum(muladd(splat(-2), load(row_i + k), own + load(diagonal + k)), floor)
        where = if_at_least(gain, best, here, where)
        best = maximum(gain, best)
        here = here + splat(LANES)
    return place_of_largest(best, where)


cdef inline Py_ssize_t place_of_largest(vec values, vec places) noexcept nogil:
    """Of equal values the last wins, whatever the width of a vector."""
    return <Py_ssize_t>lane(largest(if_at_least(values, largest(values), places, splat(0))), 0)


cdef inline real curvature_floor(real diagonal) noexcept nogil:
    """Less curvature than this comes from rounding or an indefinite kernel. The step then runs to a bound."""
    return EPSILON * <real>fabs(diagonal) + LEAST_CURVATURE


cdef inline double move_pair(
    WorkingSet* problem, Scans* scans, int group, Py_ssize_t up, Py_ssize_t down, real between
) noexcept nogil:
    """Increase a variable on row `up`, and decrease one on row `down`."""
    cdef const real* diagonal = scans.diagonal
    cdef real curvature = max(diagonal[up] + diagonal[down] - 2 * between, curvature_floor(diagonal[up]))
    cdef real slope = (scans.residual[up] + scans.up[group][up]) - (scans.residual[down] + scans.low[group][down])
    cdef Py_ssize_t i = variable_on(problem, up, group, True), j = variable_on(problem, down, group, False)
    cdef double slack_i = problem.high[i] - problem.beta[i]
    cdef double slack_j = problem.beta[j] - problem.low[j]
    cdef double step = min(problem.relaxation * slope / curvature, slack_i, slack_j)
    cdef double reach = step + SNAP_TO_BOUND * (step + min(fabs(problem.beta[i]), fabs(problem.beta[j])))
    problem.beta[i] = problem.high[i] if reach >= slack_i else problem.beta[i] + step
    problem.beta[j] = problem.low[j] if reach >= slack_j else problem.beta[j] - step
    set_masks(problem, scans, up)
    set_masks(problem, scans, down)
    return step
