from ..runtime.thread_pool cimport check_interrupt

cdef double LONGEST_STEP = 1e12  # A direction that asks for a longer step has no curvature but rounding.


cdef Py_ssize_t conjugate_gradients(
    Worker* worker, Operator a, const double* right, double* out, double share, double limit, double* work
) except -1 nogil:
    cdef double* residual = work
    cdef double* direction = work + a.size
    cdef const double* image
    cdef double norm = 0, last_norm, curvature, length
    cdef Py_ssize_t k, n_iterations = 0
    for k in range(a.size):
        out[k], residual[k], direction[k] = 0, right[k], right[k] / a.diagonal[k]
        norm += residual[k] * direction[k]
    cdef double goal = share**2 * norm
    while norm > goal and n_iterations < limit:
        check_interrupt(worker)
        image, curvature = a.times(a.context, direction), 0
        for k in range(a.size):
            curvature += direction[k] * image[k]
        length = norm / curvature
        if not 0 < length < LONGEST_STEP:
            break
        last_norm, norm = norm, 0
        for k in range(a.size):
            out[k] += length * direction[k]
            residual[k] -= length * image[k]
            norm += residual[k] ** 2 / a.diagonal[k]
        for k in range(a.size):
            direction[k] = residual[k] / a.diagonal[k] + norm / last_norm * direction[k]
        n_iterations += 1
    return n_iterations
