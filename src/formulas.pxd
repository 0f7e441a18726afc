"""What is known of each built-in kernel. `finish_row`, in values.pxi, evaluates them."""

from libc.math cimport INFINITY, fabs, pow, sqrt
from libc.stdint cimport int64_t


cdef enum Kind:
    LINEAR, POLYNOMIAL, RBF, SIGMOID


cdef enum:
    FAR_OUT = 10_000  # past this gamma |x|^2, a distance from dot products has under 12 digits


cdef struct Formula:
    Kind kind
    double gamma, coef0
    int64_t degree


cdef inline dict kinds_by_name():
    return {"linear": LINEAR, "poly": POLYNOMIAL, "rbf": RBF, "sigmoid": SIGMOID}


cdef inline bint is_radial(Kind kind) noexcept nogil:
    """Whether it is a function of the distance, so that the origin may be moved."""
    return kind == RBF


cdef inline double vanishes_from(Kind kind) noexcept nogil:
    """The gamma |x - z|^2 from which a radial kernel is zero in float64."""
    return 746 if kind == RBF else INFINITY


cdef inline double magnitude_of(const Formula* formula, double norm, bint is_float64) noexcept nogil:
    """A point's factor in the size of the terms behind its kernel values, by the Cauchy-Schwarz inequality."""
    cdef double reach = formula.gamma * norm
    if formula.kind == LINEAR:
        return sqrt(norm)
    if formula.kind == POLYNOMIAL:
        return pow(reach + fabs(formula.coef0), 0.5 * formula.degree)
    if is_radial(formula.kind):
        return 1 if is_float64 and reach > FAR_OUT else sqrt(1 + reach)
    return sqrt(reach + fabs(formula.coef0))  # the sigmoid, or any function of gamma x.z + coef0 with a slope up to 1
