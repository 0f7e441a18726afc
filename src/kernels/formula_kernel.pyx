"""The built-in kernels, as sources of values."""

from ..linalg.products cimport RowMatrix, multiply, multiply_transposed
from ..runtime.costs cimport dense_value_cost, row_product_cost, sparse_value_cost
from ..runtime.thread_pool cimport Worker
from ..simd.formulas cimport Formula, formula_of, term_cost, term_of
from ..simd.loops cimport ROWS_AT_ONCE, Panel, index, loops_for
from .kernel cimport Kernel
from .points cimport Points


cdef class FormulaKernel(Kernel):
    """The kernel `spec` between measured `rows` and some `columns` in the same storage and precision."""

    cdef Formula formula
    cdef readonly Points rows, columns

    def __init__(self, spec, Points rows, Points columns, magnitude=None):
        if rows.norms is None or rows.loops != columns.loops:
            raise ValueError("The rows must be measured, and both sets of points in one precision.")
        if storage_of(rows) != storage_of(columns):
            raise ValueError("Both sets of points must have the same features and storage.")
        self.formula = formula_of(spec)
        self.rows, self.columns = rows, columns
        self.n_rows, self.n_columns = rows.count, columns.count
        self.tile_rows, self.tile_columns = ROWS_AT_ONCE, columns.panel_width
        self.loops = rows.loops
        self.is_symmetric = rows is columns
        self.magnitude = magnitude
        cdef double each = term_cost(term_of(self.formula.kind))
        if rows.features is None:
            self.value_cost = dense_value_cost(each * rows.mean_length, self.loops.lanes)
        else:
            n_common = rows.mean_length - rows.mean_rare
            self.value_cost = sparse_value_cost(each * n_common, rows.mean_rare, self.loops.lanes)

    cdef int open(self, Worker* worker, const index* columns, Py_ssize_t count, Panel* panel) except -1 nogil:
        return self.columns.pack(worker, term_of(self.formula.kind), columns, count, panel)

    cdef int fill(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1 nogil:
        return self.rows.evaluate(&self.formula, rows, count, panel, out)

    cdef void close(self, Panel* panel) noexcept nogil:
        self.loops.unpack(panel)


cdef tuple storage_of(Points points):
    return points.n_features, points.n_common, points.features is None, points.rows.spacing > 0


cdef class LinearKernel(FormulaKernel):
    """Applies coefficients through w, which costs the rows plus the columns and not their product."""

    def __init__(self, Points points, magnitude=None):
        if points.itemsize < sizeof(float):
            raise ValueError("Products with w cannot read bytes.")
        super().__init__(("linear", 0, 0, 0), points, points, magnitude)

    cdef RowMatrix features(self, const index* rows, Py_ssize_t count) noexcept nogil:
        return RowMatrix(loops_for(self.rows.itemsize), &self.rows.rows, rows, count, self.rows.mean_length)

    cdef int apply(
        self, Worker* worker, const index* rows, const double* coefficients, Py_ssize_t n_rows,
        const index* columns, Py_ssize_t n_columns, double* sums
    ) except -1 nogil:
        cdef double* w = multiply_transposed(worker, self.features(rows, n_rows), coefficients)
        return multiply(worker, self.features(columns, n_columns), w, sums)

    cdef double apply_cost(self, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil:
        return row_product_cost(self.rows.mean_length) * (n_rows + n_columns)
