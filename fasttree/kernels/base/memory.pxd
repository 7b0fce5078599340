cdef struct Buffer:  # grows on demand, and may move when it does
    char* data
    size_t size
    size_t capacity

cdef struct Arena:  # hands out blocks that never move, and frees them all at once
    char* chunk
    size_t used
    size_t capacity

cdef void* address(object array, str dtype, Py_ssize_t at_least) except? NULL
cdef void* enlarge(Buffer* buffer, size_t size) noexcept nogil
cdef void release(Buffer* buffer) noexcept nogil
cdef void* carve(Arena* arena, size_t size) noexcept nogil
cdef void release_arena(Arena* arena) noexcept nogil


cdef inline void* reserve(Buffer* buffer, size_t size) noexcept nogil:
    """Room for `size` bytes, keeping the contents; NULL when memory runs out."""
    return <void*>buffer.data if size < buffer.capacity else enlarge(buffer, size)


cdef inline void* append(Buffer* buffer, size_t size) noexcept nogil:
    """`size` more bytes at the end; NULL when memory runs out."""
    if reserve(buffer, buffer.size + size) == NULL:
        return NULL
    buffer.size += size
    return buffer.data + buffer.size - size
