"""Keep a problem's gradient, target - K beta, in step with its beta."""

from .buffer cimport Buffer
from .kernel cimport Kernel
from .simd cimport index
from .team cimport Member
from .variables cimport Subset, Variables


cdef class Gradient:
    cdef Member* me
    cdef Variables* x
    cdef double work  # the cost of all that was passed on
    cdef double travel  # the sum of (change * magnitude)^2; the drift grows as its root
    cdef Buffer arrays
    cdef Py_ssize_t n_changes
    cdef index* sources  # the rows that changed,
    cdef index* places  # and where they are in the subset that moved
    cdef index* columns
    cdef double* changes
    cdef double* sums

    cdef int attach(self, Member* me, Variables* x) except -1 nogil

    # Note each row's net change since `before`, or since zero if that is NULL.
    cdef void note_changes(self, Kernel kernel, Subset moved, const double* before) noexcept nogil

    # Pass the noted changes on to these variables: by the kernel, or by their own block of it.
    cdef int pass_on(self, Kernel kernel, Subset onto) except -1 nogil
    cdef int pass_on_within(self, Kernel kernel, Subset block, char* matrix, Py_ssize_t stride) except -1 nogil

    cdef int recompute(self, Kernel kernel, Subset everything, Subset onto) except -1 nogil
