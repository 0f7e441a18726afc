# The sums s(x, z) between dense rows, which are read where they lie, and a panel of transposed points.
#
# The panel is cut into tiles of TILE_VECTORS vectors, each contiguous, so that the one in use
# stays in the nearest cache.

from ..runtime.buffer cimport ceil_div
from .formulas cimport Term
from .loops cimport Panel, Rows, index
from .vector cimport LANES, TILE_ROWS, TILE_VECTORS, inlined, load, real, splat, store, transpose, vec, vectors_in


cdef inline Py_ssize_t tile_vectors(const Panel* panel, Py_ssize_t v) noexcept nogil:
    """Return the width of the tile that holds vector v. Vectors that are left over stand alone."""
    return TILE_VECTORS if v < vectors_in(panel.count) // TILE_VECTORS * TILE_VECTORS else 1


cdef inline real* dense_lines(const Panel* panel, Py_ssize_t v) noexcept nogil:
    """Return where vector v has its first feature."""
    cdef Py_ssize_t within = v % tile_vectors(panel, v)
    return <real*>panel.values + (vectors_in(panel.count) + (v - within) * panel.points.n_features + within) * LANES


cdef void pack_dense(Panel* panel, Py_ssize_t v) noexcept nogil:
    cdef const Rows* points = panel.points
    cdef const real* source[LANES]
    cdef index members[LANES]
    cdef vec square[LANES]
    cdef vec norms = splat(0), x
    cdef real* lines = dense_lines(panel, v)
    cdef Py_ssize_t i, f, corner, stride = tile_vectors(panel, v) * LANES

    for i in range(LANES):  # Spare lanes repeat the last member.
        members[i] = panel.members[min(v * LANES + i, panel.count - 1)]
        source[i] = <const real*>points.values + points.start[members[i]]
    if points.n_features < LANES:
        for i in range(LANES):
            for f in range(points.n_features):
                lines[f * stride + i] = source[i][f]
    else:
        for f in range(vectors_in(points.n_features)):
            corner = min(f * LANES, points.n_features - LANES)  # The last square overlaps the one before.
            for i in range(LANES):
                square[i] = load(source[i] + corner)
            transpose(square)
            for i in range(LANES):
                store(lines + (corner + i) * stride, square[i])
    if points.norms:
        for i in range(LANES):
            (<real*>panel.values)[v * LANES + i] = (<const real*>points.norms)[members[i]]
        return
    # A norm is summed in the same order as s(x, z), so that equal points are at distance zero.
    for f in range(points.n_features):
        x = load(lines + f * stride)
        norms = add_term(panel.term, x, x, norms)
    store(<real*>panel.values + v * LANES, as_reals(panel.term, norms, points, points))


cdef inline inlined dense_sums(
    Term term, const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, real** out
) noexcept nogil:
    cdef Py_ssize_t v = 0
    while v < vectors_in(panel.count):
        if tile_vectors(panel, v) == TILE_VECTORS:
            dense_tiles(term, points, rows, count, panel, out, v, TILE_VECTORS)
        else:
            dense_tiles(term, points, rows, count, panel, out, v, 1)
        v += tile_vectors(panel, v)


cdef inline inlined dense_tiles(
    Term term, const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, real** out,
    Py_ssize_t first, int width,
) noexcept nogil:
    cdef const real* lines = dense_lines(panel, first)
    cdef const real* source[TILE_ROWS]
    cdef vec sums[TILE_ROWS * TILE_VECTORS]
    cdef vec total
    cdef Py_ssize_t tile, top, r, v
    for tile in range(ceil_div(count, TILE_ROWS)):
        top = tile * TILE_ROWS
        for r in range(TILE_ROWS):  # Spare rows repeat the last one.
            source[r] = <const real*>points.values + points.start[rows[min(top + r, count - 1)]]
        sum_tile(term, source, 1, lines, width * LANES, points.n_features, width, sums)
        for r in range(TILE_ROWS):
            for v in range(width):
                total = as_reals(term, sums[r * width + v], points, panel.points)
                store(out[min(top + r, count - 1)] + (first + v) * LANES, total)
