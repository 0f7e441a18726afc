"""The cost model, by which the core chooses between methods and shares work among threads.

The unit is one vector instruction, such as a multiply-add on all lanes. Costs are counted and never
timed, so no choice depends on a clock. Only their ratios matter, and those only to a factor of about two.
"""

cdef enum:
    FINISHING_COST = 16  # So many instructions turn a vector of dot products into kernel values.
    TASK_COST = 70_000  # A task of this size makes the cost of handing it to a thread negligible.
    THREAD_COST = 4_000_000  # From this much work on, a second thread repays its start.


cdef inline double scalar_cost(double operations) noexcept nogil:
    """Scalar code waits for branches and for its own results, so it retires about half as many instructions."""
    return 2 * operations


cdef inline double memory_cost(double n_bytes) noexcept nogil:
    """This is the cost of streaming data that lie beyond the core's own caches."""
    return n_bytes / 2


# Kernel values

cdef inline double dense_value_cost(double n_features, double lanes) noexcept nogil:
    return (n_features + FINISHING_COST) / lanes


cdef inline double sparse_value_cost(double n_common, double n_rare, double lanes) noexcept nogil:
    """A common feature needs a load for each multiply-add. A rare one meets about one column in a hundred."""
    return dense_value_cost(2 * n_common, lanes) + scalar_cost(4) * n_rare / 100


cdef inline double gather_cost(double n_values) noexcept nogil:
    """Each value takes an index, an address, a load and a store."""
    return scalar_cost(4 * n_values)


cdef inline double callable_value_cost() noexcept nogil:
    """A function written with NumPy reads and writes some twenty temporary arrays."""
    return memory_cost(20 * 2 * sizeof(double))


cdef inline double cache_write_cost(double n_bytes) noexcept nogil:
    """A new page is mapped, cleared, read and written."""
    return memory_cost(4 * n_bytes)


cdef inline double row_product_cost(double length) noexcept nogil:
    """This is the cost of multiplying one row of data by a vector, with a cache line to find the row."""
    return memory_cost(6 * length + 64)


# The solver

cdef inline double scan_cost(double n_variables) noexcept nogil:
    """Finding the extremes, shrinking and choosing a working set take twenty operations for each variable."""
    return scalar_cost(20 * n_variables)


cdef inline double pair_update_cost(double row_bytes) noexcept nogil:
    """SMO reads one new row of the working set's matrix, and then waits for a chain of reductions and divisions."""
    return memory_cost(row_bytes) + scalar_cost(200)


cdef inline double cholesky_cost(double size, double lanes) noexcept nogil:
    """The factorisation comes with about eight passes over the matrix, to fill it and to solve with it."""
    return size**3 / 6 / lanes + memory_cost(8 * sizeof(double) * size**2 / 2)


cdef inline double normal_matrix_cost(double n_rows, double rank, double lanes) noexcept nogil:
    """Forming Z' D Z comes with six products of Z and a vector."""
    return n_rows * (rank**2 / 2 / lanes + 6 * row_product_cost(rank))


cdef inline double interior_point_cost(double n_variables, double factorization_cost) noexcept nogil:
    """A run takes about 25 iterations, each with a hundred operations for each variable."""
    return 25 * (factorization_cost + scalar_cost(100 * n_variables))


cdef inline double pivot_cost(double size) noexcept nogil:
    """Solving with a Cholesky factor and deleting one of its rows take three passes over it."""
    return size**2 + scalar_cost(40 * size)


# Linear models

cdef inline double coordinate_cost(double length) noexcept nogil:
    """A step of coordinate descent reads its row from memory, updates a vector with it, and waits for a division."""
    return row_product_cost(length) + length + scalar_cost(40)
