/* Inner loops with an AVX2 form, chosen at run time. Both forms give the same bits.
 * Setting FASTTREE_NO_AVX2 in the environment forces the portable one. */
#ifndef FASTTREE_VECTOR_H
#define FASTTREE_VECTOR_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "platform.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define FT_AVX2 __attribute__((target("avx2,popcnt")))
#define FT_LANES _Pragma("GCC unroll 1") /* left whole, the loop over lanes becomes vector instructions */
#define FT_BODY static inline __attribute__((always_inline))
static inline int ft_use_avx2(void) {
    static int known = -1;
    int answer = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (answer < 0) {
        answer = __builtin_cpu_supports("avx2") && !getenv("FASTTREE_NO_AVX2");
        __atomic_store_n(&known, answer, __ATOMIC_RELAXED);
    }
    return answer;
}
/* Compiles name_body twice, and defines name to choose between the two. */
#define FT_DISPATCH(type, name, parameters, arguments)                               \
    FT_AVX2 static inline type name##_avx2 parameters { return name##_body arguments; } \
    static inline type name parameters {                                             \
        return ft_use_avx2() ? name##_avx2 arguments : name##_body arguments;        \
    }
#else
#define FT_LANES
#define FT_BODY static inline
#define FT_DISPATCH(type, name, parameters, arguments) \
    static inline type name parameters { return name##_body arguments; }
#endif

/* Our own, since the C library's last bit varies with the CPU. x is clipped, far short of overflow. */
#define FT_LARGEST_EXPONENT 700
FT_BODY double ft_exp(double x) {
    const double rounder = 6755399441055744.0; /* adding it leaves a whole number in the low bits */
    x = x < -FT_LARGEST_EXPONENT ? -FT_LARGEST_EXPONENT : x;
    x = x > FT_LARGEST_EXPONENT ? FT_LARGEST_EXPONENT : x;
    double scale, shifted = x * 1.4426950408889634 + rounder, n = shifted - rounder;
    double r = (x - n * 0.6931471803691238) - n * 1.9082149292705877e-10; /* x less n ln 2, in two parts */
    double r2 = r * r, r4 = r2 * r2;
    double tail = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120)) +
                  r4 * ((1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880)) +
                        r4 * ((1.0 / 3628800 + r * (1.0 / 39916800)) +
                              r2 * (1.0 / 479001600 + r * (1.0 / 6227020800.0))));
    uint64_t bits;
    memcpy(&bits, &shifted, 8);
    bits = (bits + 1023) << 52;
    memcpy(&scale, &bits, 8);
    return (1 + (r + r2 * tail)) * scale;
}

FT_BODY int ft_exponentials_body(double *values, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) values[i] = ft_exp(values[i]);
    return 0;
}
FT_DISPATCH(int, ft_exponentials, (double *values, ptrdiff_t n), (values, n))

/* Adding 1 to an exponent of all ones carries into the top bit. */
FT_BODY int ft_all_finite_body(const void *values, int single, ptrdiff_t n) {
    uint32_t narrow = 0;
    uint64_t wide = 0;
    if (single)
        for (ptrdiff_t i = 0; i < n; i++) narrow |= (((const uint32_t *)values)[i] & 0x7F800000u) + (1u << 23);
    else
        for (ptrdiff_t i = 0; i < n; i++) wide |= (((const uint64_t *)values)[i] & (0x7FFull << 52)) + (1ull << 52);
    return !(narrow >> 31 | wide >> 63);
}
FT_DISPATCH(int, ft_all_finite, (const void *values, int single, ptrdiff_t n), (values, single, n))

FT_BODY int ft_any_infinite_body(const void *values, int single, ptrdiff_t n) {
    uint32_t narrow = 0;
    uint64_t wide = 0;
    if (single)
        for (ptrdiff_t i = 0; i < n; i++) narrow |= ((const uint32_t *)values)[i] << 1 == 0xFFu << 24;
    else
        for (ptrdiff_t i = 0; i < n; i++) wide |= ((const uint64_t *)values)[i] << 1 == 0x7FFull << 53;
    return narrow || wide;
}
FT_DISPATCH(int, ft_any_infinite, (const void *values, int single, ptrdiff_t n), (values, single, n))

