from cpython.exc cimport PyErr_CheckSignals
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)
from libc.math cimport INFINITY
from libc.string cimport memset

from .buffer cimport release
from .costs cimport TASK_COST, THREAD_COST
from .platform cimport atomic_add, atomic_read, clock_seconds, sleep_seconds, yield_processor

import _thread

cdef double POLL_SECONDS = 0.05  # The caller takes the GIL this often to look for Ctrl-C.
cdef double SPIN_SECONDS = 1e-3  # An idle worker spins for longer than the serial step between two loops of a fit.


class Cancelled(Exception):
    """Unwinds the other workers after one has failed. It never leaves the pool."""


cdef class ThreadPool:
    """A context manager. It calls `count_threads()` only if the work is worth a second thread."""

    def __cinit__(self, count_threads):
        self.count_threads = count_threads
        self.errors = []
        self.size = 1
        self.deadline = INFINITY
        self.caller.pool = <void*>self
        self.caller.is_caller = True
        self.next_poll = clock_seconds() + POLL_SECONDS
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError

    def __dealloc__(self):
        release_scratch(&self.caller)
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        atomic_add(&self.stopping, 1)
        cdef double since = clock_seconds()
        while atomic_read(&self.n_running):
            with nogil:
                pause(since)
        release_scratch(&self.caller)
        if kind is Cancelled:
            raise self.errors[0] from None

    @property
    def seconds_left(self):
        """The time until the solvers must stop, which is infinite unless it has been set."""
        return self.deadline - clock_seconds()

    @seconds_left.setter
    def seconds_left(self, double seconds):
        self.deadline = clock_seconds() + seconds

    def cancel(self, error):
        """From any thread, make the work in this pool end soon with this error."""
        self.errors.append(error)
        atomic_add(&self.stopping, 1)

    def _run_worker(self):
        """Serve the pool until it stops. A thread that arrives after that finds nothing to do."""
        cdef Worker worker
        memset(&worker, 0, sizeof(Worker))
        worker.pool = <void*>self
        atomic_add(&self.n_running, 1)
        try:
            with nogil:
                self.help_until(&worker, NULL)
        except BaseException as error:
            if not isinstance(error, Cancelled):
                self.errors.append(error)
        finally:
            release_scratch(&worker)
            atomic_add(&self.n_running, -1)

    cdef int size_for(self, double cost) except -1 nogil:
        if not self.has_started:
            self.cost_so_far += cost
            if self.cost_so_far > THREAD_COST:
                with gil:
                    self.start_threads()
        return self.size

    cdef int start_threads(self) except -1:
        """`threading.Thread.start` would wait for the new thread, and for ever if that dies for lack of memory."""
        self.has_started = True
        for _ in range(self.count_threads() - 1):
            try:
                _thread.start_new_thread(self._run_worker, ())
            except RuntimeError:  # The system has no more threads, and fewer give the same answer.
                break
            self.size += 1
        return 0

    cdef int help_until(self, Worker* worker, Loop* awaited) except -1 nogil:
        """Work on open loops until the helpers have left `awaited`, or else until the pool stops."""
        cdef Loop* loop
        cdef double idle_since = clock_seconds()
        while atomic_read(&awaited.helpers) > 0 if awaited else atomic_read(&self.stopping) == 0:
            # A task of an outer loop could keep this worker from `awaited` for a long time.
            loop = self.join_loop(awaited.depth + 1 if awaited else 0)
            if loop:
                try:
                    work_on(loop, worker)
                finally:
                    atomic_add(&loop.helpers, -1)
                idle_since = clock_seconds()
                continue
            if awaited:
                check_interrupt(worker)
            pause(idle_since)
        return 0

    cdef Loop* join_loop(self, int min_depth) noexcept nogil:
        """Become a helper of the outermost loop that has tasks left, if there is one."""
        if not atomic_read(&self.n_loops):
            return NULL
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        cdef Loop* loop = self.loops
        cdef Loop* outermost = NULL
        while loop:
            if loop.depth >= min_depth and wants_help(loop) and (outermost == NULL or loop.depth < outermost.depth):
                outermost = loop
            loop = loop.next
        if outermost:
            atomic_add(&outermost.helpers, 1)
        PyThread_release_lock(self.lock)
        return outermost

    cdef void add_loop(self, Loop* loop) noexcept nogil:
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        loop.next = self.loops
        self.loops = loop
        PyThread_release_lock(self.lock)
        atomic_add(&self.n_loops, 1)

    cdef void remove_loop(self, Loop* loop) noexcept nogil:
        atomic_add(&self.n_loops, -1)
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        cdef Loop** link = &self.loops
        while link[0] != loop:
            link = &link[0].next
        link[0] = loop.next
        PyThread_release_lock(self.lock)


