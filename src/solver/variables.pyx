from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, isfinite

# Adding these to a residual hides a variable that is not in I_up, or not in I_low, without a branch.
cdef double[4] UP_MASK = [-INFINITY, 0, -INFINITY, 0]
cdef double[4] LOW_MASK = [INFINITY, INFINITY, 0, 0]


cdef double objective(const Variables* x) noexcept nogil:
    cdef double total = 0
    for v in range(x.count):
        total -= x.beta[v] * (x.target[v] + x.residual[v]) / 2
    return total


cdef double gain_since(
    const Variables* x, Subset moved, const double* beta, const double* residual, const double* multipliers
) noexcept nogil:
    cdef double gain = 0
    cdef Py_ssize_t k, v
    for k in range(moved.count):
        v = moved.members[k]
        gain += (x.beta[v] - beta[k]) * ((residual[k] + x.residual[v]) / 2 - multipliers[x.group[v]])
    return gain


cdef Py_ssize_t count_rows(const Variables* x, Subset among) noexcept nogil:
    cdef Py_ssize_t k, count = among.count
    for k in range(1, among.count if has_twins(x) else 0):
        count -= x.row[among.members[k]] == x.row[among.members[k - 1]]
    return count


cdef Extremes find_extremes(const Variables* x, Subset among) noexcept nogil:
    cdef Extremes extremes
    cdef double max_up, min_low
    cdef Py_ssize_t k, n_free = 0
    cdef int group, state
    extremes.gap = 0
    for group in range(x.n_groups):
        max_up = -INFINITY
        min_low = INFINITY
        for k in range(among.count):
            state = x.state[among.members[k]]
            state = state & FREE if state & SECOND_GROUP == SECOND_GROUP * group else 0
            max_up = max(x.residual[among.members[k]] + UP_MASK[state], max_up)
            min_low = min(x.residual[among.members[k]] + LOW_MASK[state], min_low)
            n_free += state == FREE
        extremes.max_up[group] = max_up
        extremes.min_low[group] = min_low
        extremes.gap = max(extremes.gap, max_up - min_low)
    extremes.n_free = n_free
    return extremes


cdef double multiplier(const Extremes* extremes, int group) noexcept nogil:
    cdef double max_up = extremes.max_up[group], min_low = extremes.min_low[group]
    if isfinite(max_up) and isfinite(min_low):
        return (max_up + min_low) / 2
    return max_up if isfinite(max_up) else min_low if isfinite(min_low) else 0


cdef double primal_multiplier(const Variables* x, const Extremes* extremes, int group) noexcept nogil:
    """If each variable went to the bound to which its residual points, the group would have its total. Bisect."""
    cdef double low = extremes.min_low[group], high = extremes.max_up[group], total
    if not low < high:
        return multiplier(extremes, group)
    for _ in range(30):
        total = 0
        for v in range(x.count):
            if x.group[v] == group:
                total += upper(x, v) if x.residual[v] > (low + high) / 2 else lower(x, v)
        if total > x.totals[group]:
            low = (low + high) / 2
        else:
            high = (low + high) / 2
    return (low + high) / 2


cdef Subset shrink(const Variables* x, Subset among, const Extremes* extremes, index* out) noexcept nogil:
    cdef double least[2]
    cdef double most[2]
    cdef Py_ssize_t k, count = 0
    cdef int group, state
    cdef index v
    for group in range(x.n_groups):  # The extremes always stay, because they define the multiplier.
        least[group] = max(min(multiplier(extremes, group) - extremes.gap / 2, extremes.max_up[group]), -DBL_MAX)
        most[group] = min(max(multiplier(extremes, group) + extremes.gap / 2, extremes.min_low[group]), DBL_MAX)
    for k in range(among.count):
        v = out[count] = among.members[k]
        state = x.state[v]
        group = state & SECOND_GROUP != 0
        count += (
            (x.residual[v] + UP_MASK[state & FREE] >= least[group])
            | (x.residual[v] + LOW_MASK[state & FREE] <= most[group])
        )
    return Subset(out, count)


cdef Subset half_of(const Variables* x, Subset whole, index* out) noexcept nogil:
    """Take one of every two rows, now the first and now the second, in case their classes alternate."""
    cdef Py_ssize_t k, row, count = 0
    for k in range(whole.count):
        row = k >> has_twins(x)
        out[count] = whole.members[k]
        count += (row + row // 2) % 2 == 0
    return Subset(out, count)


cdef Subset with_flag(const Variables* x, int flag, index* out) noexcept nogil:
    cdef Py_ssize_t v, count = 0
    for v in range(x.count):
        out[count] = v
        count += x.state[v] & flag != 0
    return Subset(out, count)


cdef Subset without(Subset whole, Subset part, index* out) noexcept nogil:
    cdef Py_ssize_t k, inside = 0
    for k in range(whole.count):
        out[k - inside] = whole.members[k]
        inside += inside < part.count and whole.members[k] == part.members[inside]
    return Subset(out, whole.count - part.count)
