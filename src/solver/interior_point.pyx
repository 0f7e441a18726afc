from libc.math cimport fabs, isfinite, sqrt
from libc.string cimport memcpy, memset

from ..runtime.buffer cimport carve, round_up
from ..runtime.thread_pool cimport check_interrupt, is_overdue

cdef int MOST_ITERATIONS = 120
cdef double TO_BOUNDARY = 0.995  # A step goes at most this share of the way to the boundary.
cdef double GAP_TOL = 1e-14  # The method stops at this duality gap, relative to the size of the objective's terms.
cdef double NEAR_BOUND = 0.01  # No variable is moved onto a bound from further than this share of its box.


cdef struct Step:
    double longest  # At this length a slack or a multiplier reaches zero.
    # At length t, the duality gap has changed by t * slope + t^2 * curvature.
    double slope, curvature


cdef double interior_point_bytes(Py_ssize_t count) noexcept nogil:
    return round_up(count, 64) * (13 * sizeof(double) + 1)


cdef InteriorPoint allocate_interior_point(Py_ssize_t count, char** memory) noexcept nogil:
    cdef size_t size = count * sizeof(double)
    cdef InteriorPoint point
    point.count = count
    point.target = <double*>carve(memory, size)
    point.bound = <double*>carve(memory, size)
    point.beta = <double*>carve(memory, size)
    point.rounded = <double*>carve(memory, size)
    point.values = <double*>carve(memory, size)
    point.theta = <double*>carve(memory, size)
    point.d_beta = <double*>carve(memory, size)
    for side in range(2):
        point.slack[side] = <double*>carve(memory, size)
        point.z[side] = <double*>carve(memory, size)
        point.pull[side] = <double*>carve(memory, size)
    point.at_bound = <uint8_t*>carve(memory, count)
    return point


cdef int follow_central_path(InteriorPoint* point, NewtonSystem system, double least_multiplier) except -1 nogil:
    cdef double gap, length
    cdef double infeasibility = 1  # So much is left of the start's error in the linear equations.
    cdef Step step
    start_in_the_middle(point)
    for iteration in range(MOST_ITERATIONS + 1):
        check_interrupt(system.worker)
        gap = read_iterate(point)
        system.evaluate(point.beta, point.values)
        if iteration == MOST_ITERATIONS or is_overdue(system.worker):
            break
        if infeasibility < sqrt(GAP_TOL) and not gap > negligible_gap(point, system, least_multiplier):
            break
        system.factorize(point.theta)
        predict_and_correct(point, system, gap, &step)
        if not isfinite(step.slope + step.curvature):
            break
        length = min(1.0, TO_BOUNDARY * step.longest)
        advance(point, system, length)
        infeasibility *= 1 - length
    return round_to_bounds(point, system, least_multiplier)


cdef void start_in_the_middle(InteriorPoint* point) noexcept nogil:
    cdef double mean_target = 0
    cdef Py_ssize_t v
    for v in range(point.count):
        mean_target += fabs(point.target[v]) / point.count
    for side in range(2):
        for v in range(point.count):
            point.slack[side][v] = fabs(point.bound[v]) / 2
            point.z[side][v] = mean_target if mean_target else 1
    memset(point.at_bound, 0, point.count)


cdef double read_iterate(InteriorPoint* point) noexcept nogil:
    """Set beta from the smaller slack, which is the more accurate, and set theta. Return the duality gap."""
    cdef double below, above, gap = 0
    cdef Py_ssize_t v
    for v in range(point.count):
        below = point.slack[0][v]
        above = point.slack[1][v]
        point.beta[v] = min(point.bound[v], 0.0) + below if below < above else max(point.bound[v], 0.0) - above
        point.theta[v] = 1 / (point.z[0][v] / below + point.z[1][v] / above)
        gap += below * point.z[0][v] + above * point.z[1][v]
    return gap


cdef double negligible_gap(const InteriorPoint* point, NewtonSystem system, double least_multiplier) noexcept nogil:
    cdef const double* b = system.multipliers()
    cdef double linear = 0, quadratic = 0, constraints = 0, total = 0
    cdef Py_ssize_t v
    for v in range(point.count):
        linear += fabs(point.beta[v] * point.target[v])
        quadratic += point.beta[v] * (point.values[v] - b[system.x.group[v]])
        total += fabs(point.beta[v])
    for group in range(system.x.n_groups):
        constraints += b[group] * system.x.totals[group]
    return GAP_TOL * (linear + fabs(quadratic) + fabs(constraints)) + sqrt(GAP_TOL) * least_multiplier * total


