"""Threads that live for one call, with Ctrl-C and failures carried back to the caller.

Worker 0 is the calling thread. It alone takes the GIL, now and then, to run signal handlers and
report progress. Every worker asks `stopped` between pieces of work.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport calloc, free

from fasttree.kernels.common cimport atomic_load, fetch_add, fetch_or, seconds

cdef double POLL_SECONDS = 0.05
cdef double SPIN_SECONDS = 1e-4  # about what sleeping and waking would cost


cdef bint wait_briefly(PyThread_type_lock lock, int microseconds) noexcept nogil:
    return PyThread_acquire_lock_timed(lock, microseconds, 0) == 1


cdef bint spin_for(PyThread_type_lock lock) noexcept nogil:
    cdef double deadline = seconds() + SPIN_SECONDS
    while not PyThread_acquire_lock(lock, NOWAIT_LOCK):
        if seconds() > deadline:
            return False
    return True


cdef void fail(Crew* crew, int reason) noexcept nogil:
    fetch_or(&crew.status, reason)


cdef void poll(Crew* crew) noexcept with gil:
    cdef Team team = <Team>crew.team
    try:
        PyErr_CheckSignals()
        if team.on_progress is not None:
            team.on_progress(atomic_load(&crew.progress))
    except BaseException as error:
        team.error = error
        fail(crew, INTERRUPTED)


cdef bint stopped(Crew* crew, int worker) noexcept nogil:
    if crew.parent != NULL:
        if stopped(crew.parent, crew.seat):
            fail(crew, INTERRUPTED)
    elif worker == 0 and seconds() > crew.next_poll:
        poll(crew)
        crew.next_poll = seconds() + POLL_SECONDS
    return atomic_load(&crew.status) != 0


cdef void take_items(Crew* crew, int worker) noexcept nogil:
    cdef int64_t item = fetch_add(&crew.next_item, 1)
    while item < crew.n_items and not stopped(crew, worker):
        crew.job(crew.context, item, worker)
        item = fetch_add(&crew.next_item, 1)


cdef void serve(void* argument) noexcept nogil:
    cdef Helper* helper = <Helper*>argument
    cdef bint dismissed = False
    while not dismissed:
        if not spin_for(helper.wake):
            PyThread_acquire_lock(helper.wake, WAIT_LOCK)
        dismissed = helper.crew.job == NULL
        if not dismissed:
            take_items(helper.crew, helper.number)
        PyThread_release_lock(helper.done)


cdef void free_locks(Helper* helper) noexcept nogil:
    if helper.wake != NULL:
        PyThread_free_lock(helper.wake)
    if helper.done != NULL:
        PyThread_free_lock(helper.done)
    helper.wake = helper.done = NULL


cdef bint hire(Crew* crew) noexcept nogil:
    """Start one more thread. Where the system refuses, the others do its share."""
    cdef Helper* helper = &crew.helpers[crew.n_helpers]
    helper.crew = crew
    helper.number = crew.n_helpers + 1
    helper.wake = PyThread_allocate_lock()
    helper.done = PyThread_allocate_lock()
    if helper.wake != NULL and helper.done != NULL:
        PyThread_acquire_lock(helper.wake, WAIT_LOCK)
        PyThread_acquire_lock(helper.done, WAIT_LOCK)
        if PyThread_start_new_thread(serve, helper) != <unsigned long>-1:
            crew.n_helpers += 1
            return True
    free_locks(helper)
    return False


cdef void run(Crew* crew, Job job, void* context, Py_ssize_t n_items) noexcept nogil:
    """Call `job` once for each item. Each worker meets its items in rising order."""
    cdef int i, wanted = <int>min(n_items, <Py_ssize_t>crew.size) - 1
    while crew.n_helpers < wanted and hire(crew):
        pass
    cdef double start = seconds()
    wanted = min(wanted, crew.n_helpers)
    crew.job = job
    crew.context = context
    crew.next_item = 0
    crew.n_items = n_items
    for i in range(wanted):
        PyThread_release_lock(crew.helpers[i].wake)
    take_items(crew, 0)
    for i in range(wanted):
        if not spin_for(crew.helpers[i].done):
            while not wait_briefly(crew.helpers[i].done, 20000):
                stopped(crew, 0)
    if wanted > 0:
        crew.shared_seconds += seconds() - start


cdef void dismiss(Crew* crew) noexcept nogil:
    cdef int i
    crew.job = NULL
    for i in range(crew.n_helpers):
        PyThread_release_lock(crew.helpers[i].wake)
    for i in range(crew.n_helpers):
        if not spin_for(crew.helpers[i].done):
            PyThread_acquire_lock(crew.helpers[i].done, WAIT_LOCK)
        free_locks(&crew.helpers[i])
    crew.n_helpers = 0


cdef void call_function(void* context, Py_ssize_t item, int worker) noexcept with gil:
    cdef Team team, solo
    team, function, results = <tuple>context
    try:
        solo = Team(1)
        solo.crew.parent = &team.crew
        solo.crew.seat = worker
        results[item] = function(item, solo)
        fetch_add(&team.crew.progress, 1)
    except BaseException as error:
        if team.error is None and atomic_load(&team.crew.status) == 0:
            team.error = error
        fail(&team.crew, INTERRUPTED)


cdef class Team:
    """Up to `size` threads, started when first needed and ended on leaving the `with` block."""

    def __cinit__(self, int size):
        self.crew.size = max(size, 1)
        self.crew.team = <void*>self
        self.crew.next_poll = seconds() + POLL_SECONDS
        self.crew.helpers = <Helper*>calloc(self.crew.size, sizeof(Helper))
        if self.crew.helpers == NULL:
            raise MemoryError()

    def __dealloc__(self):
        dismiss(&self.crew)
        free(self.crew.helpers)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with nogil:
            dismiss(&self.crew)

    @property
    def size(self):
        return self.crew.size

    @property
    def shared_seconds(self):
        """How long there was work for several threads. The rest of a call is its serial share."""
        return self.crew.shared_seconds

    def watch(self, on_progress):
        """Report the count of finished work, from zero, to `on_progress`; None ends the reports."""
        self.crew.progress = 0
        self.on_progress = on_progress

    def map(self, function, Py_ssize_t n_items):
        """`[function(i, solo) for i in range(n_items)]`; `solo` is a team of the worker alone."""
        results = [None] * n_items
        context = (self, function, results)
        with nogil:
            run(&self.crew, call_function, <void*>context, n_items)
        self.check()
        return results

    cdef int check(self) except -1:
        if self.error is not None:
            error, self.error = self.error, None
            raise error
        if self.crew.status & OUT_OF_MEMORY:
            raise MemoryError("fasttree ran out of memory")
        if self.crew.status & INTERRUPTED:
            raise InterruptedError("another thread of the call failed")
        return 0
