/* What C offers only per compiler or per CPU: atomics, prefetch, a clock, run-time dispatch. */
#ifndef FASTTREE_PLATFORM_H
#define FASTTREE_PLATFORM_H

#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

/* Lets another thread have this core, if one is waiting for it. */
#ifdef _WIN32
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define ft_yield() ((void)SwitchToThread())
#else
#include <sched.h>
#define ft_yield() ((void)sched_yield())
#endif

#ifndef CHECKED
#define CHECKED 0
#endif

#if defined(_MSC_VER)
#include <intrin.h>
#define ft_fetch_add(cell, amount) _InterlockedExchangeAdd64((volatile __int64 *)(cell), (amount))
#define ft_fetch_or(cell, bits) _InterlockedOr64((volatile __int64 *)(cell), (bits))
#define ft_exchange(cell, value) _InterlockedExchange64((volatile __int64 *)(cell), (value))
#define ft_load(cell) (*(volatile int64_t *)(cell))
#define ft_prefetch(address) ((void)(address))
#define ft_unlikely(condition) (condition)
static inline int ft_bit_length(uint32_t x) {
    unsigned long top;
    return _BitScanReverse(&top, x) ? (int)top + 1 : 0;
}
static inline int ft_lowest_bit(uint64_t x) {
    unsigned long lowest;
    _BitScanForward64(&lowest, x);
    return (int)lowest;
}
static inline double ft_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }
#else
#define ft_fetch_add(cell, amount) __atomic_fetch_add((cell), (amount), __ATOMIC_SEQ_CST)
#define ft_fetch_or(cell, bits) __atomic_fetch_or((cell), (bits), __ATOMIC_SEQ_CST)
#define ft_exchange(cell, value) __atomic_exchange_n((cell), (value), __ATOMIC_SEQ_CST)
#define ft_load(cell) __atomic_load_n((cell), __ATOMIC_SEQ_CST)
#define ft_prefetch(address) __builtin_prefetch(address)
#define ft_unlikely(condition) __builtin_expect(!!(condition), 0)
static inline int ft_bit_length(uint32_t x) { return x ? 32 - __builtin_clz(x) : 0; }
#define ft_lowest_bit(x) __builtin_ctzll(x)
static inline double ft_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
#endif

/* malloc, asking for huge pages where the block is large: otherwise faults cost more than filling it. */
static inline void *ft_allocate_large(size_t size) {
    char *block = (char *)malloc(size);
#ifdef MADV_HUGEPAGE
    if (block && size >= (size_t)1 << 22) madvise(block + 4096 - (uintptr_t)block % 4096, size - 4096, MADV_HUGEPAGE);
#endif
    return block;
}

/* The block is never touched, so this costs no memory. */
static inline int ft_can_allocate(size_t size) {
    void *volatile block = malloc(size);
    int allocated = block != NULL;
    free(block);
    return allocated;
}

/* Two neighbouring additions, as one instruction where the compiler has vectors. */
#ifdef __GNUC__
#define FT_ADD_TWO(name, type)                                                       \
    static inline void name(type *cell, type first, type second) {                   \
        typedef type two __attribute__((vector_size(16), aligned(8), may_alias));    \
        *(two *)cell += (two){first, second};                                        \
    }
#else
#define FT_ADD_TWO(name, type) \
    static inline void name(type *cell, type first, type second) { cell[0] += first, cell[1] += second; }
#endif
FT_ADD_TWO(ft_add_doubles, double)
FT_ADD_TWO(ft_add_integers, int64_t)

#endif
