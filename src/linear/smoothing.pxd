"""The augmented Lagrangian method, which gives Newton's method a loss that it can minimise in a few steps.

Each row has a multiplier a, an estimate of beta / cost. Its value is shifted by h a, and the kink or the
bend of its loss is spread over a further width h. Whenever that problem is nearly solved, the multipliers
become the new beta / cost. This is the proximal point method on the dual, so it converges for any h, and
the faster the smaller h is. But a small h makes Newton steps short where few rows decide the solution, as
near a hard margin. So h falls while the steps are long, and rises when they are short. A squared loss
starts with h = 0, and is then not smoothed at all.
"""

from libc.math cimport fabs

from .loss cimport RowLoss, clip, dual_bound, shortfall
from .problem cimport Problem


cdef inline double curvature_of(const Problem* p) noexcept nogil:
    """Return the second derivative of the smoothed loss's quadratic part, at a cost of 1."""
    return 1 / (p.smoothing + 0.5 * p.loss.is_squared)


cdef inline double shifted_value(const Problem* p, Py_ssize_t i) noexcept nogil:
    return p.values[i] - p.smoothing * p.multipliers[i] if p.smoothing else p.values[i]


cdef inline double smoothed_beta(RowLoss row, bint is_squared, double curvature, double value) noexcept nogil:
    """Return minus the smoothed loss's derivative at a shifted value."""
    cdef double bound = dual_bound(row, is_squared)
    return clip(row.cost * curvature * shortfall(row, value), -bound, bound)


cdef inline bint is_curved(RowLoss row, bint is_squared, double beta) noexcept nogil:
    """Whether a row with this beta lies on the quadratic part."""
    return ((beta != 0) | (row.low == row.high)) & (fabs(beta) < dual_bound(row, is_squared))


# Take the multipliers from beta, and choose the first h.
cdef void start_smoothing(Problem* p, bint is_at_zero) noexcept nogil

# Set beta from the values.
cdef void follow_values(Problem* p) noexcept nogil

# After a step of this length, change h or the multipliers if that is due, and return whether it was.
# The multipliers stay while `gap`, the rows' part of the duality gap, is within `goal`.
cdef bint adapt_smoothing(Problem* p, double length, double gap, double goal) noexcept nogil
