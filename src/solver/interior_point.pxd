"""Mehrotra's (1992) predictor-corrector method.

With a multiplier b for each group, and multipliers z for the two bounds, the optimum has

    K beta + b - target = z_low - z_high,    z_low (beta - low) = 0,    z_high (high - beta) = 0.

The method follows the central path, on which both products equal mu, as mu falls. It needs a few dozen
Cholesky factorisations, however ill-conditioned the kernel is.
"""

from libc.stdint cimport uint8_t

from .newton_system cimport NewtonSystem


cdef struct InteriorPoint:
    Py_ssize_t count
    double* target
    double* bound
    double* beta  # This is the last iterate.
    double* rounded  # This is the same with the variables that belong at a bound exactly there.
    # Each pair of arrays is for the lower bounds and for the upper ones.
    double* slack[2]
    double* z[2]
    double* pull[2]  # This is the product that a step aims at, divided by the slack.
    double* values
    double* theta
    double* d_beta
    uint8_t* at_bound  # Bit 0 stands for the lower bound, and bit 1 for the upper one.


cdef double interior_point_bytes(Py_ssize_t count) noexcept nogil

# Lay the arrays out in memory of that size. The caller then fills `target` and `bound`.
cdef InteriorPoint allocate_interior_point(Py_ssize_t count, char** memory) noexcept nogil

# Set `beta` and `rounded`. A multiplier z below `least_multiplier` counts as zero.
cdef int follow_central_path(InteriorPoint* point, NewtonSystem system, double least_multiplier) except -1 nogil
