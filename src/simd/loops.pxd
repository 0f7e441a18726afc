"""The contract of the vector loops, which are built once for each instruction set and precision.

`void*` stands for an array of that precision's reals, so no layer above this one is written twice.

A kernel value has the same bits wherever it falls in a panel, and whatever else is there. That is
why batches, threads and the cache change no result.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t

from .formulas cimport Formula, Term

ctypedef int32_t index


cdef enum:
    PADDING = 16  # No vector has more lanes. Outputs are written in whole vectors, and need room for that.
    PANEL_VECTORS = 8  # So many independent sums hide the latency of a multiply-add.
    ROWS_AT_ONCE = 24  # So many rows of a panel's values stay in the first-level cache.
    FUNCTIONS_AT_ONCE = 8  # The weights of one feature in so many linear functions fill a cache line.
    SMO_WORK_ROWS = 6  # SMO keeps the residual, the diagonal, and two masks for each group.


cdef struct Rows:
    # Row i is values[start[i]:stop[i]]. If `features` is not NULL, the same slice of it has their numbers.
    # The first `n_common` sparse features are the common ones, and row i has those before middle[i].
    const void* values
    const index* features
    const int64_t* start
    const int64_t* middle
    const int64_t* stop
    const void* norms  # These are the sums s(x, x) of formulas.pxd.
    Py_ssize_t n_features, n_common
    bint has_long_features  # Then `features` really points to int64, which a panel cannot hold.
    double spacing  # Unless this is zero, each value is a pair of int16, which count multiples of it.


cdef inline int64_t feature_of(const Rows* points, int64_t entry) noexcept nogil:
    return (<const int64_t*>points.features)[entry] if points.has_long_features else points.features[entry]


cdef inline double value_of(const Rows* points, Py_ssize_t itemsize, int64_t entry) noexcept nogil:
    return (<const float*>points.values)[entry] if itemsize == sizeof(float) else (<const double*>points.values)[entry]


cdef struct Postings:  # A rare feature's entries are this slice of a panel's lists.
    index first, count


cdef struct Panel:
    # A panel holds some points transposed, so that a vector has one feature of several points.
    const Rows* points
    const index* members
    Py_ssize_t count
    Term term
    void* values  # The first line has the norms. Then comes a line for each dense or common feature.
    # A rare feature has no line, but a list of the members that have it and a list of their values.
    Postings* postings
    index* listed_members
    void* listed_values
    void* worker  # Its scratch memory holds the panel.


cdef struct WorkingSet:
    Py_ssize_t size, stride
    int n_groups
    void** rows  # Its kernel matrix has `size` rows. The variables first[k]:first[k + 1] stand on row k.
    const index* first
    const double* residual
    const double* low
    const double* high
    const uint8_t* group
    double* beta
    double relaxation  # Each step goes this many times as far as would be best for its own pair.
    void* work  # This has room for SMO_WORK_ROWS * stride reals.


cdef struct Matrix:  # Entry (i, j) is values[i * stride + j].
    void* values
    Py_ssize_t stride


cdef struct Functions:
    # These are linear functions. Function k has the weight weights[k][f * step] for feature f, and its value
    # on row r belongs in out[k][r * out_step].
    Py_ssize_t count
    const double** weights
    const double* intercepts
    double** out
    Py_ssize_t step, out_step
    # Unless this is NULL, the FUNCTIONS_AT_ONCE weights of feature f are also side by side at lines + f * line_step.
    const double* lines
    Py_ssize_t line_step


cdef inline bint takes_lanes(const Rows* points, const Functions* functions) noexcept nogil:
    """Whether each function has a lane of a vector. There must then be at most FUNCTIONS_AT_ONCE."""
    return points.features != NULL or functions.step != 1


cdef struct Asymmetry:
    double largest_entry
    double largest_difference  # This is not finite if an entry is not.


cdef struct Loops:
    Py_ssize_t itemsize, lanes, panel_width
    double epsilon
    bint has_int16_products

    # `pack` fills the panel's values and lists, and `unpack` empties its `postings` again.
    void (*pack)(Panel* panel) noexcept nogil
    void (*unpack)(Panel* panel) noexcept nogil

    # Set out[r][c] = K(points[rows[r]], panel[c]), with c running on to a whole vector.
    void (*evaluate)(
        const Formula* formula, const Rows* points, const index* rows, Py_ssize_t count, const Panel* panel, void** out
    ) noexcept nogil

    # Set out[r * stride + c] = rows[r][columns[c] - origin].
    void (*gather)(
        void** rows, Py_ssize_t count, const index* columns, index origin, Py_ssize_t width,
        void* out, Py_ssize_t stride,
    ) noexcept nogil

    # Set rows[targets[r]][sources[s]] = rows[sources[s]][targets[r]], as in a symmetric matrix.
    void (*reflect)(
        void** rows, const index* targets, Py_ssize_t n_targets, const index* sources, Py_ssize_t n_sources
    ) noexcept nogil

    # Take the rows top:bottom of a matrix up to its diagonal, where `top` starts a vector.
    # `mirror` fills them from their transpose, and `asymmetry` compares them with it.
    void (*mirror)(Matrix matrix, Py_ssize_t top, Py_ssize_t bottom) noexcept nogil
    Asymmetry (*asymmetry)(Matrix matrix, Py_ssize_t top, Py_ssize_t bottom) noexcept nogil

    # Add coefficients[r] * values[picks[r]][c] to sums[c], in whole vectors. Without `picks`, take all in order.
    void (*accumulate)(
        void** values, const index* picks, const double* coefficients, Py_ssize_t count, Py_ssize_t width, double* sums
    ) noexcept nogil

    # `combine` adds coefficients[r] * points[rows[r]] to w, and `project` sets sums[r] = points[rows[r]] . w.
    void (*combine)(
        const Rows* points, const index* rows, const double* coefficients, Py_ssize_t count, double* w
    ) noexcept nogil
    void (*project)(
        const Rows* points, const index* rows, const double* w, Py_ssize_t count, double* sums
    ) noexcept nogil

    # Evaluate functions on the points first:stop.
    void (*evaluate_functions)(
        const Rows* points, Py_ssize_t first, Py_ssize_t stop, const Functions* functions
    ) noexcept nogil

    # Return a row's norm, summed in float64.
    double (*precise_norm)(Term term, const Rows* points, index row) noexcept nogil

    # These are w += a * x and x . w, as in BLAS.
    void (*axpy)(double a, const void* x, double* w, Py_ssize_t length) noexcept nogil
    double (*dot)(const void* x, const double* w, Py_ssize_t length) noexcept nogil

    # Add A B to C, or `subtract` it, in whole vectors. A is height x depth, and may be stored `transposed`.
    # B is depth x width. If `upper`, entries of C below its diagonal may be left out.
    void (*add_product)(
        bint subtract, Matrix a, bint transposed, Matrix b, Matrix c, bint upper,
        Py_ssize_t depth, Py_ssize_t height, Py_ssize_t width,
    ) noexcept nogil

    # Update pairs until the working set's gap is at most `goal`. Return how many, at most `limit`.
    int64_t (*smo)(WorkingSet* problem, double goal, int64_t limit) noexcept nogil


# Return the loops of the instruction set in use, for reals of this size.
cdef const Loops* loops_for(Py_ssize_t itemsize) noexcept nogil