/* Each value's cell in an even grid, clamped to 0 and `last`; 0 for NaN. */
FT_BODY int ft_find_cells_body(const double *values, ptrdiff_t n, double low, double scale, int last, int32_t *out) {
    for (ptrdiff_t i = 0; i < n; i++) {
        double cell = (values[i] - low) * scale;
        cell = cell > 0 ? cell : 0;
        out[i] = (int32_t)(cell < last ? cell : last);
    }
    return 0;
}
FT_DISPATCH(int, ft_find_cells, (const double *values, ptrdiff_t n, double low, double scale, int last, int32_t *out),
            (values, n, low, scale, last, out))

/* The lowest and highest values, with room after them for four more. Says whether any is NaN. */
FT_BODY int ft_extremes_body(double *values, ptrdiff_t n, double *lowest, double *highest) {
    double low[4], high[4];
    int64_t gaps[4] = {0};
    for (int lane = 0; lane < 4; lane++) values[n + lane] = values[0], low[lane] = INFINITY, high[lane] = -INFINITY;
    for (ptrdiff_t i = 0; i < n; i += 4) {
        FT_LANES
        for (int lane = 0; lane < 4; lane++) {
            double value = values[i + lane];
            low[lane] = value < low[lane] ? value : low[lane];
            high[lane] = value > high[lane] ? value : high[lane];
            gaps[lane] |= value != value ? -1 : 0;
        }
    }
    for (int lane = 1; lane < 4; lane++) {
        low[0] = low[lane] < low[0] ? low[lane] : low[0];
        high[0] = high[lane] > high[0] ? high[lane] : high[0];
    }
    *lowest = low[0];
    *highest = high[0];
    return (gaps[0] | gaps[1] | gaps[2] | gaps[3]) != 0;
}
FT_DISPATCH(int, ft_extremes, (double *values, ptrdiff_t n, double *lowest, double *highest),
            (values, n, lowest, highest))

/* Adds up three amounts, each an array of `size`, a multiple of four, over the values that go left. */
FT_BODY int ft_add_left_body(const double *values, ptrdiff_t size, double threshold, int missing_left,
                             const double *amounts, double *sums) {
    double totals[3][4] = {{0}}, for_gap = missing_left ? threshold : NAN;
    for (ptrdiff_t i = 0; i < size; i += 4) {
        FT_LANES
        for (int lane = 0; lane < 4; lane++) {
            double value = values[i + lane];
            double left = (value == value ? value : for_gap) <= threshold ? 1 : 0;
            totals[0][lane] += left * amounts[i + lane];
            totals[1][lane] += left * amounts[size + i + lane];
            totals[2][lane] += left * amounts[2 * size + i + lane];
        }
    }
    for (int k = 0; k < 3; k++) sums[k] = (totals[k][0] + totals[k][1]) + (totals[k][2] + totals[k][3]);
    return 0;
}
FT_DISPATCH(int, ft_add_left,
            (const double *values, ptrdiff_t size, double threshold, int missing_left, const double *amounts,
             double *sums),
            (values, size, threshold, missing_left, amounts, sums))

FT_BODY int ft_key_range_body(const uint64_t *entries, ptrdiff_t n, uint32_t *lowest, uint32_t *highest) {
    uint32_t low = UINT32_MAX, high = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        uint32_t key = (uint32_t)(entries[i] >> 32);
        low = key < low ? key : low;
        high = key > high ? key : high;
    }
    *lowest = low;
    *highest = high;
    return 0;
}
FT_DISPATCH(int, ft_key_range, (const uint64_t *entries, ptrdiff_t n, uint32_t *lowest, uint32_t *highest),
            (entries, n, lowest, highest))

/* Counts the neighbours whose keys differ, and those that differ by 1 to `small`. */
FT_BODY uint32_t ft_count_steps_body(const uint64_t *entries, ptrdiff_t n, uint32_t small, uint32_t *n_small) {
    uint32_t steps = 0, smalls = 0;
    for (ptrdiff_t i = 1; i < n; i++) {
        uint32_t step = (uint32_t)(entries[i] >> 32) - (uint32_t)(entries[i - 1] >> 32);
        steps += step != 0;
        smalls += step - 1 < small;
    }
    *n_small = smalls;
    return steps;
}
FT_DISPATCH(uint32_t, ft_count_steps, (const uint64_t *entries, ptrdiff_t n, uint32_t small, uint32_t *n_small),
            (entries, n, small, n_small))

