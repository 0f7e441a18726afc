from libc.string cimport memset

from ..runtime.buffer cimport ceil_div, reserve, round_up
from ..runtime.costs cimport TASK_COST, row_product_cost
from ..runtime.thread_pool cimport TILE_VALUES, WEIGHT_VECTOR, check_interrupt, parallel_for
from ..simd.loops cimport PADDING, Matrix, loops_for
from .cholesky cimport BAND, block_at, stride_at, triangle_bytes


cdef enum:
    # A sum over the rows is cut into at most so many parts. They depend on its size and not on the threads.
    MOST_PARTS = 16


cdef struct Product:
    RowMatrix z
    const double* vector
    double* out
    Py_ssize_t n_parts, part_stride


cdef int multiply(Worker* worker, RowMatrix z, const double* w, double* out) except -1 nogil:
    cdef Product job = Product(z, w, out, 0, 0)
    return parallel_for(worker, multiply_rows, &job, z.count, row_product_cost(z.mean_length))


cdef int multiply_rows(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Product* job = <Product*>context
    job.z.loops.project(job.z.points, job.z.rows + first, job.vector, stop - first, job.out + first)
    return 0


cdef double* multiply_transposed(Worker* worker, RowMatrix z, const double* coefficients) except NULL nogil:
    cdef Py_ssize_t part, width = z.points.n_features, stride = round_up(width + 1, PADDING)
    cdef double cost = z.count * row_product_cost(z.mean_length)
    # A part must be worth a task, and worth a vector of its own that is cleared and added up.
    cdef Py_ssize_t n_parts = 1 + <Py_ssize_t>min(cost / (TASK_COST + 8 * row_product_cost(width)), MOST_PARTS - 1)
    cdef double* parts = <double*>reserve(&worker.scratch[<int>WEIGHT_VECTOR], n_parts * stride * sizeof(double))
    cdef Product job = Product(z, coefficients, parts, n_parts, stride)
    parallel_for(worker, combine_parts, &job, n_parts, cost / n_parts)
    for part in range(1, n_parts):
        loops_for(sizeof(double)).axpy(1, parts + part * stride, parts, width)
    return parts


cdef int combine_parts(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Product* job = <Product*>context
    cdef Py_ssize_t part, top, bottom
    cdef double* w
    for part in range(first, stop):
        top = part * job.z.count // job.n_parts
        bottom = (part + 1) * job.z.count // job.n_parts
        w = <double*>memset(job.out + part * job.part_stride, 0, job.part_stride * sizeof(double))
        job.z.loops.combine(job.z.points, job.z.rows + top, job.vector + top, bottom - top, w)
    return 0


cdef struct Gram:
    RowMatrix z
    const double* scale
    double** extra
    Triangle out
    Py_ssize_t n_parts


cdef Py_ssize_t gram_parts(Py_ssize_t size) noexcept nogil:
    """Each band of the result is a task. A matrix with few bands also has its sum over the rows cut."""
    return max(1, MOST_PARTS // ceil_div(size, BAND) ** 2)


cdef Py_ssize_t gram_bytes(Py_ssize_t size) noexcept nogil:
    """This never falls as the size grows, so the memory for one size serves all smaller ones."""
    return max(triangle_bytes(size), MOST_PARTS * triangle_bytes(min(size, <Py_ssize_t>BAND)))


cdef int gram(Worker* worker, RowMatrix z, const double* scale, double** extra, Triangle out) except -1 nogil:
    cdef Gram job = Gram(z, scale, extra, out, min(gram_parts(out.size), ceil_div(z.count, BAND)))
    cdef Py_ssize_t part, length = triangle_bytes(out.size) // sizeof(double)
    cdef Py_ssize_t n_tasks = job.n_parts * ceil_div(out.size, BAND)
    memset(out.values, 0, job.n_parts * length * sizeof(double))
    parallel_for(worker, gram_bands, &job, n_tasks, <double>z.count * length / z.loops.lanes / n_tasks)
    for part in range(1, job.n_parts):
        z.loops.axpy(1, out.values + part * length, out.values, length)
    return 0


cdef int gram_bands(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Gram* job = <Gram*>context
    for task in range(first, stop):
        gram_band(job, worker, task // job.n_parts * BAND, task % job.n_parts)
    return 0


cdef int gram_band(const Gram* job, Worker* worker, Py_ssize_t left, Py_ssize_t part) except -1 nogil:
    cdef Py_ssize_t size = job.out.size, rank = job.z.points.n_features, stride = stride_at(size, 0)
    cdef double* rows = <double*>reserve(&worker.scratch[<int>TILE_VALUES], BAND * stride * sizeof(double))
    cdef Triangle out = Triangle(job.out.values + part * (triangle_bytes(size) // sizeof(double)), size)
    cdef Py_ssize_t top = part * job.z.count // job.n_parts, bottom = (part + 1) * job.z.count // job.n_parts
    cdef Py_ssize_t r, k, depth
    while top < bottom:
        check_interrupt(worker)
        depth = min(<Py_ssize_t>BAND, bottom - top)
        memset(rows, 0, depth * stride * sizeof(double))
        for r in range(depth):
            job.z.loops.combine(job.z.points, job.z.rows + top + r, job.scale + top + r, 1, rows + r * stride)
            for k in range(size - rank):
                rows[r * stride + rank + k] = job.extra[k][top + r]
        job.z.loops.add_product(
            False, Matrix(rows + left, stride), True, Matrix(rows + left, stride), block_at(out, left, left), True,
            depth, min(<Py_ssize_t>BAND, size - left), size - left,
        )
        top += depth
    return 0
