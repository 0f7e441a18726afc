# Dot products between dense rows, read where they lie, and a panel of transposed points.
#
# The panel is cut into tiles of TILE_VECTORS vectors, each contiguous, so that the one in use
# stays in the nearest cache.

from .buffer cimport pieces
from .simd cimport Panel, Rows, index
from .vector cimport LANES, TILE_ROWS, TILE_VECTORS, load, muladd, real, splat, store, transpose, vec, vectors_in


cdef inline Py_ssize_t tile_vectors(const Panel* panel, Py_ssize_t v) noexcept nogil:
    """The width of the dense tile that holds vector v. Those left over stand alone."""
    return TILE_VECTORS if v < vectors_in(panel.count) // TILE_VECTORS * TILE_VECTORS else 1


cdef inline real* dense_lines(const Panel* panel, Py_ssize_t v) noexcept nogil:
    """Where vector v has its first feature."""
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

    for i in range(LANES):  # spare lanes repeat the last member
        members[i] = panel.members[min(v * LANES + i, panel.count - 1)]
        source[i] = <const real*>points.values + points.start[members[i]]
    if points.n_features < LANES:
        for i in range(LANES):
            for f in range(points.n_features):
                lines[f * stride + i] = source[i][f]
    else:
        for f in range(vectors_in(points.n_features)):
            corner = min(f * LANES, points.n_features - LANES)  # the last square overlaps the one before
            for i in range(LANES):
                square[i] = load(source[i] + corner)
            transpose(square)
            for i in range(LANES):
                store(lines + (corner + i) * stride, square[i])
    if points.norms:
        for i in range(LANES):
            (<real*>panel.values)[v * LANES + i] = (<const real*>points.norms)[members[i]]
        return
    # Summed exactly as a dot product is, so that equal points are at distance zero.
    for f in range(points.n_features):
        x = load(lines + f * stride)
        norms = muladd(x, x, norms)
    store(<real*>panel.values + v * LANES, norms)


cdef void dense_products(
    const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, real** out
) noexcept nogil:
    """Each call below has a constant width, so the compiler keeps its sums in registers."""
    cdef Py_ssize_t v = 0
    while v < vectors_in(panel.count):
        if tile_vectors(panel, v) == TILE_VECTORS:
            v += dense_tiles(points, rows, count, panel, out, v, TILE_VECTORS)
        else:
            v += dense_tiles(points, rows, count, panel, out, v, 1)


cdef inline int dense_tiles(
    const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, real** out, Py_ssize_t first, int width
) noexcept nogil:
    cdef const real* lines = dense_lines(panel, first)
    cdef const real* source[TILE_ROWS]
    cdef vec sums[TILE_ROWS][TILE_VECTORS]
    cdef vec line[TILE_VECTORS]
    cdef Py_ssize_t tile, top, f, r, v

    for tile in range(pieces(count, TILE_ROWS)):
        top = tile * TILE_ROWS
        for r in range(TILE_ROWS):  # spare rows repeat the last one
            source[r] = <const real*>points.values + points.start[rows[min(top + r, count - 1)]]
            for v in range(width):
                sums[r][v] = splat(0)
        for f in range(points.n_features):
            for v in range(width):
                line[v] = load(lines + (f * width + v) * LANES)
            for r in range(TILE_ROWS):
                for v in range(width):
                    sums[r][v] = muladd(splat(source[r][f]), line[v], sums[r][v])
        for r in range(TILE_ROWS):
            for v in range(width):
                store(out[min(top + r, count - 1)] + (first + v) * LANES, sums[r][v])
    return width
