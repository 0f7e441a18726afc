from .loss cimport row_loss

cdef double NARROWING = 0.3  # h falls by this factor after a problem that was solved in long steps.
cdef double SLOW_NARROWING = 0.7  # It falls by this one otherwise.
cdef double SHORT = 0.2  # A step is short if the line search keeps less than this share of it.
cdef int MOST_SHORT = 3  # After so many short steps, or five times as many of any length, h rises:
cdef double FIRST_WIDENING = 300, WIDENING = 5  # by the first factor until a problem has been solved, then the second.
cdef double WARM_SHARE = 0.05  # Weights other than zero start with this share of the usual h.


cdef void start_smoothing(Problem* p, bint is_at_zero) noexcept nogil:
    """A kink is first spread over the mean distance from zero of the rows' intervals, where they do not hold it."""
    cdef RowLoss row
    cdef double distance, total = 0, weight = 0
    cdef Py_ssize_t i
    for i in range(p.x.count):
        row = row_loss(&p.loss, i)
        distance = fabs(shortfall(row, 0))
        total += row.cost * distance
        weight += row.cost * (distance > 0)
        p.multipliers[i] = p.beta[i] / row.cost
    p.smoothing = 0 if p.loss.is_squared else total / weight if total > 0 else 1
    p.smoothing *= 1 if is_at_zero else WARM_SHARE
    p.n_steps = p.n_short_steps = 0
    p.patience = MOST_SHORT
    p.has_multipliers = False


cdef void follow_values(Problem* p) noexcept nogil:
    cdef Problem own = p[0]  # The compiler can see that this copy does not change.
    cdef double curvature = curvature_of(p)
    cdef Py_ssize_t i
    for i in range(own.x.count):
        own.beta[i] = smoothed_beta(row_loss(&own.loss, i), own.loss.is_squared, curvature, shifted_value(&own, i))


cdef bint adapt_smoothing(Problem* p, double length, double gap, double goal) noexcept nogil:
    cdef Py_ssize_t i
    p.n_steps += 1
    p.n_short_steps += length < SHORT
    if p.smoothing and gap > goal and -p.slope < gap and -p.slope < proximal_term(p):
        for i in range(p.x.count):
            p.multipliers[i] = p.beta[i] / row_loss(&p.loss, i).cost
        p.smoothing *= SLOW_NARROWING if p.n_short_steps else NARROWING
        p.has_multipliers = True
    elif (p.n_short_steps >= p.patience and (gap > goal or not p.smoothing)) or (
        p.smoothing and p.n_steps >= 5 * p.patience
    ):
        p.patience += 2 * p.has_multipliers  # Widening grows rarer, so that it cannot cycle.
        p.smoothing = (WIDENING if p.has_multipliers else FIRST_WIDENING) / curvature_of(p)
    else:
        return False
    p.n_steps = p.n_short_steps = 0
    follow_values(p)
    return True


cdef double proximal_term(const Problem* p) noexcept nogil:
    """An update of the multipliers gains about this much in the dual (Rockafellar 1976)."""
    cdef double cost, total = 0
    cdef Py_ssize_t i
    for i in range(p.x.count):
        cost = row_loss(&p.loss, i).cost
        total += (p.beta[i] - cost * p.multipliers[i]) ** 2 / cost
    return p.smoothing * total / 2
