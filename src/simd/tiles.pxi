# The register tile, which serves both dense kernel values and matrix products.

from ..runtime.buffer cimport ceil_div
from .formulas cimport PRODUCT, Term
from .loops cimport Matrix
from .vector cimport LANES, TILE_ROWS, TILE_VECTORS, inlined, load, real, splat, store, vec, vectors_in


cdef inline inlined sum_tile(
    Term term, const real** rows, Py_ssize_t row_step, const real* lines, Py_ssize_t line_step, Py_ssize_t depth,
    int width, vec* sums,
) noexcept nogil:
    """Set sums[r * width + v] to the sum over f of the term of rows[r][f * row_step] and vector v of line f.

    `width` must be a constant, so that the compiler keeps the sums in registers.
    """
    cdef vec line[TILE_VECTORS]
    cdef Py_ssize_t f, r, v
    for r in range(TILE_ROWS):
        for v in range(width):
            sums[r * width + v] = splat(0)
    for f in range(depth):
        for v in range(width):
            line[v] = load(lines + f * line_step + v * LANES)
        for r in range(TILE_ROWS):
            for v in range(width):
                sums[r * width + v] = add_term(term, splat(rows[r][f * row_step]), line[v], sums[r * width + v])


cdef void add_product(
    bint subtract, Matrix a, bint transposed, Matrix b, Matrix c, bint upper,
    Py_ssize_t depth, Py_ssize_t height, Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t v = 0
    while v + TILE_VECTORS <= vectors_in(width):
        add_product_columns(subtract, a, transposed, b, c, upper, depth, height, v * LANES, TILE_VECTORS)
        v += TILE_VECTORS
    while v < vectors_in(width):
        add_product_columns(subtract, a, transposed, b, c, upper, depth, height, v * LANES, 1)
        v += 1


cdef inline inlined add_product_columns(
    bint subtract, Matrix a, bint transposed, Matrix b, Matrix c, bint upper,
    Py_ssize_t depth, Py_ssize_t height, Py_ssize_t left, int width,
) noexcept nogil:
    cdef const real* rows[TILE_ROWS]
    cdef vec sums[TILE_ROWS * TILE_VECTORS]
    cdef vec before
    cdef real* out
    cdef Py_ssize_t between_rows = 1 if transposed else a.stride
    cdef Py_ssize_t along_rows = a.stride if transposed else 1
    cdef Py_ssize_t tile, top, r, v
    if upper:
        height = min(height, left + width * LANES)
    for tile in range(ceil_div(height, TILE_ROWS)):
        top = tile * TILE_ROWS
        for r in range(TILE_ROWS):  # Spare rows repeat the last one.
            rows[r] = <const real*>a.values + min(top + r, height - 1) * between_rows
        sum_tile(PRODUCT, rows, along_rows, <const real*>b.values + left, b.stride, depth, width, sums)
        for r in range(TILE_ROWS):
            if top + r < height:
                out = <real*>c.values + (top + r) * c.stride + left
                for v in range(width):
                    before = load(out + v * LANES)
                    store(out + v * LANES, before - sums[r * width + v] if subtract else before + sums[r * width + v])
