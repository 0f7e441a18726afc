"""Threads that share out loops for the length of one call.

Whoever starts a loop works on it, and idle members join in. Nobody waits for a member that has
not claimed a piece, so a thread that loses its core to another process delays almost nothing.
Loops nest: members that run out of problems help with the kernel values of those that remain.
The threads end with the call, so a fork finds nothing to repair.

Costs, here and throughout the core, are rough nanoseconds on one core. They are computed, never
measured, so that no result depends on a clock.
"""

from cpython.pythread cimport PyThread_type_lock

from .buffer cimport Buffer


cdef enum:  # who uses which of a member's scratch buffers
    PANEL_VALUES, PANEL_POSTINGS, TILE_VALUES, TILE_SUMS, TILE_POINTERS, WEIGHT_VECTOR
    SCRATCH_BUFFERS


cdef struct Member:
    void* team
    bint leads  # the calling thread, which alone can see Ctrl-C
    int depth  # the number of loops that it is inside
    Buffer scratch[SCRATCH_BUFFERS]


ctypedef int (*Task)(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil


cdef struct Loop:
    Task task
    void* context
    int depth
    Py_ssize_t count, grain
    Py_ssize_t claimed, helpers  # atomic
    Loop* below


cdef class Team:
    cdef Member leader
    cdef Member* others
    cdef readonly int size
    cdef public double gap  # for `watcher`: what the work last said of itself
    cdef public Py_ssize_t done
    cdef public object watcher
    cdef object count_threads, error
    cdef list threads
    cdef bint hired
    cdef double cost_so_far, next_poll
    cdef PyThread_type_lock lock
    cdef Loop* loops  # those that are open, under `lock`
    cdef Py_ssize_t open_loops, stopping  # atomic

    cdef int size_for(self, double cost) except -1 nogil
    cdef int hire(self) except -1
    cdef int help_until(self, Member* me, Loop* awaited) except -1 nogil
    cdef Loop* join_loop(self, int min_depth) noexcept nogil
    cdef void post(self, Loop* loop) noexcept nogil
    cdef void withdraw(self, Loop* loop) noexcept nogil


# Call `task` on pieces that cover range(count), in any order, on any members.
cdef int parallel(Member* me, Task task, void* context, Py_ssize_t count, double cost_each) except -1 nogil

# Raise if the user has pressed Ctrl-C or another member has failed. Long loops call it often.
cdef int poll(Member* me) except -1 nogil
