# Dot products between rows, read where they lie, and a panel of transposed points.
#
# A dense panel is cut into tiles of TILE_VECTORS vectors, each contiguous, so that the one in use
# stays in the nearest cache. A sparse panel has lines only for the features that its members use;
# every other feature reads a shared line of zeros.

from libc.stdint cimport int64_t
from libc.string cimport memset

from .buffer cimport pieces
from .simd cimport PANEL_VECTORS, Panel, Rows, index
from .vector cimport (
    LANES,
    TILE_ROWS,
    TILE_VECTORS,
    lane,
    load,
    muladd,
    real,
    splat,
    store,
    transpose,
    vec,
    vectors_in,
)


cdef inline real* first_line(const Panel* panel) noexcept nogil:
    return <real*>panel.values + vectors_in(panel.count) * LANES


cdef inline Py_ssize_t tile_vectors(const Panel* panel, Py_ssize_t v) noexcept nogil:
    """The width of the dense tile that holds vector v. Those left over stand alone."""
    return TILE_VECTORS if v < vectors_in(panel.count) // TILE_VECTORS * TILE_VECTORS else 1


cdef inline real* dense_lines(const Panel* panel, Py_ssize_t v) noexcept nogil:
    """Where vector v has its first feature."""
    cdef Py_ssize_t within = v % tile_vectors(panel, v)
    return first_line(panel) + ((v - within) * panel.points.n_features + within) * LANES


cdef void pack(Panel* panel) noexcept nogil:
    cdef Py_ssize_t v
    if panel.points.features:
        pack_sparse(panel)
    else:
        for v in range(vectors_in(panel.count)):
            pack_dense(panel, v)


cdef void pack_dense(Panel* panel, Py_ssize_t v) noexcept nogil:
    cdef const Rows* points = panel.points
    cdef const real* source[LANES]
    cdef vec square[LANES]
    cdef vec norms = splat(0), x
    cdef real* lines = dense_lines(panel, v)
    cdef Py_ssize_t i, f, corner, stride = tile_vectors(panel, v) * LANES

    for i in range(LANES):  # spare lanes repeat the last member
        source[i] = <const real*>points.values + points.start[panel.members[min(v * LANES + i, panel.count - 1)]]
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
    # Summed exactly as a dot product is, so that equal points are at distance zero.
    for f in range(points.n_features):
        x = load(lines + f * stride)
        norms = muladd(x, x, norms)
    store(<real*>panel.values + v * LANES, norms)


cdef void pack_sparse(Panel* panel) noexcept nogil:
    cdef const Rows* points = panel.points
    cdef const real* values = <const real*>points.values
    cdef real* lines = first_line(panel)
    cdef Py_ssize_t c, width = vectors_in(panel.count) * LANES
    cdef index line, used = 1
    cdef int64_t k
    cdef vec norm

    for c in range(panel.count):
        for k in range(points.start[panel.members[c]], points.stop[panel.members[c]]):
            line = panel.line_of[points.features[k]]
            panel.line_of[points.features[k]] = line if line else used
            used += line == 0
    memset(panel.values, 0, (1 + used) * width * sizeof(real))
    for c in range(panel.count):
        norm = splat(0)
        for k in range(points.start[panel.members[c]], points.stop[panel.members[c]]):
            lines[panel.line_of[points.features[k]] * width + c] = values[k]
            norm = muladd(splat(values[k]), splat(values[k]), norm)
        (<real*>panel.values)[c] = lane(norm, 0)


cdef void unpack(Panel* panel) noexcept nogil:
    cdef const Rows* points = panel.points
    cdef Py_ssize_t c
    cdef int64_t k
    if points.features:
        for c in range(panel.count):
            for k in range(points.start[panel.members[c]], points.stop[panel.members[c]]):
                panel.line_of[points.features[k]] = 0


cdef void dot_products(
    const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, real** out
) noexcept nogil:
    """Each call below has a constant width, so the compiler keeps its sums in registers."""
    cdef Py_ssize_t v = 0, vectors = vectors_in(panel.count)
    while v < vectors:
        if points.features and vectors - v == PANEL_VECTORS:
            v += sparse_tiles(points, rows, count, panel, out, v, PANEL_VECTORS)
        elif points.features and vectors - v >= PANEL_VECTORS // 2:
            v += sparse_tiles(points, rows, count, panel, out, v, PANEL_VECTORS // 2)
        elif points.features:
            v += sparse_tiles(points, rows, count, panel, out, v, 1)
        elif tile_vectors(panel, v) == TILE_VECTORS:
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


cdef inline int sparse_tiles(
    const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, real** out, Py_ssize_t first, int width
) noexcept nogil:
    cdef const real* lines = first_line(panel) + first * LANES
    cdef const real* line
    cdef vec sums[PANEL_VECTORS]
    cdef vec x
    cdef Py_ssize_t r, v, stride = vectors_in(panel.count) * LANES
    cdef int64_t k

    for r in range(count):
        for v in range(width):
            sums[v] = splat(0)
        for k in range(points.start[rows[r]], points.stop[rows[r]]):
            x = splat((<const real*>points.values)[k])
            line = lines + panel.line_of[points.features[k]] * stride
            for v in range(width):
                sums[v] = muladd(x, load(line + v * LANES), sums[v])
        for v in range(width):
            store(out[r] + (first + v) * LANES, sums[v])
    return width
