"""The Cholesky factorisation A = U' U, on the core's own tiles and threads.

BLAS would bring its own threads, whose number changes its results and is global to the process.
Here every sum has a fixed order, and Ctrl-C is seen.
"""

from ..runtime.buffer cimport round_up
from ..runtime.thread_pool cimport Worker
from ..simd.loops cimport PADDING, Matrix


cdef enum:
    BAND = 96  # A band has this many rows. It is a multiple of every tile's height and width.


cdef struct Triangle:
    # The upper triangle of a symmetric matrix. Each band of rows is stored from its diagonal block on.
    double* values
    Py_ssize_t size


cdef inline Py_ssize_t stride_at(Py_ssize_t size, Py_ssize_t i) noexcept nogil:
    """A stride is an odd number of cache lines, so that rows share no cache sets."""
    return round_up(size, PADDING) + PADDING // 2 - i // BAND * BAND


cdef inline Py_ssize_t row_offset(Py_ssize_t size, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t top = i // BAND * BAND
    return top * (stride_at(size, 0) + stride_at(size, top) + BAND) // 2 + (i - top) * stride_at(size, i)


cdef inline Py_ssize_t triangle_bytes(Py_ssize_t size) noexcept nogil:
    return row_offset(size, size) * sizeof(double)


cdef inline double* entry_at(Triangle matrix, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return matrix.values + row_offset(matrix.size, i) + j - i // BAND * BAND


cdef inline Matrix block_at(Triangle matrix, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """Return the part of row i's band that starts at entry (i, j)."""
    return Matrix(entry_at(matrix, i, j), stride_at(matrix.size, i))


ctypedef int (*Filler)(void* context) except -1 nogil

# Overwrite the matrix with U, and return whether it was positive definite. What lies beside the triangle
# in its bands, up to a whole vector, must be initialised.
cdef bint cholesky(Worker* worker, Triangle matrix) except -1 nogil

# Call `fill` to write a positive semidefinite matrix, whose size it may set, and factorise that. A growing
# ridge restores the definiteness that rounding hides.
cdef int ridged_cholesky(Worker* worker, const Triangle* matrix, Filler fill, void* context) except -1 nogil

# Overwrite x with the solution of U' U y = x.
cdef void cholesky_solve(Triangle factor, double* x) noexcept nogil

# Make U the factor of A with row and column j replaced by those of the identity. `work` has room for a row.
cdef void cholesky_delete(Triangle factor, Py_ssize_t j, double* work) noexcept nogil
