"""Where kernel values come from: a formula on points, a matrix, or a Python function."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from .buffer cimport reserve
from .formulas cimport Formula, is_radial, kinds_by_name, magnitude_of
from .kernel cimport ROWS_IN_A_RUN, Kernel, clear_padding
from .points cimport Points
from .simd cimport ROWS_AT_ONCE, Panel, index, loops_for
from .team cimport WEIGHT_VECTOR, Member, parallel

import numpy as np

KINDS = kinds_by_name()
RADIAL = {name for name, kind in KINDS.items() if is_radial(kind)}

cdef double VECTOR_COST = 0.14  # of one multiply-add in a dense tile
cdef double SPARSE_PENALTY = 1.8  # a sparse tile loads an operand for each
cdef double RARE_COST = 0.012  # of a rare feature of the row
cdef double FINISHING_VECTORS = 16  # the operations that turn a dot product into a value
cdef double STREAMING_COST = 0.4  # per stored value that passes through w
cdef double STREAMING_START = 8  # and so many more for each row
cdef double LOOK_UP_COST = 1  # of a value in a matrix
cdef double FUNCTION_COST = 20  # a guess, for a function written with NumPy


cdef class FormulaKernel(Kernel):
    """A built-in kernel between measured `rows` and `columns` in the same storage and precision."""

    cdef Formula formula
    cdef readonly Points rows, columns

    def __init__(self, str kind, double gamma, double coef0, int64_t degree, Points rows, Points columns):
        if rows.norms is None or rows.loops != columns.loops:
            raise ValueError("The rows must be measured, and both sets of points in one precision.")
        if storage_of(rows) != storage_of(columns):
            raise ValueError("Both sets of points must have the same features and storage.")
        self.formula = Formula(KINDS[kind], gamma, coef0, degree)
        self.rows, self.columns, self.loops = rows, columns, rows.loops
        self.n_rows, self.n_columns = rows.count, columns.count
        self.tile_rows, self.tile_columns = ROWS_AT_ONCE, columns.panel_width
        cdef double vectors = (rows.mean_length - rows.mean_rare) * (1 if rows.features is None else SPARSE_PENALTY)
        self.cost = VECTOR_COST * (vectors + FINISHING_VECTORS) / self.loops.lanes + RARE_COST * rows.mean_rare
        if rows is columns:
            self.magnitude = magnitudes(&self.formula, rows)

    cdef int open(self, Member* me, const index* columns, Py_ssize_t count, Panel* panel) except -1 nogil:
        return self.columns.pack(me, columns, count, panel)

    cdef int fill(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1 nogil:
        self.loops.evaluate(&self.formula, &self.rows.rows, rows, count, panel, out)
        return 0

    cdef void close(self, Panel* panel) noexcept nogil:
        self.loops.unpack(panel)


cdef tuple storage_of(Points points):
    return points.n_features, points.n_common, points.features is None


cdef double[::1] magnitudes(const Formula* formula, Points points):
    cdef double[::1] out = points.norms.astype(float)
    for i in range(len(out)):
        out[i] = magnitude_of(formula, out[i], points.loops.itemsize == sizeof(double))
    return out


cdef struct Projection:
    void* points
    const index* columns
    const double* w
    double* sums


cdef class LinearKernel(FormulaKernel):
    """Applies coefficients through w, so a round costs the rows plus the columns, not their product."""

    def __init__(self, Points points):
        super().__init__("linear", 0, 0, 0, points, points)

    cdef int apply(
        self, Member* me, const index* rows, const double* coefficients, Py_ssize_t n_rows,
        const index* columns, Py_ssize_t n_columns, double* sums
    ) except -1 nogil:
        cdef size_t size = self.rows.rows.n_features * sizeof(double)
        cdef double* w = <double*>memset(reserve(&me.scratch[<int>WEIGHT_VECTOR], size), 0, size)
        self.loops.combine(&self.rows.rows, rows, coefficients, n_rows, w)
        cdef Projection projection = Projection(<void*>self.columns, columns, w, sums)
        return parallel(me, project, &projection, n_columns, self.apply_cost(0, 1))

    cdef double apply_cost(self, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil:
        return STREAMING_COST * (self.rows.mean_length + STREAMING_START) * (n_rows + n_columns)


cdef int project(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef Projection* job = <Projection*>context
    (<Points>job.points).loops.project(
        &(<Points>job.points).rows, job.columns + first, job.w, stop - first, job.sums + first
    )
    return 0


cdef enum:
    LONG_TILE = 2048  # columns; they let the processor fetch ahead, or amortise a call


cdef class MatrixKernel(Kernel):
    """K[r, c] = values[row_offsets[r] + column_offsets[c]], which serves any order or transpose."""

    cdef const double[::1] entries
    cdef const int64_t[::1] row_offsets, column_offsets

    def __init__(self, const double[::1] values, row_offsets, column_offsets):
        if len(row_offsets) and len(column_offsets):
            least, most = min(row_offsets.min(), column_offsets.min()), row_offsets.max() + column_offsets.max()
            if least < 0 or most >= len(values):
                raise ValueError("An index lies outside the precomputed kernel.")
        self.entries, self.row_offsets, self.column_offsets = values, row_offsets, column_offsets
        self.n_rows, self.n_columns = len(row_offsets), len(column_offsets)
        self.loops, self.cost = loops_for(sizeof(double)), LOOK_UP_COST
        self.tile_rows, self.tile_columns = ROWS_AT_ONCE, LONG_TILE

    cdef int fill(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1 nogil:
        cdef const double* row
        cdef int64_t offsets[LONG_TILE]
        cdef Py_ssize_t r, c
        cdef bint adjacent = True
        for c in range(panel.count):
            offsets[c] = self.column_offsets[panel.members[c]]
            adjacent &= offsets[c] == offsets[0] + c
        for r in range(count):
            row = &self.entries[self.row_offsets[rows[r]]]
            if adjacent:
                memcpy(out[r], row + offsets[0], panel.count * sizeof(double))
            else:
                for c in range(panel.count):
                    (<double*>out[r])[c] = row[offsets[c]]
            clear_padding(self, out[r], panel.count)
        return 0


cdef class FunctionKernel(Kernel):
    """K[rows][:, columns] = function(rows, columns), in tiles large enough to amortise the call."""

    cdef object function

    def __init__(self, function, Py_ssize_t n_rows, Py_ssize_t n_columns):
        self.function, self.n_rows, self.n_columns = function, n_rows, n_columns
        self.loops, self.cost = loops_for(sizeof(double)), FUNCTION_COST
        self.tile_rows, self.tile_columns = ROWS_IN_A_RUN, LONG_TILE

    cdef int fill(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1 nogil:
        with gil:
            return self.call(rows, count, panel, out)

    cdef int call(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1:
        cdef const double[:, ::1] tile = np.ascontiguousarray(
            self.function(np.array(<index[:count]><index*>rows), np.array(<index[:panel.count]><index*>panel.members))
        )
        if tile.shape[0] != count or tile.shape[1] != panel.count:
            raise ValueError("The kernel function returned a matrix of the wrong shape.")
        for r in range(count):
            memcpy(out[r], &tile[r, 0], panel.count * sizeof(double))
            clear_padding(self, out[r], panel.count)
        return 0
