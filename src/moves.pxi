# Copies of kernel values that are already known.

from .simd cimport index
from .vector cimport LANES, load, real, store, transpose, vec


cdef void gather(
    void** rows, Py_ssize_t count, const index* columns, index origin, Py_ssize_t width, void* out, Py_ssize_t stride
) noexcept nogil:
    cdef const real* row
    cdef real* target
    cdef Py_ssize_t r, c
    for r in range(count):
        row, target = <const real*>rows[r], <real*>out + r * stride
        for c in range(width):
            target[c] = row[columns[c] - origin]


cdef void mirror(void* values, Py_ssize_t stride, Py_ssize_t top, Py_ssize_t bottom) noexcept nogil:
    cdef real* matrix = <real*>values
    cdef vec square[LANES]
    cdef Py_ssize_t r, c, i, across, down, whole = top + (bottom - top) // LANES * LANES
    for across in range(whole // LANES):
        c = across * LANES
        for down in range(max(across + 1, top // LANES), whole // LANES):
            for i in range(LANES):
                square[i] = load(matrix + (c + i) * stride + down * LANES)
            transpose(square)
            for i in range(LANES):
                store(matrix + (down * LANES + i) * stride + c, square[i])
    for r in range(top, bottom):  # what whole squares leave: the corners on the diagonal, and the last rows
        for c in range(r // LANES * LANES if r < whole else 0, r):
            matrix[r * stride + c] = matrix[c * stride + r]
