# Sequential minimal optimisation on one block, with second-order working-set selection:
# WSS2 of Fan, Chen and Lin (2005), JMLR 6, 1889-1918.
#
# `gradient` is t - K beta, the direction of descent. A step raises beta[i] and lowers beta[j] by
# the same amount, within one group. Bounds and groups reach the vector scans as barriers: adding
# rise[group] (0 or -inf) or fall[group] (0 or +inf) to the gradient hides whatever cannot move.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t

from .simd cimport PADDING, Block
from .vector cimport (
    EPSILON,
    LANES,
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

cdef real LEAST_CURVATURE = 1e-30 if sizeof(real) == sizeof(float) else 1e-290
cdef double SNAP = 1e-13  # a step this close, relatively, to a bound goes all the way


cdef struct Scans:
    Py_ssize_t vectors
    real* gradient
    real* diagonal
    real* rise[2]
    real* fall[2]


cdef struct Violation:
    Py_ssize_t i  # the variable that most wants to rise
    real top, bottom  # its gradient, and the least among those that can fall


cdef int64_t smo(Block* block, double goal, int64_t limit) noexcept nogil:
    cdef Scans scans = set_up(block)
    cdef const real* row_i = <const real*>block.matrix
    cdef const real* row_j = row_i
    cdef Violation worst
    cdef Py_ssize_t j
    cdef int64_t updates = 0
    cdef int group = 0, settled = 0
    cdef double step = 0

    while settled < block.n_groups and updates < limit:
        group = block.n_groups - 1 - group  # two groups take turns
        worst = update_and_scan(&scans, group, step, row_i, row_j)
        step = 0
        if not worst.top - worst.bottom > goal:
            settled += 1
            continue
        row_i = <const real*>block.matrix + worst.i * block.stride
        j = best_partner(&scans, group, worst, row_i)
        row_j = <const real*>block.matrix + j * block.stride
        step = move_pair(block, &scans, worst.i, j, row_i[j])
        updates += 1
        settled = 0
    return updates


cdef inline Scans set_up(Block* block) noexcept nogil:
    cdef real* work = <real*>block.work
    cdef Py_ssize_t k, group, stride = block.stride
    cdef Scans scans
    scans.vectors, scans.gradient, scans.diagonal = vectors_in(block.size), work, work + stride
    for group in range(2):
        scans.rise[group], scans.fall[group] = work + (2 + group) * stride, work + (4 + group) * stride
        for k in range(scans.vectors * LANES):
            scans.rise[group][k], scans.fall[group][k] = -INFINITY, INFINITY
    for k in range(block.size):
        scans.gradient[k], scans.diagonal[k] = block.gradient[k], (<const real*>block.matrix)[k * stride + k]
        set_barriers(block, &scans, k)
    for k in range(block.size, scans.vectors * LANES):
        scans.gradient[k] = scans.diagonal[k] = 0
    return scans


cdef inline void set_barriers(const Block* block, Scans* scans, Py_ssize_t k) noexcept nogil:
    scans.rise[block.group[k]][k] = 0 if block.beta[k] < block.high[k] else -INFINITY
    scans.fall[block.group[k]][k] = 0 if block.beta[k] > block.low[k] else INFINITY


cdef inline Violation update_and_scan(
    Scans* scans, int group, real step, const real* row_i, const real* row_j
) noexcept nogil:
    """Bring the gradient up to date with the last step, and find the group's extremes."""
    cdef real* gradient = scans.gradient
    cdef const real* rise = scans.rise[group]
    cdef const real* fall = scans.fall[group]
    cdef vec top = splat(-INFINITY), bottom = splat(INFINITY), here = load(LANE_NUMBERS), where = here, g, rising
    cdef Py_ssize_t v, k
    for v in range(scans.vectors):
        k = v * LANES
        g = muladd(splat(step), load(row_j + k) - load(row_i + k), load(gradient + k))
        store(gradient + k, g)
        rising = g + load(rise + k)
        where = if_at_least(rising, top, here, where)
        top = maximum(rising, top)
        bottom = minimum(g + load(fall + k), bottom)
        here = here + splat(LANES)
    return Violation(place_of_largest(top, where), lane(largest(top), 0), -lane(largest(-bottom), 0))


cdef inline Py_ssize_t best_partner(const Scans* scans, int group, Violation worst, const real* row_i) noexcept nogil:
    """The j whose unclipped step with i gains most: slope^2 / curvature."""
    cdef const real* gradient = scans.gradient
    cdef const real* diagonal = scans.diagonal
    cdef const real* fall = scans.fall[group]
    cdef vec own = splat(diagonal[worst.i]), floor = splat(curvature_floor(diagonal[worst.i]))
    cdef vec unit = splat(1 / (worst.top - worst.bottom))  # so that tiny slopes do not underflow
    cdef vec best = splat(-INFINITY), here = load(LANE_NUMBERS), where = here, slope, gain
    cdef Py_ssize_t v, k
    for v in range(scans.vectors):
        k = v * LANES
        slope = splat(worst.top) - (load(gradient + k) + load(fall + k))
        gain = unit * slope * maximum(slope, -slope)  # keeps the sign, so that no ascent is chosen
        gain = gain / maximum(muladd(splat(-2), load(row_i + k), own + load(diagonal + k)), floor)
        where = if_at_least(gain, best, here, where)
        best = maximum(gain, best)
        here = here + splat(LANES)
    return place_of_largest(best, where)


cdef inline Py_ssize_t place_of_largest(vec values, vec places) noexcept nogil:
    """Of equal values the last wins, whatever the width of a vector."""
    return <Py_ssize_t>lane(largest(if_at_least(values, largest(values), places, splat(0))), 0)


cdef inline real curvature_floor(real diagonal) noexcept nogil:
    """Less curvature than this is rounding, or an indefinite kernel; the step then runs to a bound."""
    return EPSILON * <real>fabs(diagonal) + LEAST_CURVATURE


cdef inline double move_pair(Block* block, Scans* scans, Py_ssize_t i, Py_ssize_t j, real between) noexcept nogil:
    cdef real curvature = max(scans.diagonal[i] + scans.diagonal[j] - 2 * between, curvature_floor(scans.diagonal[i]))
    cdef double room_i = block.high[i] - block.beta[i], room_j = block.beta[j] - block.low[j]
    cdef double step = min(block.relaxation * (scans.gradient[i] - scans.gradient[j]) / curvature, room_i, room_j)
    cdef double reach = step + SNAP * (step + min(fabs(block.beta[i]), fabs(block.beta[j])))
    block.beta[i] = block.high[i] if reach >= room_i else block.beta[i] + step
    block.beta[j] = block.low[j] if reach >= room_j else block.beta[j] - step
    set_barriers(block, scans, i)
    set_barriers(block, scans, j)
    return step
