from libc.stdint cimport int64_t

cdef extern from "pythread.h" nogil:  # portable, and none of it needs the GIL
    ctypedef void* PyThread_type_lock
    enum: WAIT_LOCK, NOWAIT_LOCK
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock lock)
    int PyThread_acquire_lock(PyThread_type_lock lock, int wait)
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int interrupt)
    void PyThread_release_lock(PyThread_type_lock lock)
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept nogil, void* argument)

ctypedef void (*Job)(void* context, Py_ssize_t item, int worker) noexcept nogil

cdef struct Sleeper:  # a thread that another may have to wake
    PyThread_type_lock alarm  # held, except when released to wake it
    int64_t asleep            # whoever takes this from 1 to 0 decides: the waker releases `alarm`, the sleeper does not

cdef struct Helper:
    Threads* threads
    int number
    Sleeper sleeper
    PyThread_type_lock ended

cdef struct Threads:
    int size
    int n_helpers
    Helper* helpers
    Sleeper caller
    int64_t n_jobs    # so far: a helper waits for this to change
    int64_t n_inside  # the helpers that are at the job, plus CLOSED once no more may join it
    int64_t ending
    int n_wanted      # helpers, for this job
    Job job
    void* context
    int64_t next_item
    int64_t n_items
    int64_t status
    int64_t progress
    double next_poll
    double shared_seconds
    void* team
    Threads* parent  # for the single thread that `Team.map` lends to a worker
    int parent_worker      # that worker's number in the parent

cdef void run(Threads* threads, Job job, void* context, Py_ssize_t n_items) noexcept nogil
cdef bint stopped(Threads* threads, int worker) noexcept nogil
cdef void fail(Threads* threads, int reason) noexcept nogil
cdef bint wait_briefly(PyThread_type_lock lock, int microseconds) noexcept nogil

cdef class Team:
    cdef Threads threads
    cdef object error
    cdef object on_progress
    cdef void wait_for(self, object lock) noexcept
    cdef void note_error(self, object error) noexcept
    cdef int check(self) except -1
