"""Turn the solution of a related problem, or zero, into a feasible start."""

from .variables cimport Variables

# Return the factor by which beta is best multiplied to suit the problem's bounds and totals.
cdef double start_scale(const Variables* x) noexcept nogil

# Clip beta to its box, move it until each group has its total, and set the states.
cdef void make_feasible(Variables* x) noexcept nogil
