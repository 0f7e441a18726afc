"""How far rounding can move the values of a built-in kernel.

By formulas.pxd, K(x, z) is off by at most epsilon (error(x) scale(z) + scale(x) error(z)), where a point's
error grows with the number of its terms. That is at most epsilon magnitude(x) magnitude(z) for

    magnitude = hypot(balance * scale, error / balance),

by the Cauchy-Schwarz inequality, and equal to it where error / scale = balance^2. So one number for each
point bounds the error of any weighted sum of kernel values.
"""

from ..simd.loops cimport index


cdef class Float32Errors:
    # A value's error, with its share of the error of a weighted sum, never exceeds epsilon * bound[i] * bound[j].
    cdef readonly const double[::1] bound
    # It is typically below epsilon * magnitude[i] * magnitude[j].
    cdef readonly const double[::1] magnitude
    # Where many independent errors add up, most belong to small values, and this share of it is typical.
    cdef readonly double independent_share
    # Points that are equal, or nearly so, have the same bucket. They are also rounded alike.
    cdef readonly const index[::1] bucket
