# Products of points with float64 weights, whatever the precision of the points and the width of their indices.

from libc.stdint cimport int32_t, int64_t

from .loops cimport FUNCTIONS_AT_ONCE, Functions, Rows, feature_of, index, takes_lanes
from .vector cimport (
    DOUBLE_LANES,
    doubles,
    in_register,
    inlined,
    load_doubles,
    load_widened,
    muladd_doubles,
    real,
    splat_doubles,
    store_doubles,
    sum_of_lanes,
)


cdef enum:
    CHAINS = 4  # So many independent sums keep a dot product from waiting for its own results.
    POINTS_IN_TILE = 3  # The sums of so many points and CHAINS functions stay in registers.
    LINE_VECTORS = FUNCTIONS_AT_ONCE // DOUBLE_LANES


ctypedef fused feature:
    int32_t
    int64_t


cdef void combine(
    const Rows* points, const index* rows, const double* coefficients, Py_ssize_t count, double* w
) noexcept nogil:
    cdef const real* values = <const real*>points.values
    cdef int64_t r, start
    for r in range(count):
        start = points.start[rows[r]]
        if coefficients[r] == 0:
            continue
        if not points.features:
            axpy(coefficients[r], values + start, w, points.n_features)
        elif points.has_long_features:
            sparse_axpy(coefficients[r], values, <const int64_t*>points.features, start, points.stop[rows[r]], w)
        else:
            sparse_axpy(coefficients[r], values, <const int32_t*>points.features, start, points.stop[rows[r]], w)


cdef void project(
    const Rows* points, const index* rows, const double* w, Py_ssize_t count, double* sums
) noexcept nogil:
    for r in range(count):
        sums[r] = project_row(points, rows[r], w)


cdef inline double project_row(const Rows* points, Py_ssize_t row, const double* w) noexcept nogil:
    cdef const real* values = <const real*>points.values
    if not points.features:
        return dot(values + points.start[row], w, points.n_features)
    if points.has_long_features:
        return sparse_dot(values, <const int64_t*>points.features, points.start[row], points.stop[row], w)
    return sparse_dot(values, <const int32_t*>points.features, points.start[row], points.stop[row], w)


cdef inline void axpy(double a, const void* x, double* w, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(length):
        w[k] += a * (<const real*>x)[k]


cdef inline double dot(const void* values, const double* w, Py_ssize_t length) noexcept nogil:
    cdef const real* x = <const real*>values
    cdef doubles sums[CHAINS]
    cdef Py_ssize_t c, k = 0
    for c in range(CHAINS):
        sums[c] = splat_doubles(0)
    while k + CHAINS * DOUBLE_LANES <= length:
        for c in range(CHAINS):
            sums[c] = muladd_doubles(load_widened(x + k), load_doubles(w + k), sums[c])
            k += DOUBLE_LANES
    while k + DOUBLE_LANES <= length:
        sums[0] = muladd_doubles(load_widened(x + k), load_doubles(w + k), sums[0])
        k += DOUBLE_LANES
    return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3])) + last_products(x, w, length)


cdef inline double last_products(const real* x, const double* w, Py_ssize_t length) noexcept nogil:
    """Return the part of x . w that lies beyond the last whole vector."""
    cdef double total = 0
    cdef Py_ssize_t k, first = length // DOUBLE_LANES * DOUBLE_LANES
    for k in range(DOUBLE_LANES - 1):
        if first + k < length:
            total += w[first + k] * x[first + k]
    return total


cdef inline void sparse_axpy(
    double a, const real* values, const feature* features, int64_t start, int64_t stop, double* w
) noexcept nogil:
    for k in range(start, stop):
        w[features[k]] += a * values[k]


cdef inline double sparse_dot(
    const real* values, const feature* features, int64_t k, int64_t stop, const double* w
) noexcept nogil:
    cdef double even = 0, odd = 0
    while k + 1 < stop:
        even += w[features[k]] * values[k]
        odd += w[features[k + 1]] * values[k + 1]
        k += 2
    return even + odd + (w[features[k]] * values[k] if k < stop else 0)


cdef void evaluate_functions(
    const Rows* points, Py_ssize_t first, Py_ssize_t stop, const Functions* functions
) noexcept nogil:
    cdef Py_ssize_t r, k = 0
    if functions.count == 1 and functions.step == 1:
        for r in range(first, stop):
            put(functions, 0, r, project_row(points, r, functions.weights[0]))
    elif takes_lanes(points, functions):
        for r in range(first, stop):
            functions_in_lanes(points, r, functions)
    else:
        while k + CHAINS <= functions.count:
            dense_functions(points, first, stop, functions, k, CHAINS)
            k += CHAINS
        while k < functions.count:
            dense_functions(points, first, stop, functions, k, 1)
            k += 1


cdef inline void put(const Functions* functions, Py_ssize_t k, Py_ssize_t row, double product) noexcept nogil:
    functions.out[k][row * functions.out_step] = product + functions.intercepts[k]


cdef inline inlined dense_functions(
    const Rows* points, Py_ssize_t top, Py_ssize_t stop, const Functions* functions, Py_ssize_t left, int width
) noexcept nogil:
    """Both the points and the weights are read where they lie, so the vectors run along the features."""
    cdef const real* x[POINTS_IN_TILE]
    cdef const double** w = functions.weights + left
    cdef doubles sums[POINTS_IN_TILE][CHAINS]
    cdef doubles part
    cdef double product
    cdef Py_ssize_t r, k, v, length = points.n_features
    while top < stop:
        for r in range(POINTS_IN_TILE):  # Spare rows repeat the last one.
            x[r] = <const real*>points.values + points.start[min(top + r, stop - 1)]
            for k in range(width):
                sums[r][k] = splat_doubles(0)
        for v in range(length // DOUBLE_LANES):
            for k in range(width):
                part = in_register(load_doubles(w[k] + v * DOUBLE_LANES))
                for r in range(POINTS_IN_TILE):
                    sums[r][k] = muladd_doubles(load_widened(x[r] + v * DOUBLE_LANES), part, sums[r][k])
        for r in range(POINTS_IN_TILE):
            for k in range(width):
                product = sum_of_lanes(sums[r][k]) + last_products(x[r], w[k], length)
                put(functions, left + k, min(top + r, stop - 1), product)
        top += POINTS_IN_TILE


cdef inline void functions_in_lanes(const Rows* points, Py_ssize_t row, const Functions* functions) noexcept nogil:
    """All functions share one pass over the row."""
    cdef doubles sums[LINE_VECTORS]
    cdef double lanes[FUNCTIONS_AT_ONCE]
    cdef const double* line = lanes
    cdef doubles x
    cdef int64_t entry, f
    cdef Py_ssize_t k, v
    for v in range(LINE_VECTORS):
        sums[v] = splat_doubles(0)
    for entry in range(points.start[row], points.stop[row]):
        if (<const real*>points.values)[entry] == 0:
            continue
        f = feature_of(points, entry) if points.features else entry - points.start[row]
        if functions.lines:
            line = functions.lines + f * functions.line_step
        else:
            for k in range(FUNCTIONS_AT_ONCE):
                lanes[k] = functions.weights[min(k, functions.count - 1)][f * functions.step]
        x = splat_doubles((<const real*>points.values)[entry])
        for v in range(LINE_VECTORS):
            sums[v] = muladd_doubles(x, load_doubles(line + v * DOUBLE_LANES), sums[v])
    for v in range(LINE_VECTORS):
        store_doubles(lanes + v * DOUBLE_LANES, sums[v])
    for k in range(functions.count):
        put(functions, k, row, lanes[k])
