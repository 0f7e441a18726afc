"""The stopping rule: how small a problem's KKT gap must be, and what a gap says about a solution."""

from ..kernels.kernel cimport Kernel
from .variables cimport Extremes, Subset, Variables


cpdef enum Status:
    SOLVED
    MAX_ITER
    ROUNDING  # The gap is as small as float64 can show, but that is not small enough.
    STALLED  # The gap is too large, although more updates are allowed. The solver goes on while it can.
    NO_MARGIN
    TIME_LIMIT


cdef enum Unit:  # The tolerance shrinks with the problem's own unit where that is below 1.
    FIXED
    SPREAD  # The unit is the range of the decision values.
    MARGIN  # The unit is half the distance between the multipliers of the two groups.


cdef struct Tolerance:
    double tol
    Unit unit
    double least_margin  # A smaller margin counts as none at all.
    double max_rounding  # With more rounding than this, a hard margin is taken to be impossible.


cdef class StoppingRule:
    cdef Kernel kernel  # This is the float64 kernel.
    cdef const Variables* x
    cdef Tolerance tolerance
    cdef double spread
    cdef double total, squares  # These sum |beta| * magnitude and its squares.
    cdef double magnitude  # This is the largest among the variables that decide the gap.

    cdef void attach(self, const Variables* x, Tolerance tolerance) noexcept nogil

    # `measure` brings the rule up to date with all variables, and `update` with some that have moved.
    cdef void measure(self) noexcept nogil
    cdef void measure_spread(self) noexcept nogil
    cdef void update(self, Subset moved, const double* before) noexcept nogil

    # Return how far a residual may be off if it is computed afresh in float64.
    cdef double rounding(self) noexcept nogil

    # Return the gap below which rounding would decide every step.
    cdef double floor(self, const Extremes* extremes) noexcept nogil
    cdef double tol(self, const Extremes* extremes) noexcept nogil

    # Return the gap at which a descent in float64 ends.
    cdef double goal(self, const Extremes* extremes) noexcept nogil

    # Judge certified extremes, and return `if_too_large` if the gap could still fall. Raise if there is no answer.
    cdef int status(self, const Extremes* extremes, Status if_too_large) except -1 nogil


cdef double margin_of(const Extremes* extremes) noexcept nogil
