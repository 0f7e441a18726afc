"""Keep a problem's residuals, target - K beta, in step with its beta."""

from ..kernels.kernel cimport Kernel
from ..kernels.rounding cimport Float32Errors
from ..runtime.buffer cimport Buffer
from ..runtime.thread_pool cimport Worker
from ..simd.loops cimport index
from .variables cimport Subset, Variables


cdef struct Drift:
    # These sums over all changes of beta scale the rounding errors that the residuals have collected.
    double float64_total  # It adds |change| * magnitude.
    double float32_total  # It adds |change| * bound, with the bound of Float32Errors.
    double float32_squares  # It adds (change * magnitude)^2.


cdef class Residuals:
    cdef Float32Errors errors
    cdef Worker* worker
    cdef Variables* x
    cdef double work  # This is the cost of all updates so far.
    cdef Drift drift
    cdef Buffer arrays
    cdef Py_ssize_t n_changes
    cdef index* changed_rows
    cdef index* moved_rows  # The subset that moved stands on these rows, some of which have not changed.
    cdef index* changed_places  # These are the changed rows' places among them.
    cdef double* changes
    cdef index* columns
    cdef double* sums

    cdef int attach(self, Worker* worker, Variables* x) except -1 nogil

    # Collect each row's net change since `before`, or since zero if that is NULL.
    cdef void collect_changes(self, Subset moved, const double* before) noexcept nogil

    # Apply the collected changes to these residuals.
    cdef int update(self, Kernel kernel, Subset onto) except -1 nogil

    # Apply them through its own matrix to the subset that moved.
    cdef int update_from_matrix(self, Kernel kernel, Subset moved, void** matrix) except -1 nogil
    cdef void subtract_sums(self, Subset onto) noexcept nogil

    # Count the collected changes in the drift. That must be done once for each precision that applies them.
    cdef void add_drift(self, Kernel kernel) noexcept nogil

    # Return the typical error that updates with this kernel have left in the residual of a row of this magnitude.
    cdef double float32_noise(self, Kernel kernel, double magnitude) noexcept nogil

    cdef int recompute(self, Kernel kernel, Subset everything, Subset onto, void** matrix=*) except -1 nogil

    # Recompute all residuals, and start the drift anew. The matrix of all variables is used if it is given.
    cdef int reset(self, Kernel kernel, Subset everything, void** matrix=*) except -1 nogil

    # Multiply beta by a factor. The residuals follow without any kernel values.
    cdef void rescale(self, double factor) noexcept nogil
