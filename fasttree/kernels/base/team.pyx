"""Threads that live for one call, with Ctrl-C and failures carried back to the caller.

Worker 0 is the calling thread. It alone takes the GIL, now and then, to run signal handlers and
report progress. Every worker asks `stopped` between pieces of work.

Cores may be busy, so the caller never waits for a helper to arrive: it takes items itself, closes the job, and waits
only for the helpers that are inside.

Helpers never enter Python, which ends the process if it cannot allocate the state of a thread that it did not start.
`Team.map` has Python start its threads.
"""

from _thread import allocate_lock, start_new_thread

from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport calloc, free

from fasttree.kernels.base.types cimport (
    INTERRUPTED, OUT_OF_MEMORY, WRONG_SPLIT, atomic_load, can_allocate, exchange, fetch_add, fetch_or, seconds,
    yield_core,
)

cdef double POLL_SECONDS = 0.05
cdef double SPIN_SECONDS = 2e-4  # a few times what sleeping and waking would cost
cdef int64_t CLOSED = 1LL << 32

cdef enum:
    LONGEST_SLEEP = 20_000  # microseconds, of the caller, which must look for Ctrl-C
    HEADROOM = 256 << 20    # bytes. Without memory for a new thread's own data, the C library ends the process


cdef bint wait_briefly(PyThread_type_lock lock, int microseconds) noexcept nogil:
    return PyThread_acquire_lock_timed(lock, microseconds, 0) == 1


cdef PyThread_type_lock new_held_lock() noexcept nogil:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock != NULL:
        PyThread_acquire_lock(lock, WAIT_LOCK)
    return lock


cdef void free_lock(PyThread_type_lock* lock) noexcept nogil:
    if lock[0] != NULL:
        PyThread_free_lock(lock[0])
        lock[0] = NULL


cdef void sleep_while(Sleeper* sleeper, const int64_t* cell, int64_t value, long long microseconds) noexcept nogil:
    """Sleep until woken, unless `cell` no longer holds `value`. A negative time sets no limit."""
    exchange(&sleeper.asleep, 1)
    if atomic_load(cell) == value and PyThread_acquire_lock_timed(sleeper.alarm, microseconds, 0) == 1:
        return
    if exchange(&sleeper.asleep, 0) == 0:  # a waker is on its way, and its release must be used up
        PyThread_acquire_lock(sleeper.alarm, WAIT_LOCK)


cdef void wake(Sleeper* sleeper) noexcept nogil:
    if atomic_load(&sleeper.asleep) and exchange(&sleeper.asleep, 0):
        PyThread_release_lock(sleeper.alarm)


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


cdef void wake_next(Threads* threads, int worker) noexcept nogil:
    """Each worker wakes two more, so that none is woken for a job that is over before it could run."""
    cdef int i
    for i in range(2 * worker, min(2 * worker + 2, threads.n_wanted)):
        wake(&threads.helpers[i].sleeper)


cdef void wait_for_job(Helper* helper, int64_t n_seen) noexcept nogil:
    """Wait until there have been more than `n_seen` jobs."""
    cdef const int64_t* n_jobs = &helper.threads.n_jobs
    cdef double deadline = seconds() + SPIN_SECONDS
    while atomic_load(n_jobs) == n_seen:
        if seconds() < deadline:
            yield_core()
        else:
            sleep_while(&helper.sleeper, n_jobs, n_seen, -1)


cdef void serve(void* argument) noexcept nogil:
    cdef Helper* helper = <Helper*>argument
    cdef Threads* threads = helper.threads
    cdef int64_t n_seen = 0
    while True:
        wait_for_job(helper, n_seen)
        n_seen = atomic_load(&threads.n_jobs)
        if atomic_load(&threads.ending):
            break
        if fetch_add(&threads.n_inside, 1) < CLOSED and helper.number <= threads.n_wanted:
            wake_next(threads, helper.number)
            take_items(threads, helper.number)
        if fetch_add(&threads.n_inside, -1) == CLOSED + 1:
            wake(&threads.caller)
    PyThread_release_lock(helper.ended)


cdef bint start_helper(Threads* threads) noexcept nogil:
    """Start one more thread. Where the system refuses, the others do its share."""
    cdef Helper* helper = &threads.helpers[threads.n_helpers]
    helper.threads = threads
    helper.number = threads.n_helpers + 1
    helper.sleeper = Sleeper(new_held_lock(), 0)
    helper.ended = new_held_lock()
    if threads.caller.alarm == NULL:
        threads.caller.alarm = new_held_lock()
    if helper.sleeper.alarm != NULL and helper.ended != NULL and threads.caller.alarm != NULL:
        if PyThread_start_new_thread(serve, helper) != <unsigned long>-1:
            threads.n_helpers += 1
            return True
    free_lock(&helper.sleeper.alarm)
    free_lock(&helper.ended)
    return False


