"""Memory for kernels: checked pointers into NumPy arrays, growing buffers and arenas."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport free, malloc, realloc

from fasttree.kernels.base.types cimport CHECKED

cdef enum:
    CHUNK_HEADER = 16
    LARGEST_CHUNK = 1 << 20


cdef void* address(object array, str dtype, Py_ssize_t at_least) except? NULL:
    """The data of a contiguous array, or NULL for None. The caller keeps the array alive."""
    cdef Py_buffer view
    if array is None:
        return NULL
    if array.dtype != dtype or array.size < at_least:
        raise ValueError(f"expected {at_least} items of {dtype}, not {array.size} of {array.dtype}")
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data


cdef void* enlarge(Buffer* buffer, size_t size) noexcept nogil:
    cdef size_t capacity = size + 1 if CHECKED else max(size + 64, buffer.capacity + buffer.capacity // 2)
    cdef char* data = <char*>realloc(buffer.data, capacity)
    if data != NULL:
        buffer.data = data
        buffer.capacity = capacity
    return data


cdef void release(Buffer* buffer) noexcept nogil:
    free(buffer.data)
    buffer.data = NULL
    buffer.size = buffer.capacity = 0


cdef void* carve(Arena* arena, size_t size) noexcept nogil:
    cdef size_t capacity
    cdef char* chunk
    size = (size + 7) & ~(<size_t>7)
    if CHECKED or arena.chunk == NULL or arena.used + size > arena.capacity:
        capacity = max(size + CHUNK_HEADER, min(2 * arena.capacity + 4096, <size_t>LARGEST_CHUNK))
        if CHECKED:  # each block alone, so that AddressSanitizer sees an overrun
            capacity = size + CHUNK_HEADER
        chunk = <char*>malloc(capacity)
        if chunk == NULL:
            return NULL
        (<char**>chunk)[0] = arena.chunk  # each chunk starts with a link to the one before
        arena.chunk = chunk
        arena.used = CHUNK_HEADER
        arena.capacity = capacity
    arena.used += size
    return arena.chunk + arena.used - size


cdef void release_arena(Arena* arena) noexcept nogil:
    cdef char* earlier
    while arena.chunk != NULL:
        earlier = (<char**>arena.chunk)[0]
        free(arena.chunk)
        arena.chunk = earlier