cdef inline bint wants_help(Loop* loop) noexcept nogil:
    return atomic_read(&loop.claimed) < loop.count and atomic_read(&loop.helpers) < loop.max_helpers


cdef void pause(double idle_since) noexcept nogil:
    """Spin at first, and then sleep for a small share of the time already spent waiting."""
    cdef double idle = clock_seconds() - idle_since
    if idle < SPIN_SECONDS:
        yield_processor()
    else:
        sleep_seconds(min(idle / 16, 2 * SPIN_SECONDS))


cdef void release_scratch(Worker* worker) noexcept nogil:
    for k in range(SCRATCH_BUFFERS):
        release(&worker.scratch[k])


cdef int work_on(Loop* loop, Worker* worker) except -1 nogil:
    """Claim and run tasks until none is left. A failure stops the whole pool."""
    cdef int depth = worker.depth
    cdef bint finished = False
    cdef Py_ssize_t first
    worker.depth = loop.depth + 1
    try:
        while (first := atomic_add(&loop.claimed, loop.grain)) < loop.count:
            check_interrupt(worker)
            loop.task(loop.context, worker, first, min(first + loop.grain, loop.count))
        finished = True
    finally:
        worker.depth = depth
        if not finished:
            atomic_add(&(<ThreadPool>worker.pool).stopping, 1)
    return 0


cdef int parallel_for(
    Worker* worker, Task task, void* context, Py_ssize_t count, double cost_each,
    Py_ssize_t max_workers=PY_SSIZE_T_MAX,
) except -1 nogil:
    cdef Py_ssize_t grain = 1 + <Py_ssize_t>(<double>TASK_COST / (1 + cost_each))
    cdef Loop loop = Loop(task, context, worker.depth, count, grain, max_workers - 1, 0, 0, NULL)
    if count < 2 * grain or (<ThreadPool>worker.pool).size_for(count * cost_each) == 1:
        return work_on(&loop, worker)
    (<ThreadPool>worker.pool).add_loop(&loop)
    try:
        try:
            work_on(&loop, worker)
        finally:
            (<ThreadPool>worker.pool).remove_loop(&loop)
        (<ThreadPool>worker.pool).help_until(worker, &loop)
    finally:
        if atomic_read(&loop.helpers):  # Helpers remain only after an error, and `loop` must outlive them.
            atomic_add(&(<ThreadPool>worker.pool).stopping, 1)
            while atomic_read(&loop.helpers):
                yield_processor()
    return check_interrupt(worker)


cdef int check_interrupt(Worker* worker) except -1 nogil:
    if atomic_read(&(<ThreadPool>worker.pool).stopping):
        with gil:
            raise Cancelled
    if worker.is_caller and clock_seconds() > (<ThreadPool>worker.pool).next_poll:
        with gil:
            PyErr_CheckSignals()
        (<ThreadPool>worker.pool).next_poll = clock_seconds() + POLL_SECONDS
    return 0


cdef bint is_overdue(Worker* worker) noexcept nogil:
    return (<ThreadPool>worker.pool).deadline < INFINITY and clock_seconds() > (<ThreadPool>worker.pool).deadline
