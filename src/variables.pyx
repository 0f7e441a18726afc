from libc.math cimport INFINITY, fabs, isfinite
from libc.string cimport memset
import os
cdef double REACH = float(os.environ.get("T_REACH", 0.5))


cdef enum:
    BINS = 512  # the resolution to which violators are ranked

cdef double ROUNDING = 1e-14  # relative; a total is not chased closer than this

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
        least[group] = min(multiplier(found, group) - REACH * found.gap, found.top[group])
        most[group] = max(multiplier(found, group) + REACH * found.gap, found.bottom[group])
        if not isfinite(least[group]): least[group] = INFINITY
        if not isfinite(most[group]): most[group] = -INFINITY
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
    const Variables* x, const Survey* found, const double* magnitude, double error, index* out
) noexcept nogil:
    cdef Py_ssize_t v, count = 0
    cdef double top, bottom, band
    cdef int state
    for v in range(x.count):
        state, band, out[count] = x.state[v], error * magnitude[x.row[v]], v
        top, bottom = found.top[x.group[v]], found.bottom[x.group[v]]
        count += (state & VERIFIED == 0) & (
            (state & CAN_RISE != 0) & (x.gradient[v] + band >= min(top, bottom))
            | (state & CAN_FALL != 0) & (x.gradient[v] - band <= max(top, bottom))
        )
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


cdef struct Ranking:
    # The violators of one group in one direction, binned by how far they violate.
    double origin, scale
    index histogram[BINS + 1]  # bin 0 takes all that do not violate
    Py_ssize_t cut  # the bins above it are taken whole,
    double share, credit  # and this share of it, evenly spread


cdef Subset choose_block(Variables* x, Subset among, const Survey* found, Py_ssize_t size, index* out) noexcept nogil:
    cdef Ranking rankings[2][2]  # by group; rising, then falling
    cdef Ranking* pair
    cdef Py_ssize_t k, count = 0, room = size // 2, kept = 0, open_groups = 0
    cdef int group, state, side
    cdef double width, g
    cdef bint chosen
    cdef index v
    # Without the free variables a block undoes the last one's work. If there are too many,
    # those stay that have only just come in.
    cdef int stays = FREE if found.n_free <= room else FREE | NEWCOMER

    for group in range(x.n_groups):
        width = found.top[group] - found.bottom[group]
        open_groups += width > 0
        for side in range(2):
            pair = &rankings[group][side]
            pair.origin = multiplier(found, group) + (side - 0.5) * max(width, 0)
            pair.scale = (1 - 2 * side) * (BINS - 1) / width if width > 0 else 0
            memset(pair.histogram, 0, sizeof(pair.histogram))
    for k in range(among.count):
        v = among.members[k]
        state, g = x.state[v], x.gradient[v]
        pair = rankings[state & SECOND_GROUP != 0]
        if state & stays == stays and kept < room:
            kept += 1
        else:
            pair[0].histogram[bin_of(&pair[0], g, state & CAN_RISE)] += 1
            pair[1].histogram[bin_of(&pair[1], g, state & CAN_FALL)] += 1
    for group in range(x.n_groups):
        for side in range(2):
            set_cut(&rankings[group][side], (size - kept) // (2 * open_groups))
    kept = 0
    for k in range(among.count):
        v = among.members[k]
        state, g = x.state[v], x.gradient[v]
        pair = rankings[state & SECOND_GROUP != 0]
        if state & stays == stays and kept < room:
            kept += 1
            chosen, x.state[v] = True, state & ~NEWCOMER
        else:
            chosen = takes(&pair[0], bin_of(&pair[0], g, state & CAN_RISE))
            chosen |= takes(&pair[1], bin_of(&pair[1], g, state & CAN_FALL))
            x.state[v] = state & ~NEWCOMER | NEWCOMER * chosen
        if chosen:
            out[count] = v
            count += 1
    return Subset(out, count)


cdef inline Py_ssize_t bin_of(const Ranking* ranking, double gradient, int can_move) noexcept nogil:
    cdef double place = (gradient - ranking.origin) * ranking.scale + 0.999
    return <Py_ssize_t>min(max(place, 0.0), <double>BINS) * (can_move != 0)


cdef inline void set_cut(Ranking* ranking, Py_ssize_t quota) noexcept nogil:
    ranking.cut = BINS
    while ranking.cut > 1 and ranking.histogram[ranking.cut] <= quota:
        quota -= ranking.histogram[ranking.cut]
        ranking.cut -= 1
    ranking.share, ranking.credit = min(1.0, quota / max(1.0, ranking.histogram[ranking.cut])), 0.5


cdef inline bint takes(Ranking* ranking, Py_ssize_t bin) noexcept nogil:
    if bin != ranking.cut:
        return bin > ranking.cut
    ranking.credit += ranking.share
    if ranking.credit < 1:
        return False
    ranking.credit -= 1
    return True
