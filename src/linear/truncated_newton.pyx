from libc.string cimport memset

from ..linalg.conjugate_gradients cimport Operator, conjugate_gradients
from ..runtime.buffer cimport Buffer
from .design cimport add_row, row_times
from .loss cimport dual_ridge
from .programme cimport Coordinate, feasible, residual_of

cdef int MOST_HALVINGS = 6


cdef struct Iteration:
    const Programme* programme
    Py_ssize_t size
    double* image
    double* product


cdef int truncated_newton_step(
    Worker* worker, Programme* programme, Py_ssize_t size, MemoryBudget factors
) except -1 nogil:
    cdef Coordinate* free = programme.coordinates
    cdef Buffer buffer = Buffer(NULL, 0)
    cdef double* gradient
    cdef double* step
    cdef double* change
    cdef double* diagonal
    cdef double* image
    cdef Iteration job
    cdef double gain
    cdef Py_ssize_t k
    try:
        gradient = <double*>factors.acquire(worker, &buffer, (6 * size + programme.z.width) * sizeof(double))
        step, diagonal, change, image = gradient + size, gradient + 2 * size, gradient + 3 * size, gradient + 6 * size
        for k in range(size):
            gradient[k] = residual_of(programme, &free[k])
            diagonal[k] = free[k].norm + dual_ridge(free[k].loss, programme.is_squared)
        job = Iteration(programme, size, image, change)
        conjugate_gradients(
            worker, Operator(size, matrix_times, &job, diagonal), gradient, step, 0, TRUNCATED_ITERATIONS, change + size
        )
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


cdef const double* matrix_times(void* context, const double* direction) except NULL nogil:
    cdef const Iteration* job = <Iteration*>context
    cdef const Programme* programme = job.programme
    cdef const Coordinate* free = programme.coordinates
    curvature_along(programme, job.size, direction, job.image)
    for k in range(job.size):
        job.product[k] = row_times(programme.z, free[k].row, job.image)
        job.product[k] += dual_ridge(free[k].loss, programme.is_squared) * direction[k]
    return job.product
