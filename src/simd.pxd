"""The contract of the vector loops, which are built once per instruction set and precision.

`void*` stands for an array of that precision's reals, so nothing above this layer has twins.

A kernel value has the same bits wherever it falls in a panel, and whatever else is there. That is
why batches, threads and the cache change no result.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t

from .formulas cimport Formula

ctypedef int32_t index


cdef enum:
    PADDING = 16  # the most lanes. Outputs are written in whole vectors, so they need room up to a multiple of this.
    PANEL_VECTORS = 8  # enough independent sums to hide the latency of a multiply-add
    ROWS_AT_ONCE = 24  # this many rows of a panel's values stay in the first-level cache


cdef struct Rows:
    # Row i is values[start[i]:stop[i]], at the same slice of `features` if that is not NULL.
    # The first `n_common` sparse features are the common ones; row i has those before middle[i].
    const void* values
    const index* features
    const int64_t* start
    const int64_t* middle
    const int64_t* stop
    const void* norms  # squared
    Py_ssize_t n_features, n_common


cdef struct Postings:  # a slice of a panel's lists
    index first, count


cdef struct Panel:
    # Some points, transposed so that a vector holds one feature of several.
    const Rows* points
    const index* members
    Py_ssize_t count
    void* values  # the squared norms in the first line, then a line for each dense or common feature
    # Each rare feature instead has a list of the members that have it, and one of their values.
    Postings* postings
    index* listed_members
    void* listed_values


cdef struct Block:
    # A problem small enough for its kernel matrix to be at hand.
    Py_ssize_t size, stride
    int n_groups
    const void* matrix
    const double* gradient
    const double* low
    const double* high
    const uint8_t* group
    double* beta
    double relaxation  # each step goes this many times as far as would be best for it alone
    void* work  # BLOCK_WORK_ROWS * stride reals


cdef enum:
    BLOCK_WORK_ROWS = 6


cdef struct Loops:
    Py_ssize_t itemsize, lanes, panel_width
    double epsilon

    # Fill the panel's values; `unpack` empties its `postings` again.
    void (*pack)(Panel* panel) noexcept nogil
    void (*unpack)(Panel* panel) noexcept nogil

    # out[r][c] = K(points[rows[r]], panel[c]), with c running on to a whole vector.
    void (*evaluate)(
        const Formula* formula, const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, void** out
    ) noexcept nogil

    # out[r * stride + c] = rows[r][columns[c] - origin]
    void (*gather)(
        void** rows, Py_ssize_t count, const index* columns, index origin, Py_ssize_t width,
        void* out, Py_ssize_t stride,
    ) noexcept nogil

    # Fill the rows top:bottom of a matrix, left of its diagonal, from above it. `top` starts a vector.
    void (*mirror)(void* matrix, Py_ssize_t stride, Py_ssize_t top, Py_ssize_t bottom) noexcept nogil

    # sums[c] += sum of coefficients[r] * values[picks[r]][c], likewise. No picks means all in order.
    void (*accumulate)(
        void** values, const index* picks, const double* coefficients, Py_ssize_t count, Py_ssize_t width, double* sums
    ) noexcept nogil

    # w += sum of coefficients[r] * points[rows[r]];  sums[r] = points[rows[r]] . w
    void (*combine)(
        const Rows* points, const index* rows, const double* coefficients, Py_ssize_t count, double* w
    ) noexcept nogil
    void (*project)(
        const Rows* points, const index* rows, const double* w, Py_ssize_t count, double* sums
    ) noexcept nogil

    # Update pairs until the block's gap is at most `goal`; return how many, at most `limit`.
    int64_t (*smo)(Block* block, double goal, int64_t limit) noexcept nogil


# The loops of the instruction set in use, for reals of this size.
cdef const Loops* loops_for(Py_ssize_t itemsize) except NULL
