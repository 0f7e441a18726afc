from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, sqrt

from .variables cimport is_free, multiplier

UNITS = {"fixed": FIXED, "spread": SPREAD, "margin": MARGIN}

# Decision values that vary by less than this share of a support vector's own term count as constant.
cdef double VANISHING_SPREAD = 1e-6


cdef class StoppingRule:
    def __cinit__(self, Kernel kernel):
        self.kernel = kernel

    cdef void attach(self, const Variables* x, Tolerance tolerance) noexcept nogil:
        self.x = x
        self.tolerance = tolerance
        self.measure()
        self.spread = 1  # The start says nothing about the solution's spread.

    cdef void measure(self) noexcept nogil:
        cdef const Variables* x = self.x
        cdef double magnitude, size = 0, total = 0, squares = 0, largest = 0
        cdef Py_ssize_t v
        for v in range(x.count):
            magnitude = self.kernel.magnitude[x.row[v]]
            size += fabs(x.beta[v])
            total += fabs(x.beta[v]) * magnitude
            squares += (x.beta[v] * magnitude) ** 2
            largest = max(largest, magnitude if is_free(x, v) else 0)
        self.total = total
        self.squares = squares
        self.magnitude = max(largest, total / size if size else 0)
        if self.tolerance.unit == SPREAD:
            self.measure_spread()

    cdef void measure_spread(self) noexcept nogil:
        cdef double least = INFINITY, most = -INFINITY, largest_beta = 0
        cdef Py_ssize_t v
        for v in range(self.x.count):
            least = min(least, self.x.target[v] - self.x.residual[v])
            most = max(most, self.x.target[v] - self.x.residual[v])
            largest_beta = max(largest_beta, fabs(self.x.beta[v]))
        self.spread = max(most - least, VANISHING_SPREAD * min(1.0, largest_beta * self.magnitude**2))

    cdef void update(self, Subset moved, const double* before) noexcept nogil:
        cdef double magnitude, now, then
        cdef Py_ssize_t k, v
        self.magnitude = 0
        for k in range(moved.count):
            v = moved.members[k]
            magnitude = self.kernel.magnitude[self.x.row[v]]
            now = self.x.beta[v] * magnitude
            then = before[k] * magnitude
            self.total += fabs(now) - fabs(then)
            self.squares += now**2 - then**2
            self.magnitude = max(self.magnitude, magnitude if is_free(self.x, v) else 0)

    cdef double rounding(self) noexcept nogil:
        """This is the geometric mean of the worst case, in which all errors add up, and of independent errors."""
        return DBL_EPSILON * sqrt(max(self.total, 0) * sqrt(max(self.squares, 0))) * self.magnitude

    cdef double floor(self, const Extremes* extremes) noexcept nogil:
        cdef double floor = self.rounding() / 2
        for group in range(self.x.n_groups):
            floor = max(floor, 4 * DBL_EPSILON * fabs(multiplier(extremes, group)))
        return floor

    cdef double tol(self, const Extremes* extremes) noexcept nogil:
        cdef double tol = self.tolerance.tol, least_margin = self.tolerance.least_margin
        if self.tolerance.unit == MARGIN:
            if margin_of(extremes) <= least_margin:  # It remains only to show that there is no margin.
                return min(tol, least_margin)
            return tol * min(1.0, margin_of(extremes))
        # Decision values that float64 can hardly tell apart are a constant function, which is no failure.
        return min(tol, max(tol * self.spread, 8 * self.floor(extremes)))

    cdef double goal(self, const Extremes* extremes) noexcept nogil:
        return max(self.tol(extremes) - self.rounding(), self.floor(extremes))

    cdef int status(self, const Extremes* extremes, Status if_too_large) except -1 nogil:
        cdef bint is_shown = extremes.gap + self.rounding() <= self.tol(extremes)
        if not isfinite(extremes.gap + self.rounding()):
            raise ValueError("The solution overflows float64. Scale the data, or lower C.")
        if not is_shown and self.rounding() > self.tolerance.max_rounding:
            raise ValueError(
                "C=inf asks for a hard margin, but as far as float64 can tell the data are not separable with this "
                "kernel (in regression: no function stays inside the tube). Use a finite C."
            )
        if not is_shown and extremes.gap > self.goal(extremes):
            return if_too_large
        if self.tolerance.unit == MARGIN and margin_of(extremes) <= self.tolerance.least_margin:
            return NO_MARGIN
        return SOLVED if is_shown else ROUNDING


cdef double margin_of(const Extremes* extremes) noexcept nogil:
    return (multiplier(extremes, 1) - multiplier(extremes, 0)) / 2
