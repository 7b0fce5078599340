"""Threads that live for one call, with Ctrl-C and failures carried back to the caller.

Worker 0 is the calling thread. It alone takes the GIL, now and then, to run signal handlers and
report progress. Every worker asks `stopped` between pieces of work.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport calloc, free

from fasttree.kernels.base.types cimport (
    INTERRUPTED, OUT_OF_MEMORY, WRONG_SPLIT, atomic_load, fetch_add, fetch_or, seconds,
)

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


cdef void fail(Threads* threads, int reason) noexcept nogil:
    fetch_or(&threads.status, reason)


cdef void poll(Threads* threads) noexcept with gil:
    cdef Team team = <Team>threads.team
    try:
        PyErr_CheckSignals()
        if team.on_progress is not None:
            team.on_progress(atomic_load(&threads.progress))
    except BaseException as error:
        team.error = error
        fail(threads, INTERRUPTED)


cdef bint stopped(Threads* threads, int worker) noexcept nogil:
    if threads.parent != NULL:
        if stopped(threads.parent, threads.parent_worker):
            fail(threads, INTERRUPTED)
    elif worker == 0 and seconds() > threads.next_poll:
        poll(threads)
        threads.next_poll = seconds() + POLL_SECONDS
    return atomic_load(&threads.status) != 0


cdef void take_items(Threads* threads, int worker) noexcept nogil:
    cdef int64_t item = fetch_add(&threads.next_item, 1)
    while item < threads.n_items and not stopped(threads, worker):
        threads.job(threads.context, item, worker)
        item = fetch_add(&threads.next_item, 1)


cdef void serve(void* argument) noexcept nogil:
    cdef Helper* helper = <Helper*>argument
    cdef bint finished = False
    while not finished:
        if not spin_for(helper.wake):
            PyThread_acquire_lock(helper.wake, WAIT_LOCK)
        finished = helper.threads.job == NULL
        if not finished:
            take_items(helper.threads, helper.number)
        PyThread_release_lock(helper.done)


cdef void free_locks(Helper* helper) noexcept nogil:
    if helper.wake != NULL:
        PyThread_free_lock(helper.wake)
    if helper.done != NULL:
        PyThread_free_lock(helper.done)
    helper.wake = helper.done = NULL


cdef bint start_helper(Threads* threads) noexcept nogil:
    """Start one more thread. Where the system refuses, the others do its share."""
    cdef Helper* helper = &threads.helpers[threads.n_helpers]
    helper.threads = threads
    helper.number = threads.n_helpers + 1
    helper.wake = PyThread_allocate_lock()
    helper.done = PyThread_allocate_lock()
    if helper.wake != NULL and helper.done != NULL:
        PyThread_acquire_lock(helper.wake, WAIT_LOCK)
        PyThread_acquire_lock(helper.done, WAIT_LOCK)
        if PyThread_start_new_thread(serve, helper) != <unsigned long>-1:
            threads.n_helpers += 1
            return True
    free_locks(helper)
    return False


cdef void run(Threads* threads, Job job, void* context, Py_ssize_t n_items) noexcept nogil:
    """Call `job` once for each item. Each worker meets its items in rising order."""
    cdef int i, wanted = <int>min(n_items, <Py_ssize_t>threads.size) - 1
    while threads.n_helpers < wanted and start_helper(threads):
        pass
    cdef double start = seconds()
    wanted = min(wanted, threads.n_helpers)
    threads.job = job
    threads.context = context
    threads.next_item = 0
    threads.n_items = n_items
    for i in range(wanted):
        PyThread_release_lock(threads.helpers[i].wake)
    take_items(threads, 0)
    for i in range(wanted):
        if not spin_for(threads.helpers[i].done):
            while not wait_briefly(threads.helpers[i].done, 20000):
                stopped(threads, 0)
    if wanted > 0:
        threads.shared_seconds += seconds() - start


cdef void join_helpers(Threads* threads) noexcept nogil:
    cdef int i
    threads.job = NULL
    for i in range(threads.n_helpers):
        PyThread_release_lock(threads.helpers[i].wake)
    for i in range(threads.n_helpers):
        if not spin_for(threads.helpers[i].done):
            PyThread_acquire_lock(threads.helpers[i].done, WAIT_LOCK)
        free_locks(&threads.helpers[i])
    threads.n_helpers = 0


cdef void call_function(void* context, Py_ssize_t item, int worker) noexcept with gil:
    cdef Team team, solo
    team, function, results = <tuple>context
    try:
        solo = Team(1)
        solo.threads.parent = &team.threads
        solo.threads.parent_worker = worker
        results[item] = function(item, solo)
        fetch_add(&team.threads.progress, 1)
    except BaseException as error:
        if team.error is None and atomic_load(&team.threads.status) == 0:
            team.error = error
        fail(&team.threads, INTERRUPTED)


cdef class Team:
    """Up to `size` threads, started when first needed and ended on leaving the `with` block."""

    def __cinit__(self, int size):
        self.threads.size = max(size, 1)
        self.threads.team = <void*>self
        self.threads.next_poll = seconds() + POLL_SECONDS
        self.threads.helpers = <Helper*>calloc(self.threads.size, sizeof(Helper))
        if self.threads.helpers == NULL:
            raise MemoryError()

    def __dealloc__(self):
        join_helpers(&self.threads)
        free(self.threads.helpers)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with nogil:
            join_helpers(&self.threads)

    @property
    def size(self):
        return self.threads.size

    @property
    def shared_seconds(self):
        """How long there was work for several threads. The rest of a call is its serial share."""
        return self.threads.shared_seconds

    def watch(self, on_progress):
        """Report the count of finished work, from zero, to `on_progress`; None ends the reports."""
        self.threads.progress = 0
        self.on_progress = on_progress

    def map(self, function, Py_ssize_t n_items):
        """`[function(i, solo) for i in range(n_items)]`; `solo` is a team of the worker alone."""
        results = [None] * n_items
        context = (self, function, results)
        with nogil:
            run(&self.threads, call_function, <void*>context, n_items)
        self.check()
        return results

    cdef int check(self) except -1:
        if self.error is not None:
            error, self.error = self.error, None
            raise error
        if self.threads.status & OUT_OF_MEMORY:
            raise MemoryError("fasttree ran out of memory")
        if self.threads.status & WRONG_SPLIT:
            raise AssertionError("a split does not agree with the rows of its node")
        if self.threads.status & INTERRUPTED:
            raise InterruptedError("another thread of the call failed")
        return 0
