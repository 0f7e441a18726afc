"""Violators are ranked by a histogram, so the selection takes two passes and no sort."""

from libc.string cimport memset

from .variables cimport CAN_DECREASE, CAN_INCREASE, FREE, JUST_ADDED, SECOND_GROUP, has_twins, multiplier


cdef enum:
    BINS = 256  # Bin 0 holds the variables that violate nothing, and the last bin the worst violators.
    KEPT = 4  # The histograms 0 to 3 rank each direction in each group. This one counts the free variables.
    ONE = 1 << 20  # Shares are fixed-point numbers, so that a sample is even and exact.

# Without the free variables, a working set undoes the work of the last one. They may fill this share of it.
cdef double FREE_SHARE = 0.6
# Where it is costly to bring them back, they all stay as long as they fill no more than this share.
cdef double KEPT_SHARE = 0.9

# The worst violators lie close together, so moving a few of them satisfies all. This share of
# the places goes instead to an even sample of the lesser ones, of which far more move.
cdef double SAMPLE_SHARE = 0.4


cdef Subset select_working_set(
    Variables* x, Subset among, const Extremes* extremes, Py_ssize_t size, bint keeps_free, index* out
) noexcept nogil:
    cdef index table[KEPT + 1][BINS]  # It first has the number in each bin, and then the share of them to take.
    cdef index credit[KEPT + 1]
    cdef Py_ssize_t k, count = 0, unsolved_groups = 0
    cdef index v, key, taken, was_taken = 0, n_kept = <index>(FREE_SHARE * size)
    cdef bint twins = has_twins(x)

    if keeps_free and extremes.n_free <= KEPT_SHARE * size:
        n_kept = extremes.n_free
    memset(table, 0, sizeof(table))
    # If there are too many free variables, those are kept that have only just come in.
    rank(x, among, extremes, FREE if extremes.n_free <= n_kept else FREE | JUST_ADDED, out, &table[0][0])
    for k in range(x.n_groups):
        unsolved_groups += extremes.max_up[k] > extremes.min_low[k]
    n_kept = min(n_kept, table[KEPT][0])
    table[KEPT][0] = share(n_kept, table[KEPT][0])
    for k in range(KEPT):
        counts_to_shares(table[k], (size - n_kept) // (2 * unsolved_groups))
    for k in range(KEPT + 1):
        credit[k] = ONE // 2

    for k in range(among.count):
        v = among.members[k]
        key = out[k]
        credit[key // BINS] += (&table[0][0])[key]
        taken = credit[key // BINS] >= ONE
        credit[key // BINS] &= ONE - 1
        x.state[v] = x.state[v] & ~JUST_ADDED | JUST_ADDED * (taken & (key < KEPT * BINS))
        if twins and k and x.row[v] == x.row[among.members[k - 1]] and (taken | was_taken):
            out[count - was_taken] = among.members[k - 1]
            count += 1 - was_taken
            taken = True
        out[count] = v
        count += taken
        was_taken = taken
    return Subset(out, count)


cdef void rank(
    const Variables* x, Subset among, const Extremes* extremes, int kept, index* keys, index* counts
) noexcept nogil:
    """Give each variable the key histogram * BINS + bin, and count the keys. The state `kept` marks those to keep."""
    cdef double middle[2]
    cdef double scale[2]
    cdef double gap, place
    cdef int group, state, decreases, bin, key
    cdef Py_ssize_t k
    for group in range(x.n_groups):
        gap = extremes.max_up[group] - extremes.min_low[group]
        middle[group] = multiplier(extremes, group)
        scale[group] = (BINS - 2) / gap if gap > 0 else 0
    for k in range(among.count):
        state = x.state[among.members[k]]
        group = state & SECOND_GROUP != 0
        place = (x.residual[among.members[k]] - middle[group]) * scale[group]
        decreases = (state & CAN_DECREASE != 0) & ((state & CAN_INCREASE == 0) | (place < 0))
        bin = <int>min(max(BINS / 2 + 0.5 + place * (1 - 2 * decreases), 0.0), BINS - 1.0)
        bin *= (scale[group] > 0) & (state & FREE != 0)
        key = (2 * group + decreases) * BINS + bin
        key += (KEPT * BINS - key) * ((state & kept == kept) & (bin < BINS - 1))
        keys[k] = key
        counts[key] += 1


cdef void counts_to_shares(index* bins, Py_ssize_t quota) noexcept nogil:
    """Turn one histogram into shares that take about `quota` variables."""
    cdef Py_ssize_t sample = <Py_ssize_t>(SAMPLE_SHARE * quota)
    cdef Py_ssize_t b, taken, passed_over = 0
    quota -= sample
    for b in range(BINS - 1, 0, -1):
        taken = min(quota, bins[b])
        quota -= taken
        if b >= BINS // 2:  # These bins lie beyond the middle of the gap.
            passed_over += bins[b] - taken
        bins[b] = share(taken, bins[b])
    for b in range(BINS // 2, BINS):
        bins[b] += <index>(<double>(ONE - bins[b]) * share(sample, passed_over) / ONE)
    bins[0] = 0


cdef inline index share(Py_ssize_t wanted, Py_ssize_t present) noexcept nogil:
    return ONE if wanted >= present else ONE * wanted // present
