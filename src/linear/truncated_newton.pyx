from libc.string cimport memset

from ..runtime.buffer cimport Buffer
from ..runtime.thread_pool cimport check_interrupt
from .design cimport add_row, row_times
from .loss cimport dual_ridge
from .programme cimport Coordinate, feasible, residual_of

cdef int MOST_HALVINGS = 6


cdef int truncated_newton_step(
    Worker* worker, Programme* programme, Py_ssize_t size, MemoryBudget factors
) except -1 nogil:
    cdef Coordinate* free = programme.coordinates
    cdef Buffer buffer = Buffer(NULL, 0)
    cdef double* gradient
    cdef double* step
    cdef double* change
    cdef double* image
    cdef double gain
    cdef Py_ssize_t k
    try:
        gradient = <double*>factors.acquire(worker, &buffer, (4 * size + programme.z.width) * sizeof(double))
        step, change, image = gradient + size, gradient + 2 * size, gradient + 4 * size
        for k in range(size):
            gradient[k] = residual_of(programme, &free[k])
        conjugate_gradients(worker, programme, size, gradient, step, change, image)
        for _ in range(MOST_HALVINGS):
            gain = 0
            for k in range(size):
                change[k] = feasible(&free[k], programme.is_squared, free[k].beta + step[k]) - free[k].beta
                gain += gradient[k] * change[k]
            if gain > curvature_along(programme, size, change, image) / 2:
                for k in range(size):
                    free[k].beta = feasible(&free[k], programme.is_squared, free[k].beta + step[k])
                for k in range(programme.z.width):
                    programme.u[k] += image[k]
                break
            for k in range(size):
                step[k] /= 2
    finally:
        factors.give_back(&buffer)
    return 0


cdef double curvature_along(
    const Programme* programme, Py_ssize_t size, const double* direction, double* image
) noexcept nogil:
    """Also set image = Z' direction."""
    cdef const Coordinate* free = programme.coordinates
    cdef double total = 0
    memset(image, 0, programme.z.width * sizeof(double))
    for k in range(size):
        add_row(programme.z, free[k].row, direction[k], image)
        total += dual_ridge(free[k].loss, programme.is_squared) * direction[k] ** 2
    for j in range(programme.z.width):
        total += image[j] ** 2
    return total


cdef int conjugate_gradients(
    Worker* worker, const Programme* programme, Py_ssize_t size, const double* right, double* out, double* work,
    double* image,
) except -1 nogil:
    """The preconditioner is the diagonal. `work` has room for two vectors."""
    cdef const Coordinate* free = programme.coordinates
    cdef double* residual = work
    cdef double* direction = work + size
    cdef double norm = 0, last_norm, length, ridge
    cdef Py_ssize_t k
    for k in range(size):
        out[k], residual[k], direction[k] = 0, right[k], right[k] / diagonal_of(programme, k)
        norm += residual[k] * direction[k]
    for _ in range(TRUNCATED_ITERATIONS):
        check_interrupt(worker)
        length = norm / curvature_along(programme, size, direction, image)
        if not 0 < length < 1e12:  # The system is solved, or singular along this direction.
            break
        last_norm, norm = norm, 0
        for k in range(size):
            ridge = dual_ridge(free[k].loss, programme.is_squared)
            out[k] += length * direction[k]
            residual[k] -= length * (row_times(programme.z, free[k].row, image) + ridge * direction[k])
            norm += residual[k] ** 2 / diagonal_of(programme, k)
        for k in range(size):
            direction[k] = residual[k] / diagonal_of(programme, k) + norm / last_norm * direction[k]
    return 0


cdef inline double diagonal_of(const Programme* programme, Py_ssize_t k) noexcept nogil:
    return programme.coordinates[k].norm + dual_ridge(programme.coordinates[k].loss, programme.is_squared)
