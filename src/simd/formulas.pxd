"""What is known of each built-in kernel. kernel_values.pxi evaluates them.

A kernel is a function of three sums over the features: s(x, z), s(x, x) and s(z, z), where s adds up a
`Term` that is zero if either argument is. With the term x z these are the dot product and the squared
norms. A radial kernel is a function of the distance s(x, x) + s(z, z) - 2 s(x, z).
"""

from libc.math cimport fabs, pow, sqrt
from libc.stdint cimport int64_t


cdef enum Kind:
    LINEAR, POLYNOMIAL, RBF, SIGMOID


cdef enum Term:
    PRODUCT


cdef enum:
    # Beyond this gamma |x|^2, a distance that is computed from dot products has fewer than 12 digits.
    FAR_FROM_ORIGIN = 10_000


cdef struct Formula:
    Kind kind
    double gamma, coef0
    int64_t degree


cdef inline dict kinds_by_name():
    return {"linear": LINEAR, "poly": POLYNOMIAL, "rbf": RBF, "sigmoid": SIGMOID}


cdef inline Formula formula_of(spec) except *:
    kind, gamma, coef0, degree = spec
    return Formula(kinds_by_name()[kind], gamma, coef0, degree)


cdef inline Term term_of(Kind kind) noexcept nogil:
    return PRODUCT


cdef inline bint is_radial(Kind kind) noexcept nogil:
    """Whether the kernel is a function of the distance, so that the origin may be moved."""
    return kind == RBF


cdef inline double scale_of(const Formula* formula, double norm) noexcept nogil:
    """Return a point's factor in the bound |K(x, z)| <= scale(x) scale(z), given its s(x, x)."""
    if is_radial(formula.kind):
        return 1
    if formula.kind == LINEAR:
        return sqrt(norm)
    if formula.kind == POLYNOMIAL:
        return pow(formula.gamma * norm + fabs(formula.coef0), 0.5 * formula.degree)
    return sqrt(formula.gamma * norm + fabs(formula.coef0))


cdef inline double sensitivity_of(const Formula* formula, double norm, double scale) noexcept nogil:
    """Return a point's factor in the effect of rounding the three sums.

    If their terms are off by a share r, K(x, z) is off by at most 2 r (sensitivity(x) scale(z) +
    scale(x) sensitivity(z)). This follows from the Cauchy-Schwarz inequality, because neither tanh nor
    exp of a negative number has a slope above 1, and a power multiplies a relative error by its degree.
    """
    if is_radial(formula.kind):
        return formula.gamma * norm
    return scale * (formula.degree if formula.kind == POLYNOMIAL else 1) / 4.0
