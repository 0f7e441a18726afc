from libc.math cimport fabs

from .variables cimport SECOND_GROUP, is_free, lower, update_state, upper

cdef double ROUNDING = 1e-14  # Numbers that differ by this share count as equal.
cdef double LARGEST_SCALE = 100  # The way back from a larger multiple would leave its rounding in the totals.


cdef double start_scale(const Variables* x) noexcept nogil:
    """Fixed totals decide the factor. Otherwise it follows the box, if most support vectors were at its walls.

    Those tend to stay at the walls when C changes, while free variables tend to stay where they are.
    """
    cdef double total = 0, largest_share = 0
    cdef Py_ssize_t v, n_nonzero = 0, n_bounded = 0
    if x.totals[0]:
        for v in range(x.count):
            total += max(x.beta[v], 0.0) if x.group[v] == 0 else 0
        return x.totals[0] / total if total else 1
    for v in range(x.count):
        largest_share = max(largest_share, x.beta[v] / x.bound[v])
    for v in range(x.count if largest_share else 0):
        n_nonzero += x.beta[v] / x.bound[v] > 0
        n_bounded += x.beta[v] / x.bound[v] >= largest_share * (1 - ROUNDING)
    return min(1 / largest_share, LARGEST_SCALE) if 3 * n_bounded > 2 * n_nonzero else 1


cdef void make_feasible(Variables* x) noexcept nogil:
    cdef double missing[2]
    cdef double size[2]
    cdef double before
    cdef Py_ssize_t v
    cdef int group
    for group in range(x.n_groups):
        missing[group] = x.totals[group]
        size[group] = fabs(x.totals[group])
    for v in range(x.count):
        x.state[v] = SECOND_GROUP * x.group[v]
        set_within_box(x, v, x.beta[v], ROUNDING * fabs(x.beta[v]))
        missing[x.group[v]] -= x.beta[v]
        size[x.group[v]] += fabs(x.beta[v])
    # The free variables move first, because a bound that was right probably still is.
    for any_variable in range(2):
        for v in range(x.count):
            group = x.group[v]
            if fabs(missing[group]) > ROUNDING * size[group] and (any_variable or is_free(x, v)):
                before = x.beta[v]
                set_within_box(x, v, before + missing[group], ROUNDING * size[group])
                missing[group] -= x.beta[v] - before


cdef inline void set_within_box(Variables* x, Py_ssize_t v, double value, double slack) noexcept nogil:
    """A value that is within `slack` of its nearer bound goes to that bound."""
    cdef double low = lower(x, v), high = upper(x, v)
    if value - low < high - value:
        x.beta[v] = low if value <= low + slack else value
    else:
        x.beta[v] = high if value >= high - slack else value
    update_state(x, v)
