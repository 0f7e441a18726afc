from libc.math cimport sqrt
from libc.string cimport memset

from ..runtime.buffer cimport carve
from ..runtime.thread_pool cimport check_interrupt
from ..simd.loops cimport Rows, feature_of, loops_for
from .design cimport stored_feature, stored_value
from .loss cimport row_loss
from .smoothing cimport curvature_of


cdef enum:
    CHECK_EVERY = 256  # Ctrl-C is looked for after so many rows.


cdef Design lay_out_columns(const Problem* p, const index* place, Py_ssize_t count, int64_t* bounds) noexcept nogil:
    """Row k's `stop` is left at its start, and moves to its end as the entries are written."""
    cdef const Design* x = p.x
    cdef Py_ssize_t i, k, n_rows = 0
    cdef int64_t entry
    memset(bounds, 0, (count + 2) * sizeof(int64_t))
    for i in range(x.count):
        if p.beta[i]:
            n_rows += 1
            if x.points.features:
                for entry in range(x.points.start[i], x.points.stop[i]):
                    bounds[place[feature_of(&x.points, entry)] + 2] += 1
    bounds[1] = 0  # This has counted the entries that are left out.
    for k in range(count):
        if not x.points.features or k == place[x.width - 1]:
            bounds[k + 2] = n_rows
        bounds[k + 2] += bounds[k + 1]
    cdef Rows columns = Rows(NULL, NULL, bounds, NULL, bounds + 1, NULL, n_rows, 0, False, 0)
    return Design(loops_for(sizeof(float)), columns, count, n_rows + 1, 0, bounds[count + 1] / max(1.0, count))


cdef size_t columns_bytes(const Problem* p, const Design* z) noexcept nogil:
    return z.points.stop[z.count] * (sizeof(float) + (sizeof(index) if p.x.points.features else 0)) + 128


cdef int copy_columns(const Problem* p, const index* place, Design* z, char* memory) except -1 nogil:
    cdef const Design* x = p.x
    cdef double scale, curvature = curvature_of(p)
    cdef Py_ssize_t i
    cdef index r = 0
    cdef int64_t entry
    z.points.values = carve(&memory, z.points.stop[z.count] * sizeof(float))
    z.points.features = <index*>memory if x.points.features else NULL
    for i in range(x.count):
        if p.beta[i]:
            if r % CHECK_EVERY == 0:
                check_interrupt(p.worker)
            scale = sqrt(curvature * row_loss(&p.loss, i).cost)
            for entry in range(x.points.start[i], x.points.stop[i]):
                append(&z.points, place[stored_feature(x, i, entry)], r, scale * stored_value(x, entry))
            append(&z.points, place[x.width - 1], r, scale * x.constant)
            r += 1
    return 0


cdef inline void append(const Rows* z, index row, index feature, double value) noexcept nogil:
    cdef int64_t* stop = <int64_t*>z.stop
    if row >= 0:
        (<float*>z.values)[stop[row]] = value
        if z.features:
            (<index*>z.features)[stop[row]] = feature
        stop[row] += 1
