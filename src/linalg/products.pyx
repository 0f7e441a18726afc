from libc.stdint cimport int64_t
from libc.string cimport memset

from ..runtime.buffer cimport ceil_div, reserve, round_up
from ..runtime.costs cimport TASK_COST, row_product_cost, scalar_cost
from ..runtime.thread_pool cimport TILE_POINTERS, TILE_VALUES, WEIGHT_VECTOR, check_interrupt, parallel_for
from ..simd.loops cimport PADDING, Matrix, feature_of, loops_for, value_of
from .cholesky cimport BAND, block_at, entry_at, stride_at, triangle_bytes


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


cdef struct Entry:
    int64_t feature
    double value


cdef inline Triangle part_of(const Gram* job, Py_ssize_t part) noexcept nogil:
    return Triangle(job.out.values + part * (triangle_bytes(job.out.size) // sizeof(double)), job.out.size)


cdef Py_ssize_t gram_parts(Py_ssize_t size) noexcept nogil:
    """Each band of the result is a task. A matrix with few bands also has its sum over the rows cut."""
    return max(1, MOST_PARTS // ceil_div(size, BAND) ** 2)


cdef Py_ssize_t gram_bytes(Py_ssize_t size) noexcept nogil:
    """This never falls as the size grows, so the memory for one size serves all smaller ones."""
    return max(triangle_bytes(size), MOST_PARTS * triangle_bytes(min(size, <Py_ssize_t>BAND)))


cdef double dense_row_cost(double size) noexcept nogil:
    return size**2 / 2 / loops_for(sizeof(double)).lanes + row_product_cost(size)


cdef double gram_row_cost(RowMatrix z, Py_ssize_t size) noexcept nogil:
    cdef double sparse = scalar_cost(z.mean_length * (z.mean_length + 20))
    return min(dense_row_cost(size), sparse) if z.points.features else dense_row_cost(size)


cdef int gram(Worker* worker, RowMatrix z, const double* scale, double** extra, Triangle out) except -1 nogil:
    cdef Gram job = Gram(z, scale, extra, out, min(gram_parts(out.size), 1 + z.count // BAND))
    cdef Py_ssize_t part, length = triangle_bytes(out.size) // sizeof(double)
    cdef Py_ssize_t n_tasks = job.n_parts * ceil_div(out.size, BAND)
    cdef double cost = z.count * gram_row_cost(z, out.size)
    memset(out.values, 0, job.n_parts * length * sizeof(double))
    if cost < z.count * dense_row_cost(out.size):
        parallel_for(worker, gram_sparse_parts, &job, job.n_parts, cost / job.n_parts)
    else:
        parallel_for(worker, gram_bands, &job, n_tasks, cost / n_tasks)
    for part in range(1, job.n_parts):
        loops_for(sizeof(double)).axpy(1, out.values + part * length, out.values, length)
    return 0


cdef int gram_bands(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Gram* job = <Gram*>context
    for task in range(first, stop):
        gram_band(job, worker, task // job.n_parts * BAND, task % job.n_parts)
    return 0


cdef int gram_band(const Gram* job, Worker* worker, Py_ssize_t left, Py_ssize_t part) except -1 nogil:
    cdef Py_ssize_t size = job.out.size, rank = job.z.points.n_features, stride = stride_at(size, 0)
    cdef double* rows = <double*>reserve(&worker.scratch[<int>TILE_VALUES], BAND * stride * sizeof(double))
    cdef Triangle out = part_of(job, part)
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
        loops_for(sizeof(double)).add_product(
            False, Matrix(rows + left, stride), True, Matrix(rows + left, stride), block_at(out, left, left), True,
            depth, min(<Py_ssize_t>BAND, size - left), size - left,
        )
        top += depth
    return 0


cdef int gram_sparse_parts(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    """Add each row's outer product entry by entry."""
    cdef const Gram* job = <Gram*>context
    cdef const Rows* points = job.z.points
    cdef Py_ssize_t part, r, k, length, size = job.out.size, rank = points.n_features
    cdef double** lines = <double**>reserve(&worker.scratch[<int>TILE_POINTERS], size * sizeof(double*))
    cdef Entry* row
    cdef int64_t start
    for part in range(first, stop):
        for k in range(size):
            lines[k] = entry_at(part_of(job, part), k, k) - k
        for r in range(part * job.z.count // job.n_parts, (part + 1) * job.z.count // job.n_parts):
            if r % BAND == 0:
                check_interrupt(worker)
            start = points.start[job.z.rows[r]]
            length = points.stop[job.z.rows[r]] - start
            row = <Entry*>reserve(&worker.scratch[<int>TILE_VALUES], (length + size - rank) * sizeof(Entry))
            for k in range(length):
                row[k].feature = feature_of(points, start + k)
                row[k].value = job.scale[r] * value_of(points, job.z.loops.itemsize, start + k)
            for k in range(size - rank):
                row[length + k] = Entry(rank + k, job.extra[k][r])
            add_outer_product(row, length + size - rank, lines)
    return 0


cdef inline void add_outer_product(const Entry* row, Py_ssize_t length, double** lines) noexcept nogil:
    """The features may come in any order, and more than once."""
    cdef bint ascends = True
    cdef Entry a
    cdef double* line
    cdef Py_ssize_t k, other
    for k in range(1, length):
        ascends &= row[k - 1].feature < row[k].feature
    for k in range(length):
        a = row[k]
        line = lines[a.feature]
        for other in range(k if ascends else 0, length):
            if ascends or row[other].feature >= a.feature:
                line[row[other].feature] += a.value * row[other].value
