"""Choose between SMO and the active-set method for each working set, by what each last gained for its cost."""

from libc.math cimport INFINITY


cdef enum:
    SLOW_UPDATES = 5  # SMO counts as slow on a working set that takes it more updates than this for each row.
    ACTIVE_SET_BONUS = 10  # An exact solution leaves less for later rounds to undo, so its gain counts so many times.
    # With fewer free variables than this, the active-set method is so likely to win that it is tried early.
    MANY_FREE = 2000


cdef struct MethodChoice:
    double slow_work  # This is the work of slow rounds of SMO, and of the active-set method.
    double smo_rate, active_set_rate


cdef inline MethodChoice untried(double slow_work) noexcept nogil:
    return MethodChoice(slow_work, 0, INFINITY)


cdef inline bint prefers_active_set(const MethodChoice* choice, double n_free) noexcept nogil:
    """A trial may send every free variable to a bound, so it waits until as much work has been slow."""
    if choice.slow_work <= n_free**3 / 2 * min(1.0, n_free / <double>MANY_FREE):
        return False
    return <double>ACTIVE_SET_BONUS * choice.active_set_rate >= choice.smo_rate


cdef inline void note_rate(MethodChoice* choice, bint is_active_set, double rate) noexcept nogil:
    """After a round without gain, the active-set method is not used again until `allow_retry`."""
    if is_active_set:
        choice.active_set_rate = rate if rate > 0 else -INFINITY
    if not (is_active_set and choice.smo_rate):
        choice.smo_rate = rate


cdef inline void allow_retry(MethodChoice* choice) noexcept nogil:
    """SMO may have left the point at which the active-set method failed."""
    if choice.active_set_rate < 0:
        choice.active_set_rate = INFINITY
