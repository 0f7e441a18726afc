# Copies and comparisons of kernel values that are already known.


from .loops cimport Asymmetry, Matrix, index
from .vector cimport LANES, absolute, inlined, lane, largest, load, maximum, real, splat, store, transpose, vec


cdef void gather(
    void** rows, Py_ssize_t count, const index* columns, index origin, Py_ssize_t width, void* out, Py_ssize_t stride
) noexcept nogil:
    cdef const real* row
    cdef real* target
    cdef Py_ssize_t r, c
    for r in range(count):
        row = <const real*>rows[r]
        target = <real*>out + r * stride
        for c in range(width):
            target[c] = row[columns[c] - origin]


cdef void reflect(
    void** rows, const index* targets, Py_ssize_t n_targets, const index* sources, Py_ssize_t n_sources
) noexcept nogil:
    cdef const real* source
    cdef Py_ssize_t r, s
    for s in range(n_sources):
        source = <const real*>rows[sources[s]]
        for r in range(n_targets):
            (<real*>rows[targets[r]])[sources[s]] = source[targets[r]]


cdef inline real* entry(Matrix matrix, Py_ssize_t r, Py_ssize_t c) noexcept nogil:
    return <real*>matrix.values + r * matrix.stride + c


cdef inline inlined load_transposed(Matrix matrix, Py_ssize_t r, Py_ssize_t c, vec* square) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(LANES):
        square[i] = load(entry(matrix, r + i, c))
    transpose(square)


cdef void mirror(Matrix matrix, Py_ssize_t top, Py_ssize_t bottom) noexcept nogil:
    cdef vec square[LANES]
    cdef Py_ssize_t r, c, i, across, down, whole = bottom // LANES * LANES
    for across in range(whole // LANES):
        for down in range(max(across + 1, top // LANES), whole // LANES):
            load_transposed(matrix, across * LANES, down * LANES, square)
            for i in range(LANES):
                store(entry(matrix, down * LANES + i, across * LANES), square[i])
    for r in range(top, bottom):  # Whole squares leave the corners on the diagonal, and the last rows.
        for c in range(r // LANES * LANES if r < whole else 0, r):
            entry(matrix, r, c)[0] = entry(matrix, c, r)[0]


cdef Asymmetry asymmetry(Matrix matrix, Py_ssize_t top, Py_ssize_t bottom) noexcept nogil:
    cdef vec square[LANES]
    cdef vec entries = splat(0), differences = splat(0), below, above, difference
    cdef vec zeros = splat(0)  # A maximum ignores NaN, but this sum of x - x keeps it.
    cdef Py_ssize_t r, c, i, across, down, whole = bottom // LANES * LANES
    for across in range(whole // LANES):
        for down in range(max(across, top // LANES), whole // LANES):
            load_transposed(matrix, across * LANES, down * LANES, square)
            for i in range(LANES):
                below = load(entry(matrix, down * LANES + i, across * LANES))
                difference = absolute(below - square[i])
                entries = maximum(maximum(absolute(below), absolute(square[i])), entries)
                differences = maximum(difference, differences)
                zeros = zeros + (difference - difference)
    for r in range(whole, bottom):
        for c in range(r + 1):
            below = splat(entry(matrix, r, c)[0])
            above = splat(entry(matrix, c, r)[0])
            difference = absolute(below - above)
            entries = maximum(maximum(absolute(below), absolute(above)), entries)
            differences = maximum(difference, differences)
            zeros = zeros + (difference - difference)
    cdef Asymmetry found = Asymmetry(lane(largest(entries), 0), lane(largest(differences), 0))
    for i in range(LANES):
        found.largest_difference += lane(zeros, i)
    return found