/* Sorts up to 64 entries by their keys less `lowest`, which must fit 25 bits once shifted: each goes to the place
 * given by the number of smaller ones. That is quadratic, but has no branch to mispredict. */
FT_BODY int ft_place_entries_body(const uint64_t *entries, int n, uint32_t lowest, int shift, uint64_t *out) {
    int32_t keys[64 + 8];
    int padded = (n + 7) & ~7;
    for (int i = 0; i < n; i++) keys[i] = (int32_t)(((uint32_t)(entries[i] >> 32) - lowest) >> shift << 6) | i;
    for (int i = n; i < n + 8; i++) keys[i] = INT32_MAX;
    for (int first = 0; first < padded; first += 8) {
        int32_t smaller[8] = {0};
        for (int j = 0; j < n; j++)
            for (int lane = 0; lane < 8; lane++) smaller[lane] += keys[j] < keys[first + lane];
        for (int lane = 0; lane < 8 && first + lane < n; lane++)
            out[smaller[lane]] = entries[first + lane];
    }
    return 0;
}
FT_DISPATCH(int, ft_place_entries, (const uint64_t *entries, int n, uint32_t lowest, int shift, uint64_t *out),
            (entries, n, lowest, shift, out))

/* Copies entries to `left` and `right`, as their rows' marks say. A mark is a bit for the left and, if `shared`, another
 * above it for the right; otherwise the right gets the rest. Each side has room for 8 more, unless `left` is `entries`
 * itself. Starts at entry i, with so many on each side, and returns the number on the left. */
FT_BODY ptrdiff_t ft_partition_from(const uint64_t *entries, ptrdiff_t i, ptrdiff_t n_left, ptrdiff_t n_right,
                                    ptrdiff_t n, const uint32_t *marks, int shared, uint32_t row_mask, uint64_t *left,
                                    uint64_t *right) {
    for (; i < n; i++) {
        uint64_t entry = entries[i];
        uint32_t bit = ((uint32_t)entry & row_mask) << shared, mark = marks[bit >> 5] >> (bit & 31);
        left[n_left] = right[n_right] = entry;
        n_left += mark & 1;
        n_right += (shared ? mark >> 1 : ~mark) & 1;
    }
    return n_left;
}

#ifdef FT_AVX2
/* For each mask of four entries, the 32-bit lanes that move the marked ones to the front. */
static const int32_t ft_to_front[16][8] = {
    {0}, {0, 1}, {2, 3}, {0, 1, 2, 3}, {4, 5}, {0, 1, 4, 5}, {2, 3, 4, 5}, {0, 1, 2, 3, 4, 5},
    {6, 7}, {0, 1, 6, 7}, {2, 3, 6, 7}, {0, 1, 2, 3, 6, 7}, {4, 5, 6, 7}, {0, 1, 4, 5, 6, 7},
    {2, 3, 4, 5, 6, 7}, {0, 1, 2, 3, 4, 5, 6, 7}};

FT_AVX2 FT_BODY ptrdiff_t ft_partition_fours(const uint64_t *entries, ptrdiff_t n, const uint32_t *marks, int shared,
                                             uint32_t row_mask, uint64_t *left, uint64_t *right) {
    ptrdiff_t i = 0, n_left = 0, n_right = 0;
    for (; i + 4 <= n; i += 4) {
        __m256i four = _mm256_loadu_si256((const __m256i *)(entries + i));
        uint32_t words[4];
        ft_prefetch(entries + i + 128);
        for (int lane = 0; lane < 4; lane++)
            words[lane] = marks[((uint32_t)entries[i + lane] & row_mask) >> (5 - shared)];
        __m256i found = _mm256_cvtepu32_epi64(_mm_setr_epi32(words[0], words[1], words[2], words[3]));
        __m256i bits = _mm256_and_si256(shared ? _mm256_add_epi64(four, four) : four, _mm256_set1_epi64x(31));
        found = _mm256_srlv_epi64(found, bits);
        int to_left = _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_slli_epi64(found, 63)));
        int to_right = shared ? _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_slli_epi64(found, 62))) : to_left ^ 15;
        __m256i lefts = _mm256_loadu_si256((const __m256i *)ft_to_front[to_left]);
        __m256i rights = _mm256_loadu_si256((const __m256i *)ft_to_front[to_right]);
        _mm256_storeu_si256((__m256i *)(left + n_left), _mm256_permutevar8x32_epi32(four, lefts));
        _mm256_storeu_si256((__m256i *)(right + n_right), _mm256_permutevar8x32_epi32(four, rights));
        n_left += __builtin_popcount(to_left);
        n_right += __builtin_popcount(to_right);
    }
    return ft_partition_from(entries, i, n_left, n_right, n, marks, shared, row_mask, left, right);
}

