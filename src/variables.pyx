from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, isfinite

cdef double ROUNDING = 1e-14  # relative; a total is not chased closer than this
cdef double OVERSHOOT = 0.4  # scaling by more than this gains less than it loses by freeing the bounded variables
cdef double MOSTLY_FREE = 1 / 3.0  # of the nonzero variables; with more, a larger C changes the solution little
cdef double LONGEST_STEP = 100  # the way back from a larger multiple would leave its rounding in the totals

# Adding these to a gradient hides a variable that cannot move that way, without a branch.
cdef double[4] RISE_BARRIER = [-INFINITY, 0, -INFINITY, 0]
cdef double[4] FALL_BARRIER = [INFINITY, INFINITY, 0, 0]


cdef void make_feasible(Variables* x, const double* totals) noexcept nogil:
    cdef double missing[2]
    cdef double mass[2]
    cdef double before
    cdef Py_ssize_t v
    cdef int group
    for group in range(x.n_groups):
        missing[group], mass[group] = totals[group], fabs(totals[group])
    for v in range(x.count):
        x.beta[v] = clip(x.beta[v], x.low[v], x.high[v], ROUNDING * fabs(x.beta[v]))
        x.state[v] = SECOND_GROUP * x.group[v]
        update_state(x, v)
        missing[x.group[v]] -= x.beta[v]
        mass[x.group[v]] += fabs(x.beta[v])
    for any_variable in range(2):  # the free ones first: a bound that was right probably still is
        for v in range(x.count):
            group = x.group[v]
            if fabs(missing[group]) > ROUNDING * mass[group] and (any_variable or x.state[v] & FREE == FREE):
                before = x.beta[v]
                x.beta[v] = clip(before + missing[group], x.low[v], x.high[v], ROUNDING * mass[group])
                missing[group] -= x.beta[v] - before
                update_state(x, v)


cdef inline double clip(double value, double low, double high, double slack) noexcept nogil:
    if value - low < high - value:
        return low if value <= low + slack else value
    return high if value >= high - slack else value


cdef double pull_back(Variables* x) noexcept nogil:
    cdef double linear = 0, quadratic = 0
    cdef Py_ssize_t v
    for v in range(x.count):
        linear += x.beta[v] * x.target[v]
        quadratic += x.beta[v] * (x.target[v] - x.gradient[v])
    cdef double scale = max(linear / quadratic, 0) if quadratic > 0 and linear < OVERSHOOT * quadratic else 1
    rescale(x, scale)
    return scale


cdef double carry_over(Variables* x, const Variables* last, double total, double last_total) noexcept nogil:
    cdef double scale = total / last_total if last_total else (x.high[0] - x.low[0]) / (last.high[0] - last.low[0])
    cdef Py_ssize_t v, n_free = 0, n_nonzero = 0
    for v in range(x.count):
        x.beta[v], x.gradient[v] = last.beta[v], last.gradient[v] + (x.target[v] - last.target[v])
        n_free += (last.low[v] < last.beta[v]) & (last.beta[v] < last.high[v])
        n_nonzero += last.beta[v] != 0
    if total == 0:  # when the box grows, bounded variables tend to stay at its walls, and free ones where they are
        scale = min(scale, 1.0 if n_free > MOSTLY_FREE * n_nonzero else LONGEST_STEP)
    rescale(x, scale)
    return scale


cdef void rescale(Variables* x, double scale) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(x.count if scale != 1 else 0):
        x.beta[v] *= scale
        x.gradient[v] = x.target[v] + scale * (x.gradient[v] - x.target[v])
        update_state(x, v)


cdef Survey survey(const Variables* x, Subset among) noexcept nogil:
    cdef Survey found
    cdef double top, bottom
    cdef Py_ssize_t k, n_free = 0
    cdef int group, state
    found.gap = 0
    for group in range(x.n_groups):
        top, bottom = -INFINITY, INFINITY
        for k in range(among.count):
            state = x.state[among.members[k]]
            state = state & FREE if state & SECOND_GROUP == SECOND_GROUP * group else 0
            top = max(x.gradient[among.members[k]] + RISE_BARRIER[state], top)
            bottom = min(x.gradient[among.members[k]] + FALL_BARRIER[state], bottom)
            n_free += state == FREE
        found.top[group], found.bottom[group] = top, bottom
        found.gap = max(found.gap, top - bottom)
    found.n_free = n_free
    return found


cdef double multiplier(const Survey* found, int group) noexcept nogil:
    cdef double top = found.top[group], bottom = found.bottom[group]
    if isfinite(top) and isfinite(bottom):
        return (top + bottom) / 2
    return top if isfinite(top) else bottom if isfinite(bottom) else 0


cdef Subset contenders(const Variables* x, Subset among, const Survey* found, index* out) noexcept nogil:
    cdef double least[2]
    cdef double most[2]
    cdef Py_ssize_t k, count = 0
    cdef int group, state
    cdef index v
    for group in range(x.n_groups):  # the extremes always stay, since they define the multiplier
        least[group] = max(min(multiplier(found, group) - found.gap / 2, found.top[group]), -DBL_MAX)
        most[group] = min(max(multiplier(found, group) + found.gap / 2, found.bottom[group]), DBL_MAX)
    for k in range(among.count):
        v = out[count] = among.members[k]
        state = x.state[v]
        group = state & SECOND_GROUP != 0
        count += (
            (x.gradient[v] + RISE_BARRIER[state & FREE] >= least[group])
            | (x.gradient[v] + FALL_BARRIER[state & FREE] <= most[group])
        )
    return Subset(out, count)


cdef Subset doubtful(
    const Variables* x, const Survey* found, const double* magnitude, double error, Py_ssize_t spacing, index* out
) noexcept nogil:
    cdef Py_ssize_t v, count = 0, passed = 0
    cdef double top, bottom, highest, lowest
    cdef bint rises, falls, violates
    for v in range(x.count):
        top, bottom = found.top[x.group[v]], found.bottom[x.group[v]]
        highest, lowest = x.gradient[v] + error * magnitude[x.row[v]], x.gradient[v] - error * magnitude[x.row[v]]
        rises, falls = x.state[v] & (CAN_RISE | VERIFIED) == CAN_RISE, x.state[v] & (CAN_FALL | VERIFIED) == CAN_FALL
        violates = rises & (not highest < bottom) | falls & (not lowest > top)  # true of NaN too
        passed += violates
        out[count] = v
        count += rises & (not highest < top) | falls & (not lowest > bottom) | (passed == spacing)
        passed *= passed < spacing
    return Subset(out, count)


cdef Subset marked(const Variables* x, int flag, index* out) noexcept nogil:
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
