from libc.float cimport FLT_EPSILON
from libc.math cimport exp, fabs, floor, fmod, sqrt
from libc.stdint cimport INT32_MAX, uint32_t, uint64_t

from ..runtime.costs cimport row_product_cost
from ..runtime.thread_pool cimport ThreadPool, Worker, parallel_for
from ..simd.formulas cimport (
    FAR_FROM_ORIGIN,
    POLYNOMIAL,
    PRODUCT,
    Formula,
    formula_of,
    is_radial,
    scale_of,
    sensitivity_of,
    term_of,
)
from ..simd.loops cimport ROWS_AT_ONCE
from .points cimport Points

import numpy as np

# Besides its terms, a sum suffers the roundings of the points, of gamma and coef0, and of adding the norms.
cdef double EXTRA_TERMS = 8
# A value also suffers those of exp or tanh and of its coefficient, and is then added to a tile's others in float32.
cdef double VALUE_ROUNDINGS = 16 + 2 * ROWS_AT_ONCE
# No scale counts as smaller than this, which covers the loss of values that underflow.
cdef double LEAST_SCALE = 1e-12
# Points count as nearly equal if they are closer than this share of a typical point's length.
cdef double BUCKET_WIDTH = 2.0**-16


def float64_magnitudes(spec, Points points):
    """Return each point's factor in the size of the numbers from which its kernel values are computed."""
    cdef Formula formula = formula_of(spec)
    cdef const double[::1] norms = points.norms
    cdef double[::1] out = np.empty(points.count)
    cdef double scale, sensitivity
    for i in range(points.count):
        scale = scale_of(&formula, norms[i])
        sensitivity = sensitivity_of(&formula, norms[i], scale)
        if is_radial(formula.kind) and sensitivity > FAR_FROM_ORIGIN:  # The distances are then measured directly.
            sensitivity = 0
        out[i] = sqrt(scale) * sqrt(scale + sensitivity)
    return out.base


def float32_bounds(spec, Points points, double balance=0):
    """Return each point's magnitude in the worst case, and the balance, which must be the same for x and z."""
    cdef Formula formula = formula_of(spec)
    cdef const float[::1] norms = points.norms
    cdef double[::1] scales = np.empty(points.count), errors = np.empty(points.count)
    cdef double power = formula.degree if formula.kind == POLYNOMIAL else 1
    cdef double terms, growth
    for i in range(points.count):
        terms = points.rows.stop[i] - points.rows.start[i] + EXTRA_TERMS
        # Errors compound, and the norms that are used here are themselves rounded.
        growth = 2 * power * terms * FLT_EPSILON
        terms *= 1 + 2 * growth if growth < 1 else exp(growth)
        scales[i] = max(scale_of(&formula, norms[i]), LEAST_SCALE)
        errors[i] = terms * sensitivity_of(&formula, norms[i], scales[i]) + VALUE_ROUNDINGS / 4 * scales[i]
    balance = combine(scales, errors, balance)
    return errors.base, balance


cdef double combine(const double[::1] scales, double[::1] errors, double balance) noexcept:
    """Turn the errors into magnitudes. Return the balance, choosing one that suits these points if it is zero."""
    cdef double total_scale = 0, total_error = 0
    if balance == 0:
        for i in range(errors.shape[0]):
            total_scale += scales[i]
            total_error += errors[i]
        balance = sqrt(total_error / total_scale)
    for i in range(errors.shape[0]):
        errors[i] = sqrt((balance * scales[i]) ** 2 + (errors[i] / balance) ** 2)
    return balance


cdef struct Inspection:
    void* points
    const Formula* formula
    const double* direction
    double bucket_width
    double* scales
    double* errors
    index* bucket


cdef class Float32Errors:
    def __init__(self, spec, Points points, ThreadPool pool):
        cdef Formula formula = formula_of(spec)
        cdef double[::1] scales = np.empty(points.count), errors = np.empty(points.count)
        cdef index[::1] bucket = np.empty(points.count, np.int32)
        cdef double[::1] direction = scrambled(points.n_features)
        cdef double mean_norm = points.norms.sum(dtype=float) / points.count
        cdef bint is_squared = term_of(formula.kind) == PRODUCT  # The other norms add up the absolute values.
        cdef double width = BUCKET_WIDTH * (sqrt(mean_norm) if is_squared else mean_norm / sqrt(points.mean_length))
        cdef Inspection job = Inspection(
            <void*>points, &formula, &direction[0], width, &scales[0], &errors[0], &bucket[0]
        )
        with nogil:
            parallel_for(&pool.caller, inspect_points, &job, points.count, 2 * row_product_cost(points.mean_length))
        combine(scales, errors, 0)
        self.magnitude = errors
        self.bucket = bucket
        self.bound = float32_bounds(spec, points)[0]

        # This undoes the growth with the number of terms that `inspect_point` expects of an ordinary point.
        cdef double scale = max(scale_of(&formula, mean_norm), LEAST_SCALE)
        cdef double sensitivity = sensitivity_of(&formula, mean_norm, scale)
        self.independent_share = (scale + sensitivity) / (scale + sensitivity * (1 + sqrt(points.mean_length) / 6))


cdef double[::1] scrambled(Py_ssize_t count):
    """Return numbers from -1 to 1 that follow no pattern which data would share. The factor is 2^64 / phi."""
    cdef double[::1] out = np.empty(count)
    cdef uint64_t bits
    for i in range(count):
        bits = <uint64_t>(i + 1) * 0x9E3779B97F4A7C15ULL
        bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL
        out[i] = (bits >> 11) * 2.0**-52 - 1
    return out


cdef int inspect_points(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Inspection* job = <Inspection*>context
    for i in range(first, stop):
        inspect_point(<Points>job.points, job, i)
    return 0


cdef inline void inspect_point(Points points, const Inspection* job, index i) noexcept nogil:
    """Find a point's bucket from its projection on a random direction, and its typical error.

    Independent roundings grow with the root of the number of terms. Those of equal terms all go one way
    and grow with the number itself, which shows in the error of the point's own norm.
    """
    cdef double projection, norm, terms = 1
    if points.rows.spacing:  # Only equal points are near each other on a grid, and their sums are exact.
        terms = 2
        job.bucket[i] = hash_of(<const uint32_t*>points.rows.values + points.rows.start[i], points.n_features)
        norm = (<const float*>points.rows.norms)[i]
    else:
        points.loops.project(&points.rows, &i, job.direction, 1, &projection)
        job.bucket[i] = <index>fmod(fabs(floor(projection / job.bucket_width + 0.5)), INT32_MAX)
        norm = points.loops.precise_norm(term_of(job.formula.kind), &points.rows, i)
        terms += fabs((<const float*>points.rows.norms)[i] - norm) / (FLT_EPSILON * norm) if norm else 0
        terms += sqrt(points.rows.stop[i] - points.rows.start[i]) / 16
    job.scales[i] = max(scale_of(job.formula, norm), LEAST_SCALE)
    job.errors[i] = (terms * sensitivity_of(job.formula, norm, job.scales[i]) + job.scales[i]) / 2


cdef index hash_of(const uint32_t* words, Py_ssize_t count) noexcept nogil:
    cdef uint32_t total = 0
    cdef Py_ssize_t k
    for k in range(count):
        total += (words[k] ^ words[k] >> 15) * <uint32_t>(2 * k * k + 1) * 0x9E3779B9U
    return total >> 1