FT_AVX2 static inline ptrdiff_t ft_partition_avx2(const uint64_t *entries, ptrdiff_t n, const uint32_t *marks,
                                                  int shared, uint32_t row_mask, uint64_t *left, uint64_t *right) {
    return shared ? ft_partition_fours(entries, n, marks, 1, row_mask, left, right)
                  : ft_partition_fours(entries, n, marks, 0, row_mask, left, right);
}
#endif

/* The same for packed rows, with a byte of 0 or 1 for each. `left` may lie at or before `packed_rows`; no more room is needed. */
FT_BODY ptrdiff_t ft_partition_packed_from(const uint32_t *packed_rows, ptrdiff_t i, ptrdiff_t n_left, ptrdiff_t n,
                                         const uint8_t *goes_left, uint32_t *left, uint32_t *right) {
    for (; i < n; i++) {
        uint32_t packed_row = packed_rows[i];
        left[n_left] = right[i - n_left] = packed_row;
        n_left += goes_left[i];
    }
    return n_left;
}

#ifdef FT_AVX2
FT_AVX2 static inline ptrdiff_t ft_partition_packed_avx2(const uint32_t *packed_rows, ptrdiff_t n, const uint8_t *goes_left,
                                                       uint32_t *left, uint32_t *right) {
    static const int32_t to_front[16][4] = {{0}, {0}, {1}, {0, 1}, {2}, {0, 2}, {1, 2}, {0, 1, 2}, {3}, {0, 3},
                                            {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
    ptrdiff_t i = 0, n_left = 0;
    for (; i + 4 <= n; i += 4) {
        __m128 four = _mm_loadu_ps((const float *)(packed_rows + i));
        uint32_t marks;
        memcpy(&marks, goes_left + i, 4);
        uint32_t mask = marks * 0x01020408u >> 24;
        __m128i lefts = _mm_loadu_si128((const __m128i *)to_front[mask]);
        __m128i rights = _mm_loadu_si128((const __m128i *)to_front[mask ^ 15]);
        _mm_storeu_ps((float *)(left + n_left), _mm_permutevar_ps(four, lefts));
        _mm_storeu_ps((float *)(right + i - n_left), _mm_permutevar_ps(four, rights));
        n_left += __builtin_popcount(mask);
    }
    return ft_partition_packed_from(packed_rows, i, n_left, n, goes_left, left, right);
}
#endif

static inline ptrdiff_t ft_partition_packed(const uint32_t *packed_rows, ptrdiff_t n, const uint8_t *goes_left, uint32_t *left,
                                          uint32_t *right) {
#ifdef FT_AVX2
    if (ft_use_avx2()) return ft_partition_packed_avx2(packed_rows, n, goes_left, left, right);
#endif
    return ft_partition_packed_from(packed_rows, 0, 0, n, goes_left, left, right);
}

static inline ptrdiff_t ft_partition_entries(const uint64_t *entries, ptrdiff_t n, const uint32_t *marks, int shared,
                                             uint32_t row_mask, uint64_t *left, uint64_t *right) {
#ifdef FT_AVX2
    if (n >= 16 && ft_use_avx2()) return ft_partition_avx2(entries, n, marks, shared, row_mask, left, right);
#endif
    return ft_partition_from(entries, 0, 0, 0, n, marks, shared, row_mask, left, right);
}

#endif
