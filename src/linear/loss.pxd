"""The one description of a loss, which serves every estimator and every method.

A row wants its value x . w inside an interval: [1, inf) or (-inf, -1] for a class, and [y - epsilon,
y + epsilon] in regression. It pays its cost times its distance from there, or times the square of that.
In the dual problem the row has a signed coefficient beta, and at the optimum X' beta is the penalty's gradient.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, fabs

from ..runtime.platform cimport larger, smaller


cdef struct RowLoss:
    double low, high, cost


cdef struct Loss:
    const double* target  # This is each row's y, or the number of its class.
    const double* cost  # This is C times each row's weight.
    bint is_squared
    double positive_class  # In regression this is NaN.
    # A row's loss is that of the other classes or of the positive one, moved by `target_factor` times its target.
    RowLoss by_side[2]
    double target_factor


cdef inline Loss class_loss(
    const double* label, const double* cost, bint is_squared, double positive_class, double positive_factor
) noexcept nogil:
    cdef Loss loss
    loss.target, loss.cost, loss.is_squared = label, cost, is_squared
    loss.positive_class, loss.target_factor = positive_class, 0
    loss.by_side[0] = RowLoss(-DBL_MAX, -1, 1)
    loss.by_side[1] = RowLoss(1, DBL_MAX, positive_factor)
    return loss


cdef inline Loss regression_loss(const double* y, const double* cost, bint is_squared, double epsilon) noexcept nogil:
    cdef Loss loss = class_loss(y, cost, is_squared, NAN, 1)
    loss.target_factor = 1
    loss.by_side[0] = RowLoss(-epsilon, epsilon, 1)
    return loss


cdef inline RowLoss row_loss(const Loss* loss, Py_ssize_t i) noexcept nogil:
    cdef const RowLoss* side = &loss.by_side[loss.target[i] == loss.positive_class]
    cdef double centre = loss.target_factor * loss.target[i]
    return RowLoss(centre + side.low, centre + side.high, loss.cost[i] * side.cost)


cdef inline double clip(double x, double low, double high) noexcept nogil:
    return smaller(larger(x, low), high)


cdef inline double shortfall(RowLoss row, double value) noexcept nogil:
    """Return the signed distance from a value to the interval."""
    return clip(value, row.low, row.high) - value


cdef inline double loss_at(RowLoss row, bint is_squared, double value) noexcept nogil:
    cdef double distance = fabs(shortfall(row, value))
    return row.cost * distance * (distance if is_squared else 1)


# The dual problem maximises the sum of gain(beta) - ridge * beta^2 / 2, less |X' beta|^2 / 2, for |beta| <= bound.

cdef inline double dual_gain(RowLoss row, double beta) noexcept nogil:
    return larger(beta, 0) * row.low + smaller(beta, 0) * row.high


cdef inline double dual_ridge(RowLoss row, bint is_squared) noexcept nogil:
    return 0.5 / row.cost if is_squared else 0


cdef inline double dual_bound(RowLoss row, bint is_squared) noexcept nogil:
    return INFINITY if is_squared else row.cost


cdef inline double row_gap(RowLoss row, bint is_squared, double beta, double value) noexcept nogil:
    """Return a row's term in the duality gap. By the Fenchel-Young inequality it is not negative."""
    cdef double gain = dual_gain(RowLoss(row.low - value, row.high - value, row.cost), beta)
    return loss_at(row, is_squared, value) - gain + dual_ridge(row, is_squared) * beta * beta / 2
