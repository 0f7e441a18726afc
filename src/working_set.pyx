"""Violators are ranked by a histogram, so that choosing takes two passes and no sort."""

from libc.string cimport memset

from .variables cimport CAN_FALL, CAN_RISE, FREE, NEWCOMER, SECOND_GROUP, multiplier


cdef enum:
    BINS = 256  # bin 0 holds those that violate nothing, and the last one the worst
    STAYING = 4  # the ranking after those of the two directions in each of two groups
    WHOLE = 1 << 20  # a share of 1, in fixed point

# Without the free variables, a block undoes the work of the last one. They may fill this much of it.
cdef double FREE_SHARE = 0.6

# The worst violators lie close together, so moving a few of them satisfies all. This share of
# the places goes instead to an even sample of the lesser ones, of which far more move.
cdef double SPREAD_SHARE = 0.4


cdef Subset choose_block(Variables* x, Subset among, const Survey* found, Py_ssize_t size, index* out) noexcept nogil:
    cdef index table[STAYING + 1][BINS]  # first how many are in each bin, then the share of them to take
    cdef index credit[STAYING + 1]
    cdef Py_ssize_t k, count = 0, open_groups = 0
    cdef index v, key, taken, room = <index>(FREE_SHARE * size)

    memset(table, 0, sizeof(table))
    # If there are too many free variables, those stay that have only just come in.
    rank(x, among, found, FREE if found.n_free <= room else FREE | NEWCOMER, out, &table[0][0])
    for k in range(x.n_groups):
        open_groups += found.top[k] > found.bottom[k]
    room = min(room, table[STAYING][0])
    table[STAYING][0] = share(room, table[STAYING][0])
    for k in range(STAYING):
        allot(table[k], (size - room) // (2 * open_groups))
    for k in range(STAYING + 1):
        credit[k] = WHOLE // 2

    for k in range(among.count):
        v, key = among.members[k], out[k]
        credit[key // BINS] += (&table[0][0])[key]
        taken = credit[key // BINS] >= WHOLE
        credit[key // BINS] &= WHOLE - 1
        x.state[v] = x.state[v] & ~NEWCOMER | NEWCOMER * (taken & (key < STAYING * BINS))
        out[count] = v
        count += taken
    return Subset(out, count)


cdef void rank(
    const Variables* x, Subset among, const Survey* found, int stays, index* keys, index* counts
) noexcept nogil:
    """Give each variable the key ranking * BINS + bin, and count the keys."""
    cdef double middle[2]
    cdef double scale[2]
    cdef double place
    cdef int group, state, falls, bin, key
    cdef Py_ssize_t k
    for group in range(x.n_groups):
        middle[group], scale[group] = multiplier(found, group), found.top[group] - found.bottom[group]
        scale[group] = (BINS - 2) / scale[group] if scale[group] > 0 else 0
    for k in range(among.count):
        state = x.state[among.members[k]]
        group = state & SECOND_GROUP != 0
        place = (x.gradient[among.members[k]] - middle[group]) * scale[group]
        falls = (state & CAN_FALL != 0) & ((state & CAN_RISE == 0) | (place < 0))
        bin = <int>min(max(BINS / 2 + 0.5 + place * (1 - 2 * falls), 0.0), BINS - 1.0)
        bin *= (scale[group] > 0) & (state & FREE != 0)
        key = (2 * group + falls) * BINS + bin
        key += (STAYING * BINS - key) * ((state & stays == stays) & (bin < BINS - 1))
        keys[k] = key
        counts[key] += 1


cdef void allot(index* bins, Py_ssize_t quota) noexcept nogil:
    """Turn one ranking's counts into shares that take about `quota` variables."""
    cdef Py_ssize_t b, taken, spread = <Py_ssize_t>(SPREAD_SHARE * quota), passed_over = 0
    quota -= spread
    for b in range(BINS - 1, 0, -1):
        taken = min(quota, bins[b])
        quota -= taken
        if b >= BINS // 2:  # past the middle of the gap
            passed_over += bins[b] - taken
        bins[b] = share(taken, bins[b])
    for b in range(BINS // 2, BINS):
        bins[b] += <index>(<double>(WHOLE - bins[b]) * share(spread, passed_over) / WHOLE)
    bins[0] = 0


cdef inline index share(Py_ssize_t wanted, Py_ssize_t present) noexcept nogil:
    return WHOLE if wanted >= present else WHOLE * wanted // present
