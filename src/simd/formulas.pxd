"""What is known of each built-in kernel. kernel_values.pxi evaluates them.

A kernel is a function of three sums over the features: s(x, z), s(x, x) and s(z, z), where s adds up a
`Term` that is zero if either argument is. With the term x z these are the dot product and the squared
norms. A radial kernel is a function of the distance s(x, x) + s(z, z) - 2 s(x, z).
"""

from libc.math cimport fabs, pow, sqrt
from libc.stdint cimport int64_t


cdef enum Kind:
    LINEAR, POLYNOMIAL, RBF, SIGMOID, LAPLACIAN, CHI2, TANIMOTO, INTERSECTION


cdef enum Term:
    PRODUCT  # x z, whose distance is (x - z)^2
    INT16_PRODUCT  # the same for points on a grid, whose values are stored as pairs of int16
    OVERLAP  # the smaller of |x| and |z| if their signs agree, whose distance is |x - z|
    MINIMUM  # the same where neither is negative
    HARMONIC_MEAN  # 2 x z / (x + z) where neither is negative, whose distance is (x - z)^2 / (x + z)


cdef enum:
    # Beyond this gamma s(x, x), a distance that is computed from the three sums has fewer than 12 digits.
    FAR_FROM_ORIGIN = 10_000


cdef struct Formula:
    Kind kind
    double gamma, coef0
    int64_t degree


cdef inline dict kinds_by_name():
    return {
        "linear": LINEAR, "poly": POLYNOMIAL, "rbf": RBF, "sigmoid": SIGMOID,
        "laplacian": LAPLACIAN, "chi2": CHI2, "tanimoto": TANIMOTO, "intersection": INTERSECTION,
    }


cdef inline Formula formula_of(spec) except *:
    kind, gamma, coef0, degree = spec
    return Formula(kinds_by_name()[kind], gamma, coef0, degree)


cdef inline Term term_of(Kind kind) noexcept nogil:
    if kind == LAPLACIAN:
        return OVERLAP
    if kind == CHI2:
        return HARMONIC_MEAN
    return MINIMUM if kind == INTERSECTION else PRODUCT


cdef inline double term_cost(Term term) noexcept nogil:
    """Return the vector instructions of one term. A division counts as several."""
    return 1 if term == PRODUCT else 2 if term == MINIMUM else 5 if term == OVERLAP else 8


cdef inline bint is_radial(Kind kind) noexcept nogil:
    """Whether the kernel is exp(-gamma * distance)."""
    return kind == RBF or kind == LAPLACIAN or kind == CHI2


cdef inline double scale_of(const Formula* formula, double norm) noexcept nogil:
    """Return a point's factor in the bound |K(x, z)| <= scale(x) scale(z), given its s(x, x)."""
    if is_radial(formula.kind) or formula.kind == TANIMOTO:
        return 1
    if formula.kind == LINEAR or formula.kind == INTERSECTION:
        return sqrt(norm)
    if formula.kind == POLYNOMIAL:
        return pow(formula.gamma * norm + fabs(formula.coef0), 0.5 * formula.degree)
    return sqrt(formula.gamma * norm + fabs(formula.coef0))


cdef inline double sensitivity_of(const Formula* formula, double norm, double scale) noexcept nogil:
    """Return a point's factor in the effect of rounding the three sums.

    If their terms are off by a share r, K(x, z) is off by at most 2 r (sensitivity(x) scale(z) +
    scale(x) sensitivity(z)). This follows from the Cauchy-Schwarz inequality, because neither tanh nor
    exp of a negative number has a slope above 1, and a power multiplies a relative error by its degree.
    Tanimoto's denominator is at least half the sum of the norms, so its value is off by at most 4 r.
    """
    if is_radial(formula.kind):
        return formula.gamma * norm
    if formula.kind == TANIMOTO:
        return 1
    return scale * (formula.degree if formula.kind == POLYNOMIAL else 1) / 4.0
