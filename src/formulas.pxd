"""The built-in kernels. `finish_row`, in values.pxi, evaluates them."""

from libc.math cimport fabs, pow, sqrt
from libc.stdint cimport int64_t


cdef enum Kind:
    LINEAR, POLYNOMIAL, RBF, SIGMOID


cdef enum:
    FAR_OUT = 10_000  # past this gamma |x|^2, an RBF value from dot products has under 12 digits


cdef struct Formula:
    Kind kind
    double gamma, coef0
    int64_t degree


cdef inline dict kinds_by_name():
    return {"linear": LINEAR, "poly": POLYNOMIAL, "rbf": RBF, "sigmoid": SIGMOID}


cdef inline double magnitude_of(const Formula* formula, double norm, bint is_float64) noexcept nogil:
    """A point's factor in the size of the terms behind its kernel values, by the Cauchy-Schwarz inequality."""
    cdef double reach = formula.gamma * norm
    if formula.kind == LINEAR:
        return sqrt(norm)
    if formula.kind == POLYNOMIAL:
        return pow(reach + fabs(formula.coef0), 0.5 * formula.degree)
    if formula.kind == RBF:
        return 1 if is_float64 and reach > FAR_OUT else sqrt(1 + reach)
    return sqrt(reach + fabs(formula.coef0))
