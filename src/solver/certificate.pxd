"""Make the KKT gap a float64 one, and bring that within the tolerance.

A descent in float32 leaves an error in each residual. Every residual that could be an extreme,
given a band for that error, is computed again in float64. If the gap is then too large, so is every
residual that could violate, and the descent resumes on those in float64.

The band is infinite for the linear kernel, where all residuals cost one pass over the data. Otherwise
it is a worst-case bound if that is affordable, and an estimate if it is not.
"""

from ..kernels.kernel cimport Kernel
from ..kernels.rounding cimport Float32Errors
from .decomposition cimport Decomposition
from .variables cimport Extremes, Subset


cdef struct Band:
    # A residual on row i is off by at most magnitude[i] * (width + magnitude[i] * own * |K beta| / size of K).
    const double* magnitude
    double width
    double own


cdef class Certificate:
    cdef Decomposition descent
    cdef Kernel exact
    cdef Float32Errors errors

    # Find the true extremes after a descent with `kernel`.
    cdef int certify(self, Kernel kernel, Extremes* extremes) except -1 nogil

    cdef int remove_float32_errors(self, Kernel kernel) except -1 nogil
    cdef bint has_float64_drift(self, const Extremes* extremes) noexcept nogil
    cdef bint seems_solved(self, const Extremes* extremes) noexcept nogil
    cdef Band worst_case_band(self) noexcept nogil
    cdef Band estimated_band(self) noexcept nogil
    cdef bint is_affordable(self, Band band, const Extremes* extremes) noexcept nogil
    cdef Subset find_doubtful(self, Band band, const Extremes* extremes, bint violators, bint sample) noexcept nogil
    cdef double verify(self, Subset doubtful) except? -1 nogil
