from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)
from libc.math cimport NAN
from posix.unistd cimport usleep

from .buffer cimport release
from .platform cimport atomic_add, atomic_read, clock_seconds

from threading import Thread


cdef extern from "<sched.h>" nogil:
    int sched_yield()


cdef double HIRING_COST = 6e5  # starting and joining a thread costs about a third of this
cdef double PIECE_COST = 1e4  # makes claiming a piece negligible, and the last piece short
cdef double POLL_SECONDS = 0.05
cdef double SPIN_SECONDS = 1e-3  # outlasts the serial step between two loops of a fit
cdef double LONGEST_NAP = 2e-3


class Abandoned(Exception):
    """Unwinds the other members after one has failed. It never leaves the team."""


cdef class Team:
    """A context manager. `count_threads()` is asked only if the work is worth a second thread."""

    def __cinit__(self, count_threads):
        self.count_threads = count_threads
        self.threads = []
        self.size = 1
        self.gap = NAN
        self.leader.team = <void*>self
        self.leader.leads = True
        self.next_poll = clock_seconds() + POLL_SECONDS
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError

    def __dealloc__(self):
        for k in range(SCRATCH_BUFFERS):
            release(&self.leader.scratch[k])
        PyMem_Free(self.others)
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        atomic_add(&self.stopping, 1)
        for thread in self.threads:
            thread.join()
        if kind is Abandoned:
            raise self.error from None

    def _serve(self, int seat):
        cdef Member* me = &self.others[seat]
        me.team = <void*>self
        try:
            with nogil:
                self.help_until(me, NULL)
        except BaseException as error:
            if self.error is None and not isinstance(error, Abandoned):
                self.error = error
        finally:
            for k in range(SCRATCH_BUFFERS):
                release(&me.scratch[k])

    cdef int size_for(self, double cost) except -1 nogil:
        """How many members there are for work of this cost. The threads start when they first pay."""
        if not self.hired:
            self.cost_so_far += cost
            if self.cost_so_far > HIRING_COST:
                with gil:
                    self.hire()
        return self.size

    cdef int hire(self) except -1:
        self.hired = True
        cdef int wanted = self.count_threads()
        self.others = <Member*>PyMem_Calloc(wanted, sizeof(Member))
        if self.others == NULL:
            raise MemoryError
        for seat in range(wanted - 1):
            thread = Thread(target=self._serve, args=(seat,), name="svm_ext", daemon=True)
            try:
                thread.start()
            except RuntimeError:  # the system has no more threads; fewer give the same answer
                break
            self.threads.append(thread)
            self.size += 1
        return 0

    cdef int help_until(self, Member* me, Loop* awaited) except -1 nogil:
        """Work on open loops until the helpers have left `awaited`, or else until the team stops."""
        cdef Loop* loop
        cdef double idle, idle_since = clock_seconds()
        while atomic_read(&awaited.helpers) > 0 if awaited else atomic_read(&self.stopping) == 0:
            # Only deeper loops: a piece of a shallower one could hold up `awaited` for long.
            loop = self.join_loop(awaited.depth + 1 if awaited else 0)
            if loop:
                try:
                    work_on(loop, me)
                finally:
                    atomic_add(&loop.helpers, -1)
                idle_since = clock_seconds()
                continue
            if awaited:
                poll(me)
            idle = clock_seconds() - idle_since
            if idle < SPIN_SECONDS:
                sched_yield()
            else:
                usleep(<int>(1e6 * min(idle / 16, LONGEST_NAP)))
        return 0

    cdef Loop* join_loop(self, int min_depth) noexcept nogil:
        if not atomic_read(&self.open_loops):
            return NULL
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        cdef Loop* loop = self.loops
        cdef Loop* outermost = NULL
        while loop:
            if loop.depth >= min_depth and atomic_read(&loop.claimed) < loop.count:
                if outermost == NULL or loop.depth < outermost.depth:
                    outermost = loop
            loop = loop.below
        if outermost:
            atomic_add(&outermost.helpers, 1)
        PyThread_release_lock(self.lock)
        return outermost

    cdef void post(self, Loop* loop) noexcept nogil:
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        loop.below = self.loops
        self.loops = loop
        PyThread_release_lock(self.lock)
        atomic_add(&self.open_loops, 1)

    cdef void withdraw(self, Loop* loop) noexcept nogil:
        atomic_add(&self.open_loops, -1)
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        cdef Loop** link = &self.loops
        while link[0] != loop:
            link = &link[0].below
        link[0] = loop.below
        PyThread_release_lock(self.lock)


cdef int work_on(Loop* loop, Member* me) except -1 nogil:
    """Claim and do pieces until none is left. A failure stops the whole team."""
    cdef int depth = me.depth
    cdef bint finished = False
    cdef Py_ssize_t first
    me.depth = loop.depth + 1
    try:
        while (first := atomic_add(&loop.claimed, loop.grain)) < loop.count:
            poll(me)
            loop.task(loop.context, me, first, min(first + loop.grain, loop.count))
        finished = True
    finally:
        me.depth = depth
        if not finished:
            atomic_add(&(<Team>me.team).stopping, 1)
    return 0


cdef int parallel(Member* me, Task task, void* context, Py_ssize_t count, double cost_each) except -1 nogil:
    cdef Py_ssize_t grain = 1 + <Py_ssize_t>(PIECE_COST / (1 + cost_each))
    cdef Loop loop = Loop(task, context, me.depth, count, grain, 0, 0, NULL)
    if count < 2 * grain or (<Team>me.team).size_for(count * cost_each) == 1:
        return work_on(&loop, me)
    (<Team>me.team).post(&loop)
    try:
        try:
            work_on(&loop, me)
        finally:
            (<Team>me.team).withdraw(&loop)
        (<Team>me.team).help_until(me, &loop)
    finally:
        if atomic_read(&loop.helpers):  # only on an error: `loop` must outlive its helpers
            atomic_add(&(<Team>me.team).stopping, 1)
            while atomic_read(&loop.helpers):
                sched_yield()
    return poll(me)


cdef int poll(Member* me) except -1 nogil:
    if atomic_read(&(<Team>me.team).stopping):
        with gil:
            raise Abandoned
    if me.leads and clock_seconds() > (<Team>me.team).next_poll:
        with gil:
            look_up(<Team>me.team)
    return 0


cdef int look_up(Team team) except -1:
    PyErr_CheckSignals()
    if team.watcher is not None:
        team.watcher(team)
    team.next_poll = clock_seconds() + POLL_SECONDS
    return 0