cdef inline double d_slack(const InteriorPoint* point, int side, Py_ssize_t v) noexcept nogil:
    return -point.d_beta[v] if side else point.d_beta[v]


cdef inline double d_z(const InteriorPoint* point, int side, Py_ssize_t v) noexcept nogil:
    return point.pull[side][v] - point.z[side][v] * (1 + d_slack(point, side, v) / point.slack[side][v])


cdef int predict_and_correct(InteriorPoint* point, NewtonSystem system, double gap, Step* step) except -1 nogil:
    """Predict with a Newton step to mu = 0. Then aim as high as that fell short, less its second-order error."""
    cdef Py_ssize_t v
    cdef int side
    for side in range(2):
        memset(point.pull[side], 0, point.count * sizeof(double))
    newton_step(point, system, step)
    cdef double length = min(1.0, step.longest)
    cdef double centring = (1 + length * (step.slope + length * step.curvature) / gap) ** 3
    cdef double mu = centring * gap / (2 * point.count)
    for side in range(2):
        for v in range(point.count):
            point.pull[side][v] = (mu - d_slack(point, side, v) * d_z(point, side, v)) / point.slack[side][v]
    return newton_step(point, system, step)


cdef int newton_step(InteriorPoint* point, NewtonSystem system, Step* step) except -1 nogil:
    cdef double* right = point.rounded  # It is not needed until the end.
    cdef double ds, dz, fastest_fall = 0, slope = 0, curvature = 0
    cdef Py_ssize_t v
    cdef int side
    for v in range(point.count):
        right[v] = point.target[v] - point.values[v] + point.pull[0][v] - point.pull[1][v]
    system.solve(right, point.d_beta)
    for side in range(2):
        for v in range(point.count):
            ds = d_slack(point, side, v)
            dz = d_z(point, side, v)
            fastest_fall = max(fastest_fall, max(-ds / point.slack[side][v], -dz / point.z[side][v]))
            slope += ds * point.z[side][v] + dz * point.slack[side][v]
            curvature += ds * dz
    step[0] = Step(1 / fastest_fall, slope, curvature)
    return 0


cdef void advance(InteriorPoint* point, NewtonSystem system, double length) noexcept nogil:
    cdef double ds, dz
    cdef Py_ssize_t v
    cdef int side
    memset(point.at_bound, 0, point.count)
    for side in range(2):
        for v in range(point.count):
            ds = d_slack(point, side, v)
            dz = d_z(point, side, v)
            # By Tapia's indicator, of a slack and its multiplier the one that falls faster ends at zero.
            point.at_bound[v] |= (ds * point.z[side][v] < dz * point.slack[side][v]) << side
            point.slack[side][v] += length * ds
            point.z[side][v] += length * dz
    system.advance(length)


cdef int round_to_bounds(InteriorPoint* point, NewtonSystem system, double least_multiplier) except -1 nogil:
    """Move variables onto their bounds. The free ones then make up for what that did to the values and the totals."""
    cdef double* wanted = point.pull[0]
    cdef double* right = point.pull[1]
    cdef double low, high
    cdef Py_ssize_t v, n_free = 0
    cdef int side
    memcpy(wanted, point.values, point.count * sizeof(double))
    for v in range(point.count):
        side = point.slack[1][v] < point.slack[0][v]
        point.rounded[v] = point.beta[v]
        if (
            point.at_bound[v] >> side & 1
            and point.slack[side][v] < NEAR_BOUND * fabs(point.bound[v])
            and point.z[side][v] > least_multiplier
        ):
            point.rounded[v] = max(point.bound[v], 0.0) if side else min(point.bound[v], 0.0)
            point.theta[v] = 0
        n_free += point.theta[v] > 0
    if n_free == 0 or n_free == point.count:
        return 0
    system.factorize(point.theta)
    for _ in range(3):  # This is iterative refinement.
        system.evaluate(point.rounded, point.values)
        for v in range(point.count):
            right[v] = wanted[v] - point.values[v]
        system.solve(right, point.d_beta)
        for v in range(point.count):
            if isfinite(point.d_beta[v]):
                low = min(point.bound[v], 0.0)
                high = max(point.bound[v], 0.0)
                point.rounded[v] = min(max(point.rounded[v] + point.d_beta[v], low), high)
    return 0
