# Dot products between sparse rows and a panel of sparse points.
#
# A common feature has a dense line in the panel, which a row adds to its sums a vector at a time.
# A rare feature's line would be nearly all zeros, so it has a list of its entries instead. Like a
# dense panel, the lines are cut into contiguous tiles.

from libc.stdint cimport int64_t
from libc.string cimport memset

from .simd cimport PANEL_VECTORS, Panel, Postings, Rows, index
from .vector cimport LANES, lane, load, muladd, real, splat, store, vec, vectors_in


cdef enum:
    LISTS_AT_ONCE = 128


cdef inline Py_ssize_t line_vectors(const Panel* panel, Py_ssize_t v) noexcept nogil:
    """The width of the tile that holds vector v."""
    return min(<Py_ssize_t>PANEL_VECTORS, vectors_in(panel.count) - v // PANEL_VECTORS * PANEL_VECTORS)


cdef inline real* common_lines(const Panel* panel, Py_ssize_t v) noexcept nogil:
    """Where vector v has its first feature."""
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
        row, lines, stride = panel.members[c], common_lines(panel, c // LANES), line_vectors(panel, c // LANES) * LANES
        (<real*>panel.values)[c] = (<const real*>points.norms)[row] if points.norms else sparse_norm(points, row)
        for k in range(points.start[row], points.middle[row]):
            lines[features[k] * stride + c % LANES] = values[k]
        for k in range(points.middle[row], points.stop[row]):
            panel.postings[features[k]].count -= 1  # negative until the list has its place
    for c in range(panel.count):
        for k in range(points.middle[panel.members[c]], points.stop[panel.members[c]]):
            postings = &panel.postings[features[k]]
            needed = max(-postings.count, 0)
            postings.first += (listed - postings.first) * (needed > 0)
            listed += needed
            postings.count += needed + 1
            panel.listed_members[postings.first + postings.count - 1] = c
            (<real*>panel.listed_values)[postings.first + postings.count - 1] = values[k]


cdef inline real sparse_norm(const Rows* points, index row) noexcept nogil:
    """Summed exactly as a dot product is, so that equal points are at distance zero."""
    cdef const real* values = <const real*>points.values
    cdef real rare = 0
    cdef int64_t k
    for k in range(points.middle[row], points.stop[row]):
        rare += values[k] * values[k]
    cdef vec norm = splat(rare)
    for k in range(points.start[row], points.middle[row]):
        norm = muladd(splat(values[k]), splat(values[k]), norm)
    return lane(norm, 0)


cdef void unpack(Panel* panel) noexcept nogil:
    cdef const Rows* points = panel.points
    cdef Py_ssize_t c
    cdef int64_t k
    if points.features:
        for c in range(panel.count):
            for k in range(points.middle[panel.members[c]], points.stop[panel.members[c]]):
                panel.postings[points.features[k]].count = 0


cdef void sparse_products(
    const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, real** out
) noexcept nogil:
    cdef Py_ssize_t r, v = 0
    for r in range(count):
        if points.middle[rows[r]] < points.stop[rows[r]]:
            rare_products(points, rows[r], panel, out[r])
    while v < vectors_in(panel.count):
        if vectors_in(panel.count) - v >= PANEL_VECTORS:
            v += common_tiles(points, rows, count, panel, out, v, PANEL_VECTORS)
        elif vectors_in(panel.count) - v >= PANEL_VECTORS // 2:
            v += common_tiles(points, rows, count, panel, out, v, PANEL_VECTORS // 2)
        else:
            v += common_tiles(points, rows, count, panel, out, v, 1)


cdef inline int common_tiles(
    const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, real** out, Py_ssize_t first, int width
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
            x, line = splat((<const real*>points.values)[k]), lines + points.features[k] * stride
            for v in range(width):
                sums[v] = muladd(x, load(line + v * LANES), sums[v])
        for v in range(width):
            store(out[r] + (first + v) * LANES, sums[v])
    return width


cdef inline void rare_products(const Rows* points, index row, const Panel* panel, real* out) noexcept nogil:
    cdef const index* members = panel.listed_members
    cdef const real* values = <const real*>panel.listed_values
    cdef Postings lists[LISTS_AT_ONCE]
    cdef real factors[LISTS_AT_ONCE]
    cdef int64_t k = points.middle[row], stop = points.stop[row]
    cdef Py_ssize_t i, entry, found
    memset(out, 0, vectors_in(panel.count) * sizeof(vec))
    while k < stop:
        found = 0
        while k < stop and found < LISTS_AT_ONCE:  # look all up first: no load then waits behind a wrong guess
            lists[found], factors[found] = panel.postings[points.features[k]], (<const real*>points.values)[k]
            found += lists[found].count > 0
            k += 1
        for i in range(found):
            for entry in range(lists[i].first, lists[i].first + lists[i].count):
                out[members[entry]] += factors[i] * values[entry]
