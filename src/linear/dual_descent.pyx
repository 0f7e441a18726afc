from ..runtime.buffer cimport reserve
from .coordinates cimport descend
from .duality_gap cimport pull_of
from .loss cimport Loss, RowLoss, clip, dual_gain, dual_ridge, row_gap, row_loss
from .programme cimport Coordinate, is_free

cdef double SAMPLE = 16  # At first the negative rows are thinned out to so many for each positive one.


cdef int start_dual(Problem* p) except -1 nogil:
    cdef RowLoss row
    cdef double linear = 0, quadratic = 0
    cdef Py_ssize_t i, j
    for i in range(p.x.count):
        row = row_loss(&p.loss, i)
        linear += dual_gain(row, p.beta[i])
        quadratic += dual_ridge(row, p.loss.is_squared) * p.beta[i] * p.beta[i]
    cdef const double* pull = pull_of(p)
    for j in range(p.x.width):
        quadratic += pull[j] ** 2
    cdef double factor = clip(linear / quadratic, 0, 1)
    for i in range(p.x.count):
        p.beta[i] *= factor
    for j in range(p.x.width):
        p.w[j] = factor * pull[j]
    return 0


cdef int dual_step(Problem* p, MemoryBudget factors, double goal, double cost_limit, bint is_at_zero) except -1 nogil:
    """The working set has the free variables, and those that violate the optimality conditions."""
    cdef Coordinate* chosen = <Coordinate*>reserve(&p.scratch, p.x.count * sizeof(Coordinate))
    cdef Loss loss = p.loss
    cdef bint is_chosen
    cdef Py_ssize_t i, k, count = 0, stride = sample_stride(p) if is_at_zero else 1
    for i in range(p.x.count):
        chosen[count].loss = row_loss(&loss, i)
        chosen[count].beta = p.beta[i]
        chosen[count].norm = p.norms[i]
        chosen[count].row = i
        is_chosen = is_free(&chosen[count], loss.is_squared)
        is_chosen |= row_gap(chosen[count].loss, loss.is_squared, p.beta[i], p.values[i]) > 0
        if stride > 1:
            is_chosen &= chosen[count].loss.low > 0 or <unsigned int>i % <unsigned int>stride == 0
        count += is_chosen
    p.programme.z = p.x
    p.programme.coordinates = chosen
    p.programme.count = count
    p.programme.is_squared = loss.is_squared
    p.programme.u = p.w
    descend(p.worker, &p.programme, factors, goal, 0, cost_limit)
    for k in range(count):
        p.beta[chosen[k].row] = chosen[k].beta
    return 0


cdef Py_ssize_t sample_stride(const Problem* p) noexcept nogil:
    """At w = 0 every row has a loss. But of a class that is far the larger, few will be support vectors."""
    cdef Py_ssize_t i, n_positive = 0
    for i in range(p.x.count):
        n_positive += p.loss.target[i] == p.loss.positive_class
    return 1 + <Py_ssize_t>(p.x.count / (SAMPLE * n_positive)) if n_positive else 1
