from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from ..simd.loops cimport index
from .decomposition cimport SMALLEST_WORKING_SET
from .variables cimport CAN_DECREASE, CAN_INCREASE, VERIFIED, Variables, find_extremes, with_flag

# The worst-case band is used if the residuals inside it cost at most this share of the descent.
cdef double AFFORDABLE_SHARE = 0.2
# An estimated band is this many times wider than the error that is expected, and than any that has been seen.
cdef double SAFETY = 4
# So many support vectors, drawn in proportion to their coefficients, show the real error.
cdef double SAMPLE_SIZE = 24
# An error of this share of the tolerance is ignored.
cdef double NEGLIGIBLE = 1e-3


cdef struct Bucket:
    index key
    double total


cdef class Certificate:
    def __cinit__(self, Decomposition descent, Kernel exact, Float32Errors errors):
        self.descent = descent
        self.exact = exact
        self.errors = errors

    cdef int certify(self, Kernel kernel, Extremes* extremes) except -1 nogil:
        cdef bint has_float32_errors = self.descent.residuals.drift.float32_total != 0
        if has_float32_errors and not self.exact.features(NULL, 0).points:
            self.remove_float32_errors(kernel)
        elif kernel is not self.exact:
            if has_float32_errors:
                self.descent.residuals.reset(self.exact, self.descent.everything)
            self.descent.minimize(self.exact)
        while True:
            self.descent.rule.measure()
            extremes[0] = find_extremes(self.descent.x, self.descent.everything)
            if not self.has_float64_drift(extremes):
                return 0
            self.descent.residuals.reset(self.exact, self.descent.everything)
            self.descent.minimize(self.exact)

    cdef bint has_float64_drift(self, const Extremes* extremes) noexcept nogil:
        """Many or large updates in float64 can collect more error than one fresh sum has."""
        cdef double error = DBL_EPSILON * self.descent.residuals.drift.float64_total * self.descent.rule.magnitude
        return error > max(NEGLIGIBLE * self.descent.rule.tol(extremes), self.descent.rule.rounding())

    cdef int remove_float32_errors(self, Kernel kernel) except -1 nogil:
        cdef Variables* x = self.descent.x
        cdef Py_ssize_t v
        for v in range(x.count):
            x.state[v] &= ~VERIFIED
        self.descent.is_stuck = False

        cdef Extremes extremes = find_extremes(x, self.descent.everything)
        if not self.descent.options.needs_proof and self.seems_solved(&extremes):
            return 0
        cdef Subset doubtful, verified
        cdef bint is_bounded = self.is_affordable(self.worst_case_band(), &extremes)
        cdef bint needs_sample = not is_bounded, goes_on
        cdef Band band = self.worst_case_band() if is_bounded else self.estimated_band()
        cdef double observed = 0
        while True:
            goes_on = self.descent.should_continue(self.exact, &extremes)
            doubtful = self.find_doubtful(band, &extremes, goes_on, needs_sample)
            needs_sample = False
            if doubtful.count:
                observed = max(observed, self.verify(doubtful))
            elif goes_on:
                verified = with_flag(x, VERIFIED, self.descent.members_top)
                self.descent.size_limit = SMALLEST_WORKING_SET  # Often a few updates are all that is missing.
                self.descent.descend_on_part(self.exact, kernel, verified, self.descent.everything, INFINITY)
                self.descent.rule.measure()
                band = self.worst_case_band() if is_bounded else self.estimated_band()
            else:
                return 0
            if not is_bounded:
                band.width = max(band.width, SAFETY * observed)
            extremes = find_extremes(x, self.descent.everything)

    cdef bint seems_solved(self, const Extremes* extremes) noexcept nogil:
        cdef double error = self.estimated_band().width * self.descent.typical_magnitude
        cdef double goal = self.descent.rule.goal(extremes)
        return extremes.gap <= goal and 0 < error <= goal / SAFETY

    cdef Band worst_case_band(self) noexcept nogil:
        return Band(&self.errors.bound[0], FLT_EPSILON * self.descent.residuals.drift.float32_total, 0)

    cdef Band estimated_band(self) noexcept nogil:
        """Independent errors add in squares. Rows in one bucket are rounded alike, so theirs add up first.

        The rounding of a row's own norm is common to all its terms, and so grows with their sum.
        """
        cdef const Variables* x = self.descent.x
        cdef Py_ssize_t v, place, size = x.count + x.count // 2 + 1
        cdef Bucket* table = <Bucket*>memset(self.descent.values_top, 0, size * sizeof(Bucket))
        cdef double term, independent = 0, correlated = 0
        cdef index key
        for v in range(x.count):
            if x.beta[v]:
                term = fabs(x.beta[v]) * self.errors.magnitude[x.row[v]]
                key = self.errors.bucket[x.row[v]]
                place = key * <Py_ssize_t>2_147_483_647 % size  # The factor is a prime, which scatters near keys.
                while table[place].total and table[place].key != key:
                    place = (place + 1) % size
                independent += term * term
                correlated += 2 * term * table[place].total
                table[place] = Bucket(key, table[place].total + term)
        independent = max(independent, self.descent.residuals.drift.float32_squares)
        cdef double squares = self.errors.independent_share**2 * independent + correlated
        return Band(&self.errors.magnitude[0], SAFETY * FLT_EPSILON * sqrt(squares), SAFETY * FLT_EPSILON)

    cdef bint is_affordable(self, Band band, const Extremes* extremes) noexcept nogil:
        """A descent that has stopped early, far from its goal, needs no proof."""
        cdef const Variables* x = self.descent.x
        cdef Py_ssize_t v, n_support = 0
        cdef bint has_stopped = self.descent.is_paused() or self.descent.is_out_of_time()
        if has_stopped and extremes.gap > 2 * self.descent.rule.tol(extremes):
            return False
        for v in range(x.count):
            n_support += x.beta[v] != 0
        cdef Py_ssize_t n_doubtful = self.find_doubtful(band, extremes, False, False).count
        return self.exact.apply_cost(n_support, n_doubtful) <= AFFORDABLE_SHARE * self.descent.work()

    cdef Subset find_doubtful(self, Band band, const Extremes* extremes, bint violators, bint sample) noexcept nogil:
        """Return the unverified variables that could be extremes or else `violators`, and perhaps a `sample`."""
        cdef const Variables* x = self.descent.x
        cdef index* out = self.descent.members_top
        cdef const double* up_limit = <double*>extremes.max_up
        cdef const double* low_limit = <double*>extremes.min_low
        if violators:
            up_limit, low_limit = low_limit, up_limit
        cdef double spacing = self.descent.rule.total / SAMPLE_SIZE if sample else INFINITY
        cdef double magnitude, size, error, passed = 0
        cdef Py_ssize_t v, count = 0
        cdef bint is_doubtful, is_drawn
        cdef int group
        for v in range(x.count):
            magnitude = band.magnitude[x.row[v]]
            size = self.exact.magnitude[x.row[v]]
            error = band.own * fabs(x.target[v] - x.residual[v]) / (size * size) if size else 0
            error = magnitude * (band.width + magnitude * error)
            group = x.group[v]
            # The comparisons are negated, so that NaN is doubtful too.
            is_doubtful = (x.state[v] & CAN_INCREASE != 0) & (not x.residual[v] + error < up_limit[group])
            is_doubtful |= (x.state[v] & CAN_DECREASE != 0) & (not x.residual[v] - error > low_limit[group])
            passed += fabs(x.beta[v]) * size
            is_drawn = passed > spacing
            passed = 0 if is_drawn else passed
            out[count] = v
            count += (is_doubtful | is_drawn) & (x.state[v] & VERIFIED == 0)
        return Subset(out, count)

    cdef double verify(self, Subset doubtful) except? -1 nogil:
        """Compute these residuals in float64. Return the largest error that they had, per unit of magnitude."""
        cdef Variables* x = self.descent.x
        cdef double* before = self.descent.values_top
        cdef double largest = 0
        cdef Py_ssize_t k, v
        for k in range(doubtful.count):
            before[k] = x.residual[doubtful.members[k]]
        self.descent.residuals.recompute(self.exact, self.descent.everything, doubtful)
        for k in range(doubtful.count):
            v = doubtful.members[k]
            x.state[v] |= VERIFIED
            largest = max(largest, fabs(x.residual[v] - before[k]) / self.errors.magnitude[x.row[v]])
        return largest
