from libc.math cimport INFINITY, fabs

from ..runtime.buffer cimport reserve
from ..simd.loops cimport index
from .loss cimport RowLoss, row_loss
from .smoothing cimport curvature_of, is_curved, shifted_value, smoothed_beta
from .problem cimport PROXIMAL_NEWTON

cdef double FLAT = 0.1  # A length is good enough where the slope has fallen to this share.
cdef int MOST_TRIALS = 60


cdef struct Derivatives:
    double first, second


cdef struct Moving:  # Up to a length of `reach`, only these rows change their beta.
    index* rows
    Py_ssize_t count
    double reach


cdef double search_line(Problem* p) except -1 nogil:
    cdef Moving moving = Moving(<index*>reserve(&p.scratch, p.x.count * sizeof(index)), 0, 0)
    cdef double length = best_length(p, &moving)
    cdef Py_ssize_t i, j
    if length == 1:
        p.values, p.new_values = p.new_values, p.values
        return length
    for i in range(p.x.count):
        p.values[i] += length * (p.new_values[i] - p.values[i])
    for j in range(p.x.width):
        p.w[j] -= (1 - length) * p.step[j]
    return length


cdef double best_length(const Problem* p, Moving* moving) noexcept nogil:
    """Find a zero of the slope by Newton's method within a bracket. Under the L1 penalty, no length exceeds 1."""
    cdef double low = 0, high = 1 if p.method == PROXIMAL_NEWTON else INFINITY, length = 1
    cdef Derivatives here
    if not p.slope < 0:  # The step is lost in rounding.
        return 1
    for _ in range(MOST_TRIALS):
        here = derivatives(p, moving, length)
        # A convex function has fallen if the mean of its slopes at the middle and at the end is negative.
        if fabs(here.first) <= FLAT * -p.slope:
            if here.first <= 0 or derivatives(p, moving, length / 2).first < -here.first:
                return length
        if here.first < 0:
            low = length
        else:
            high = length
        if low >= (1 - 1e-6) * high:
            break
        length -= here.first / here.second
        if not low < length < high:
            length = (low + high) / 2 if high < INFINITY else 2 * low
    return low


cdef Derivatives derivatives(const Problem* problem, Moving* moving, double length) noexcept nogil:
    """The slope is summed as its change since the start, which does not cancel."""
    cdef Problem p = problem[0]  # The compiler can see that this copy does not change.
    cdef RowLoss row
    cdef double change, beta, start, first = 0, second = 0, curvature = curvature_of(&p)
    cdef bint is_further = length > moving.reach
    cdef index* rows = moving.rows
    cdef Py_ssize_t i, j, k, n_moving = 0
    for k in range(p.x.count if is_further else moving.count):
        i = k if is_further else rows[k]
        row = row_loss(&p.loss, i)
        change = p.new_values[i] - p.values[i]
        beta = smoothed_beta(row, p.loss.is_squared, curvature, shifted_value(&p, i) + length * change)
        first += (p.beta[i] - beta) * change
        second += row.cost * change * change * is_curved(row, p.loss.is_squared, beta)
        if is_further:
            rows[n_moving] = i
            n_moving += beta != p.beta[i]
    if is_further:
        moving.count, moving.reach = n_moving, length
    second *= curvature
    for j in range(p.x.width):
        if p.method != PROXIMAL_NEWTON:
            first += length * p.step[j] ** 2
            second += p.step[j] ** 2
        elif p.step[j]:  # The slope of |w| changes where w passes zero.
            start = p.w[j] - p.step[j]
            if start * (p.w[j] - (1 - length) * p.step[j]) < 0:
                first += 2 * fabs(p.step[j])
    return Derivatives(p.slope + first, second)
