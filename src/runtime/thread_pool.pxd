"""A pool of threads that share loops for the length of one call.

The thread that starts a loop works on it, and idle workers join in. Nobody waits for a worker that
has not claimed a task, so a thread that never starts, or loses its core, delays almost nothing.
Loops nest: workers that have run out of problems help with the kernel values of those that remain.
The threads end with the call, so a fork finds nothing to repair.
"""

from cpython.pythread cimport PyThread_type_lock

from .buffer cimport Buffer


cdef enum:  # Each user of a worker's scratch memory has a buffer of its own.
    PANEL_VALUES, PANEL_POSTINGS, TILE_VALUES, TILE_SUMS, TILE_POINTERS, WEIGHT_VECTOR, READOUT
    WIDENED_ROWS, WIDENED_COLUMNS
    SCRATCH_BUFFERS


cdef struct Worker:
    void* pool
    bint is_caller  # Only the thread that called into the core can see Ctrl-C.
    int depth  # This counts the parallel loops that the worker is inside.
    Buffer scratch[SCRATCH_BUFFERS]


ctypedef int (*Task)(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil


cdef struct Loop:
    Task task
    void* context
    int depth
    Py_ssize_t count, grain, max_helpers
    Py_ssize_t claimed, helpers  # These two are atomic.
    Loop* next


cdef class ThreadPool:
    cdef Worker caller
    cdef readonly int size
    cdef object count_threads
    cdef list errors  # Any thread may append one, and the first is raised.
    cdef bint has_started
    cdef double cost_so_far, next_poll, deadline
    cdef PyThread_type_lock lock  # It guards the list of `loops`.
    cdef Loop* loops
    cdef Py_ssize_t n_loops, n_running, stopping  # These three are atomic.

    # Return the number of workers for work of this cost. The threads start when they first pay.
    cdef int size_for(self, double cost) except -1 nogil
    cdef int start_threads(self) except -1
    cdef int help_until(self, Worker* worker, Loop* awaited) except -1 nogil
    cdef Loop* join_loop(self, int min_depth) noexcept nogil
    cdef void add_loop(self, Loop* loop) noexcept nogil
    cdef void remove_loop(self, Loop* loop) noexcept nogil


# Call `task` on slices that cover range(count), in any order and on up to `max_workers` workers.
cdef int parallel_for(
    Worker* worker, Task task, void* context, Py_ssize_t count, double cost_each, Py_ssize_t max_workers=*
) except -1 nogil

# Raise if the user has pressed Ctrl-C or another worker has failed. Long loops call this often.
cdef int check_interrupt(Worker* worker) except -1 nogil

# Return whether the call's time limit has passed. Solvers then finish with what they have.
cdef bint is_overdue(Worker* worker) noexcept nogil
