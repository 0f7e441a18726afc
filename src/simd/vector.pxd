"""Vector arithmetic. Cython is told that `vec` is a float, so it takes the ordinary operators."""

cdef extern from "vector.h" nogil:
    ctypedef float real
    ctypedef float vec
    ctypedef double doubles
    ctypedef void inlined "INLINED_VOID"

    enum:
        LANES, DOUBLE_LANES, LANE_BITS, TILE_ROWS, TILE_VECTORS, EXP2_TERMS, HAS_INT16_PRODUCTS
    const real EPSILON, TINY, ROUNDER, EXP2_FLOOR
    const real* EXP2_SERIES

    vec load(const real* source)
    void store(real* target, vec a)
    vec splat(real x)
    real lane(vec a, int i)
    vec if_at_least(vec a, vec b, vec yes, vec no)
    vec maximum(vec a, vec b)
    vec minimum(vec a, vec b)
    vec muladd(vec a, vec b, vec c)
    vec muladd_int16(vec a, vec b, vec c)
    vec from_int32(vec a)
    vec power_of_two(vec rounded)
    vec largest(vec a)
    vec zip_low(vec a, vec b)
    vec zip_high(vec a, vec b)

    doubles load_doubles(const double* source)
    doubles load_widened(const real* source)
    void store_doubles(double* target, doubles a)
    doubles splat_doubles(double x)
    doubles muladd_doubles(doubles a, doubles b, doubles c)
    doubles in_register(doubles a)
    double sum_of_lanes(doubles a)


cdef inline Py_ssize_t vectors_in(Py_ssize_t count) noexcept nogil:
    return (count + LANES - 1) // LANES


cdef inline vec absolute(vec a) noexcept nogil:
    return maximum(a, -a)


cdef inline inlined transpose(vec* square) noexcept nogil:
    """Transpose LANES vectors in place, by perfect shuffles."""
    cdef vec zipped[LANES]
    cdef int i
    for _ in range(LANE_BITS):
        for i in range(LANES // 2):
            zipped[2 * i] = zip_low(square[i], square[i + LANES // 2])
            zipped[2 * i + 1] = zip_high(square[i], square[i + LANES // 2])
        for i in range(LANES):
            square[i] = zipped[i]


cdef inline vec exp2_minus(vec x, real amount) noexcept nogil:
    """Return 2^x - amount for x <= 0. With amount = 1 it is accurate near x = 0, like expm1."""
    x = minimum(maximum(x, splat(EXP2_FLOOR)), splat(0))
    cdef vec rounded = x + splat(ROUNDER)
    cdef vec fraction = x - (rounded - splat(ROUNDER))
    cdef vec whole = power_of_two(rounded)
    cdef vec series = splat(EXP2_SERIES[0])
    cdef int k
    for k in range(1, EXP2_TERMS):
        series = muladd(series, fraction, splat(EXP2_SERIES[k]))
    return muladd(whole * fraction, series, whole - splat(amount))