cdef void wait_for_helpers(Threads* threads) noexcept nogil:
    """Close the job, and wait until the last helper has left it."""
    cdef int64_t n_inside = fetch_add(&threads.n_inside, CLOSED) + CLOSED
    cdef double deadline = seconds() + SPIN_SECONDS
    while n_inside != CLOSED:
        if seconds() > deadline:
            sleep_while(&threads.caller, &threads.n_inside, n_inside, LONGEST_SLEEP)
            stopped(threads, 0)
        n_inside = atomic_load(&threads.n_inside)


cdef void run(Threads* threads, Job job, void* context, Py_ssize_t n_items) noexcept nogil:
    """Call `job` once for each item. Each worker meets its items in rising order, and any may meet none."""
    cdef int wanted = <int>min(n_items, <Py_ssize_t>threads.size) - 1
    while threads.n_helpers < wanted and start_helper(threads):
        pass
    threads.n_wanted = min(wanted, threads.n_helpers)
    threads.job = job
    threads.context = context
    threads.next_item = 0
    threads.n_items = n_items
    if threads.n_wanted <= 0:
        take_items(threads, 0)
        return
    cdef double start = seconds()
    fetch_add(&threads.n_inside, -CLOSED)
    fetch_add(&threads.n_jobs, 1)
    wake_next(threads, 0)
    take_items(threads, 0)
    wait_for_helpers(threads)
    threads.shared_seconds += seconds() - start


cdef void join_helpers(Threads* threads) noexcept nogil:
    cdef int i
    exchange(&threads.ending, 1)
    fetch_add(&threads.n_jobs, 1)
    for i in range(threads.n_helpers):
        wake(&threads.helpers[i].sleeper)
    for i in range(threads.n_helpers):
        PyThread_acquire_lock(threads.helpers[i].ended, WAIT_LOCK)
    for i in range(threads.n_helpers):  # only now, since one helper may wake another
        free_lock(&threads.helpers[i].sleeper.alarm)
        free_lock(&threads.helpers[i].ended)
    free_lock(&threads.caller.alarm)
    threads.n_helpers = 0
    threads.ending = 0


def call_for_items(Team team, function, list results, int worker, ended):
    """One worker's part of `Team.map`. Releases the lock `ended`, if there is one."""
    cdef Threads* threads = &team.threads
    cdef int64_t item = fetch_add(&threads.next_item, 1)
    cdef Team solo
    try:
        while item < threads.n_items and not stopped(threads, worker):
            solo = Team(1)
            solo.threads.parent = threads
            solo.threads.parent_worker = worker
            results[item] = function(item, solo)
            fetch_add(&threads.progress, 1)
            item = fetch_add(&threads.next_item, 1)
    except BaseException as error:
        team.note_error(error)
    finally:
        if ended is not None:
            ended.release()


cdef class Team:
    """Up to `size` threads, started when first needed and ended on leaving the `with` block."""

    def __cinit__(self, int size):
        self.threads.size = max(size, 1)
        self.threads.team = <void*>self
        self.threads.n_inside = CLOSED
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
        locks = [allocate_lock() for _ in range(1, min(self.threads.size, n_items))]
        cdef Py_ssize_t i, n_started = 0
        cdef double start = seconds()
        self.threads.next_item = 0
        self.threads.n_items = n_items
        try:
            while n_started < len(locks) and can_allocate(HEADROOM):
                locks[n_started].acquire()
                start_new_thread(call_for_items, (self, function, results, n_started + 1, locks[n_started]))
                n_started += 1
        except (MemoryError, RuntimeError):  # the system has no more threads, so the others do their share
            pass
        except BaseException as error:
            self.note_error(error)
        call_for_items(self, function, results, 0, None)
        for i in range(n_started):
            self.wait_for(locks[i])
        if n_started > 0:
            self.threads.shared_seconds += seconds() - start
        self.check()
        return results

    cdef void wait_for(self, object lock) noexcept:
        """Ctrl-C stops the workers, but never ends the wait: they read memory that the caller would free."""
        while True:
            try:
                if lock.acquire(True, POLL_SECONDS):
                    return
                stopped(&self.threads, 0)
            except BaseException as error:
                self.note_error(error)

    cdef void note_error(self, object error) noexcept:
        """Keep the first cause of failure for the caller, and stop the other workers."""
        if self.error is None and atomic_load(&self.threads.status) == 0:
            self.error = error
        fail(&self.threads, INTERRUPTED)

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
