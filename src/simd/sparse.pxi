# The sums s(x, z) between sparse rows and a panel of sparse points.
#
# A common feature has a dense line in the panel, which a row adds to its sums a vector at a time.
# A rare feature's line would be nearly all zeros, so it has a list of its entries instead. Like a
# dense panel, the lines are cut into contiguous tiles.

from libc.stdint cimport int64_t
from libc.string cimport memset

from .formulas cimport Term
from .loops cimport PANEL_VECTORS, Panel, Postings, Rows, index
from .vector cimport LANES, inlined, lane, load, real, splat, store, vec, vectors_in


cdef enum:
    LISTS_AT_ONCE = 128  # So many of a row's features are looked up before their lists are read.


cdef inline Py_ssize_t line_vectors(const Panel* panel, Py_ssize_t v) noexcept nogil:
    """Return the width of the tile that holds vector v."""
    return min(<Py_ssize_t>PANEL_VECTORS, vectors_in(panel.count) - v // PANEL_VECTORS * PANEL_VECTORS)


cdef inline real* common_lines(const Panel* panel, Py_ssize_t v) noexcept nogil:
    """Return where vector v has its first feature."""
    cdef Py_ssize_t within = v % PANEL_VECTORS
    return <real*>panel.values + (vectors_in(panel.count) + (v - within) * panel.points.n_common + within) * LANES


cdef void pack_sparse(Panel* panel) noexcept nogil:
    cdef const Rows* points = panel.points
    cdef const real* values = <const real*>points.values
    cdef const index* features = points.features
    cdef Postings* postings
    cdef real* lines
    cdef Py_ssize_t c, stride
    cdef index row, listed = 0, needed
    cdef int64_t k

    memset(panel.values, 0, (1 + points.n_common) * vectors_in(panel.count) * sizeof(vec))
    for c in range(panel.count):
        row = panel.members[c]
        lines = common_lines(panel, c // LANES)
        stride = line_vectors(panel, c // LANES) * LANES
        if points.norms:
            (<real*>panel.values)[c] = (<const real*>points.norms)[row]
        else:
            (<real*>panel.values)[c] = sparse_norm(panel.term, points, row)
        for k in range(points.start[row], points.middle[row]):
            lines[features[k] * stride + c % LANES] = values[k]
        for k in range(points.middle[row], points.stop[row]):
            panel.postings[features[k]].count -= 1  # The count is negative until the list has its place.
    for c in range(panel.count):
        for k in range(points.middle[panel.members[c]], points.stop[panel.members[c]]):
            postings = &panel.postings[features[k]]
            needed = max(-postings.count, 0)
            postings.first += (listed - postings.first) * (needed > 0)
            listed += needed
            postings.count += needed + 1
            panel.listed_members[postings.first + postings.count - 1] = c
            (<real*>panel.listed_values)[postings.first + postings.count - 1] = values[k]


cdef inline real sparse_norm(Term term, const Rows* points, index row) noexcept nogil:
    """A norm is summed in the same order as s(x, z), so that equal points are at distance zero."""
    cdef const real* values = <const real*>points.values
    cdef real rare = 0
    cdef int64_t k
    for k in range(points.middle[row], points.stop[row]):
        rare += scalar_term(term, values[k], values[k])
    cdef vec norm = splat(rare)
    for k in range(points.start[row], points.middle[row]):
        norm = add_term(term, splat(values[k]), splat(values[k]), norm)
    return lane(norm, 0)


cdef void unpack(Panel* panel) noexcept nogil:
    cdef const Rows* points = panel.points
    cdef Py_ssize_t c
    cdef int64_t k
    if points.features:
        for c in range(panel.count):
            for k in range(points.middle[panel.members[c]], points.stop[panel.members[c]]):
                panel.postings[points.features[k]].count = 0


cdef inline inlined sparse_sums(
    Term term, const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, real** out
) noexcept nogil:
    cdef Py_ssize_t r, v = 0
    for r in range(count):
        if points.middle[rows[r]] < points.stop[rows[r]]:
            rare_sums(term, points, rows[r], panel, out[r])
    while v < vectors_in(panel.count):
        if vectors_in(panel.count) - v >= PANEL_VECTORS:
            common_tiles(term, points, rows, count, panel, out, v, PANEL_VECTORS)
            v += PANEL_VECTORS
        elif vectors_in(panel.count) - v >= PANEL_VECTORS // 2:
            common_tiles(term, points, rows, count, panel, out, v, PANEL_VECTORS // 2)
            v += PANEL_VECTORS // 2
        else:
            common_tiles(term, points, rows, count, panel, out, v, 1)
            v += 1


cdef inline inlined common_tiles(
    Term term, const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, real** out,
    Py_ssize_t first, int width,
) noexcept nogil:
    cdef const real* lines = common_lines(panel, first)
    cdef const real* line
    cdef vec sums[PANEL_VECTORS]
    cdef vec x
    cdef bint has_rare
    cdef Py_ssize_t r, v, stride = line_vectors(panel, first) * LANES
    cdef int64_t k

    for r in range(count):
        has_rare = points.middle[rows[r]] < points.stop[rows[r]]
        for v in range(width):
            sums[v] = load(out[r] + (first + v) * LANES) if has_rare else splat(0)
        for k in range(points.start[rows[r]], points.middle[rows[r]]):
            x = splat((<const real*>points.values)[k])
            line = lines + points.features[k] * stride
            for v in range(width):
                sums[v] = add_term(term, x, load(line + v * LANES), sums[v])
        for v in range(width):
            store(out[r] + (first + v) * LANES, sums[v])


cdef inline inlined rare_sums(Term term, const Rows* points, index row, const Panel* panel, real* out) noexcept nogil:
    cdef const index* members = panel.listed_members
    cdef const real* values = <const real*>panel.listed_values
    cdef Postings lists[LISTS_AT_ONCE]
    cdef real factors[LISTS_AT_ONCE]
    cdef int64_t k = points.middle[row], stop = points.stop[row]
    cdef Py_ssize_t i, entry, found
    memset(out, 0, vectors_in(panel.count) * sizeof(vec))
    while k < stop:
        found = 0
        # All lists are looked up first, so that no load waits behind a mispredicted branch.
        while k < stop and found < LISTS_AT_ONCE:
            lists[found] = panel.postings[points.features[k]]
            factors[found] = (<const real*>points.values)[k]
            found += lists[found].count > 0
            k += 1
        for i in range(found):
            for entry in range(lists[i].first, lists[i].first + lists[i].count):
                out[members[entry]] += scalar_term(term, factors[i], values[entry])
