from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.string cimport memcpy

from ..runtime.buffer cimport ceil_div, reserve
from ..runtime.thread_pool cimport TILE_VALUES, parallel_for
from ..simd.loops cimport Loops, loops_for


cdef enum:
    STEP = 12  # Within a band, this many rows are brought up to date by one matrix product.
    PACKED_STRIDE = BAND + PADDING // 2


cdef struct Band:
    const Loops* loops
    Triangle matrix
    Py_ssize_t top, height


cdef int ridged_cholesky(Worker* worker, const Triangle* matrix, Filler fill, void* context) except -1 nogil:
    cdef double ridge = DBL_EPSILON
    cdef double* diagonal
    cdef Py_ssize_t i
    while True:
        fill(context)
        for i in range(matrix.size):
            diagonal = entry_at(matrix[0], i, i)
            diagonal[0] = diagonal[0] * (1 + ridge) if diagonal[0] > 0 else 1
        if cholesky(worker, matrix[0]) or ridge > 1:
            return 0
        ridge *= 30


cdef bint cholesky(Worker* worker, Triangle matrix) except -1 nogil:
    """This is the left-looking form: a band receives the updates of all earlier bands when its turn comes."""
    cdef Band band = Band(loops_for(sizeof(double)), matrix, 0, 0)
    cdef double block_cost = <double>BAND * BAND / band.loops.lanes
    cdef Py_ssize_t n_blocks
    while band.top < matrix.size:
        band.height = min(<Py_ssize_t>BAND, matrix.size - band.top)
        n_blocks = ceil_div(matrix.size - band.top, BAND)
        if band.top:
            parallel_for(worker, subtract_earlier_bands, &band, n_blocks, band.top * block_cost)
        if not eliminate(&band, band.top):
            return False
        if n_blocks > 1:
            parallel_for(worker, eliminate_blocks, &band, n_blocks - 1, BAND * block_cost)
        band.top += BAND
    return True


cdef int subtract_earlier_bands(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Band* band = <Band*>context
    cdef Triangle matrix = band.matrix
    cdef double* copies = <double*>reserve(&worker.scratch[<int>TILE_VALUES], 2 * BAND * PACKED_STRIDE * sizeof(double))
    cdef Py_ssize_t block, left, width, earlier
    for block in range(first, stop):
        left = band.top + block * BAND
        width = min(<Py_ssize_t>BAND, matrix.size - left)
        for earlier in range(band.top // BAND):
            band.loops.add_product(
                True,
                packed(block_at(matrix, earlier * BAND, band.top), band.height, copies), True,
                packed(block_at(matrix, earlier * BAND, left), width, copies + BAND * PACKED_STRIDE),
                block_at(matrix, band.top, left), block == 0,
                BAND, band.height, width,
            )
    return 0


cdef Matrix packed(Matrix block, Py_ssize_t width, double* out) noexcept nogil:
    """A copy fetches a block's rows whole, where a product would wait for one cache line of each."""
    cdef size_t size = round_up(width, PADDING // 2) * sizeof(double)
    for r in range(BAND):
        memcpy(out + r * PACKED_STRIDE, <double*>block.values + r * block.stride, size)
    return Matrix(out, PACKED_STRIDE)


cdef int eliminate_blocks(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Band* band = <Band*>context
    for block in range(first, stop):
        eliminate(band, band.top + (block + 1) * BAND)
    return 0


cdef bint eliminate(const Band* band, Py_ssize_t left) noexcept nogil:
    """Finish one block of a band. The diagonal block must come first, and only it can fail."""
    cdef Matrix pivots = block_at(band.matrix, band.top, band.top)
    cdef Matrix block = block_at(band.matrix, band.top, left)
    cdef const double* diagonal_block = <double*>pivots.values
    cdef double* values = <double*>block.values
    cdef double* row
    cdef double inverse
    cdef bint on_diagonal = left == band.top
    cdef Py_ssize_t stride = block.stride, width = min(<Py_ssize_t>BAND, band.matrix.size - left)
    cdef Py_ssize_t i, j, start, earlier, aligned
    for i in range(band.height):
        row = values + i * stride
        start = i if on_diagonal else 0
        if i and i % STEP == 0:
            aligned = start - start % band.loops.lanes
            band.loops.add_product(
                True,
                Matrix(<double*>diagonal_block + i, stride), True,
                Matrix(values + aligned, stride),
                Matrix(row + aligned, stride), False,
                i, min(<Py_ssize_t>STEP, band.height - i), width - aligned,
            )
        for earlier in range(i - i % STEP, i):
            band.loops.axpy(
                -diagonal_block[earlier * stride + i], values + earlier * stride + start, row + start, width - start
            )
        if on_diagonal:
            if not row[i] > 0:
                return False
            row[i] = sqrt(row[i])
        inverse = 1 / diagonal_block[i * stride + i]
        for j in range(start + on_diagonal, width):
            row[j] *= inverse
    return True


cdef void cholesky_solve(Triangle factor, double* x) noexcept nogil:
    cdef const Loops* loops = loops_for(sizeof(double))
    cdef const double* row
    cdef Py_ssize_t i
    for i in range(factor.size):
        if x[i]:
            row = entry_at(factor, i, i)
            x[i] /= row[0]
            loops.axpy(-x[i], row + 1, x + i + 1, factor.size - i - 1)
    for i in range(factor.size - 1, -1, -1):
        row = entry_at(factor, i, i)
        x[i] = (x[i] - loops.dot(row + 1, x + i + 1, factor.size - i - 1)) / row[0]


cdef void cholesky_delete(Triangle factor, Py_ssize_t j, double* work) noexcept nogil:
    """Givens rotations fold row j into the rows below it."""
    cdef double* row = entry_at(factor, j, j) - j
    cdef double length, cosine, sine, entry
    cdef Py_ssize_t i, k
    for k in range(j + 1, factor.size):
        work[k] = row[k]
        row[k] = 0
    for i in range(j + 1):
        entry_at(factor, i, j)[0] = i == j
    for i in range(j + 1, factor.size):
        if work[i]:
            row = entry_at(factor, i, i) - i
            length = sqrt(row[i] * row[i] + work[i] * work[i])
            cosine = row[i] / length
            sine = work[i] / length
            for k in range(i, factor.size):
                entry = row[k]
                row[k] = cosine * entry + sine * work[k]
                work[k] = cosine * work[k] - sine * entry
