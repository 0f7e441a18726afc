"""Find Z with Z Z' = K to rounding, by a pivoted Cholesky factorisation."""

from ..kernels.kernel cimport Kernel
from ..linalg.products cimport RowMatrix
from ..runtime.thread_pool cimport Worker
from ..simd.loops cimport Rows, index

cdef double pivoted_cholesky_bytes(Py_ssize_t n_rows, Py_ssize_t max_rank) noexcept nogil

# Find Z for these rows of the kernel, with its values in `memory` and their description in `points`.
# Return whether `max_rank` columns were enough.
cdef bint pivoted_cholesky(
    Worker* worker, Kernel kernel, const index* rows, Py_ssize_t n_rows, Py_ssize_t max_rank, Rows* points,
    RowMatrix* z, char** memory,
) except -1 nogil
