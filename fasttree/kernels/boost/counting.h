/* The inner loops of count.pyx. As in vector.h, the AVX2 forms give the same bits as the portable ones. */
#ifndef FASTTREE_COUNTING_H
#define FASTTREE_COUNTING_H

#include "gradients.h"

#define FT_BLOCK_ROWS 1024 /* a word of each, with the bins of its lanes, stays in the first-level cache */
#define FT_WORD_STRIDE (FT_BLOCK_ROWS + 8)
/* Bins from one lane to the next. With 256, all lanes' first bins would share a cache set. */
#define FT_LANE_STRIDE 264

/* Copies the codes of some rows into words of 8: byte j of word w is the code at `places[8 w + j]` in the row. */
static inline void ft_gather_words_portable(const uint8_t *codes, ptrdiff_t stride, const uint32_t *rows, ptrdiff_t n,
                                            const uint8_t *places, int n_words, uint64_t *words) {
    for (int w = 0; w < n_words; w++)
        for (ptrdiff_t i = 0; i < n; i++) {
            const uint8_t *row = codes + rows[i] * stride;
            uint64_t word = 0;
            for (int j = 0; j < 8; j++) word |= (uint64_t)row[places[8 * w + j]] << 8 * j;
            words[w * FT_WORD_STRIDE + i] = word;
        }
}

#ifdef FT_AVX2
/* It reads 32 bytes of each row, so a panel has so many to spare at its end. */
FT_AVX2 static inline void ft_gather_words_avx2(const uint8_t *codes, ptrdiff_t stride, const uint32_t *rows,
                                                ptrdiff_t n, const uint8_t *places, uint64_t *words) {
    /* A shuffle reaches 16 bytes, and gives 0 for a place whose top bit is set. */
    __m256i wanted = _mm256_loadu_si256((const __m256i *)places);
    __m256i in_low = _mm256_add_epi8(wanted, _mm256_set1_epi8(0x70));
    __m256i in_high = _mm256_sub_epi8(wanted, _mm256_set1_epi8(16));
    for (ptrdiff_t i = 0; i < n; i++) {
        const __m128i *row = (const __m128i *)(codes + rows[i] * stride);
        __m256i low = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(row)), in_low);
        __m256i high = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(row + 1)), in_high);
        __m256i four = _mm256_or_si256(low, high);
        __m128 first = _mm_castsi128_ps(_mm256_castsi256_si128(four));
        __m128 second = _mm_castsi128_ps(_mm256_extracti128_si256(four, 1));
        _mm_storel_pi((__m64 *)(words + i), first);
        _mm_storeh_pi((__m64 *)(words + FT_WORD_STRIDE + i), first);
        _mm_storel_pi((__m64 *)(words + 2 * FT_WORD_STRIDE + i), second);
        _mm_storeh_pi((__m64 *)(words + 3 * FT_WORD_STRIDE + i), second);
    }
}
#endif

/* `places` has 32 entries, and `words` room for four words. */
static inline void ft_gather_words(const uint8_t *codes, ptrdiff_t stride, const uint32_t *rows, ptrdiff_t n,
                                   const uint8_t *places, int n_words, uint64_t *words) {
#ifdef FT_AVX2
    if (ft_use_avx2()) {
        ft_gather_words_avx2(codes, stride, rows, n, places, words);
        return;
    }
#endif
    ft_gather_words_portable(codes, stride, rows, n, places, n_words, words);
}

typedef struct { /* rows of the next block, which are fetched while this one is counted */
    const uint32_t *rows;
    ptrdiff_t n;
    const uint8_t *codes;
    ptrdiff_t stride;
    ptrdiff_t last_place;
    const uint64_t *gradients;
} ft_coming;

FT_BODY void ft_add_word(uint64_t word, int n_lanes, int wide, const int64_t *amount, int64_t *bins) {
    const int64_t first = amount[0], second = wide ? amount[1] : 0;
    const uint32_t halves[2] = {(uint32_t)word, (uint32_t)(word >> 32)};
    for (int j = 0; j < n_lanes; j++) {
        ptrdiff_t bin = j * FT_LANE_STRIDE + (ptrdiff_t)(uint8_t)(halves[j / 4] >> 8 * (j % 4));
        if (wide)
            ft_add_integers(bins + 2 * bin, first, second);
        else
            ((uint64_t *)bins)[bin] += (uint64_t)first;
    }
}

/* The codes come from a register, and words are read before the additions that precede them, so that no load waits for
 * a store whose address is not yet known. */
FT_BODY void ft_add_words_of(const uint64_t *words, ptrdiff_t n, int n_lanes, int wide, const int64_t *amounts,
                             int64_t *bins, ft_coming coming) {
    const int width = wide ? 2 : 1;
    const ptrdiff_t n_coming = coming.n < n / 2 ? coming.n : n / 2, pace = n_coming * 2048 / n;
    uint64_t next = words[0];
    ptrdiff_t i = 0, due = 0;
    for (; i + 2 <= n; i += 2) {
        uint64_t first = next, second = words[i + 1];
        next = words[i + 2];
        if ((due += pace) >= 1024) { /* at an even pace, since a burst would stall */
            uint32_t row = *coming.rows++;
            ft_prefetch(coming.codes + row * coming.stride);
            ft_prefetch(coming.codes + row * coming.stride + coming.last_place);
            ft_prefetch(coming.gradients + row);
            due -= 1024;
        }
        ft_add_word(first, n_lanes, wide, amounts + width * i, bins);
        ft_add_word(second, n_lanes, wide, amounts + width * (i + 1), bins);
    }
    if (i < n) ft_add_word(next, n_lanes, wide, amounts + width * i, bins);
}

/* Adds each row's amount to a bin of each of the 1 to 8 lanes of its word. A `wide` bin or amount is two integers. */
static inline void ft_add_words(const uint64_t *words, ptrdiff_t n, int n_lanes, int wide, const int64_t *amounts,
                                int64_t *bins, const ft_coming *coming) {
#define FT_CASE(N)                                                     \
    case N:                                                            \
        if (wide)                                                      \
            ft_add_words_of(words, n, N, 1, amounts, bins, *coming);   \
        else                                                           \
            ft_add_words_of(words, n, N, 0, amounts, bins, *coming);   \
        break;
    switch (n_lanes) { FT_CASE(1) FT_CASE(2) FT_CASE(3) FT_CASE(4) FT_CASE(5) FT_CASE(6) FT_CASE(7) FT_CASE(8) }
#undef FT_CASE
}

/* What each of some rows adds to a cell: its negative gradient, and its hessian above a count of 1. */
FT_BODY int ft_wide_amounts_body(const float *gradients, ptrdiff_t n, double gradient_factor, double hessian_factor,
                                 int count_bits, int64_t *amounts) {
    for (ptrdiff_t i = 0; i < n; i++) {
        amounts[2 * i] = ft_rounded(gradients[2 * i] * gradient_factor);
        amounts[2 * i + 1] = (ft_rounded(gradients[2 * i + 1] * hessian_factor) << count_bits) + 1;
    }
    return 0;
}
FT_DISPATCH(int, ft_wide_amounts,
            (const float *gradients, ptrdiff_t n, double gradient_factor, double hessian_factor, int count_bits,
             int64_t *amounts),
            (gradients, n, gradient_factor, hessian_factor, count_bits, amounts))

/* A narrow bin holds, from its lowest bits up: a count of rows, a hessian, and a negative gradient. */
#define FT_NARROW_COUNT_BITS 13
#define FT_NARROW_SUM_BITS 25

/* What each of some rows adds to a narrow bin. `sizes` gets the sums of the sizes of their gradients and hessians. */
FT_BODY int ft_narrow_amounts_body(const float *gradients, ptrdiff_t n, double gradient_factor, double hessian_factor,
                                   uint64_t *amounts, int64_t *sizes) {
    int64_t gradient_sizes = 0, hessians = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        double neg_gradient = gradients[2 * i] * gradient_factor;
        int64_t hessian = ft_rounded(gradients[2 * i + 1] * hessian_factor);
        uint64_t sums = ((uint64_t)ft_rounded(neg_gradient) << FT_NARROW_SUM_BITS) + hessian;
        amounts[i] = (sums << FT_NARROW_COUNT_BITS) + 1;
        gradient_sizes += ft_rounded(fabs(neg_gradient));
        hessians += hessian;
    }
    sizes[0] = gradient_sizes, sizes[1] = hessians;
    return 0;
}
FT_DISPATCH(int, ft_narrow_amounts,
            (const float *gradients, ptrdiff_t n, double gradient_factor, double hessian_factor, uint64_t *amounts,
             int64_t *sizes),
            (gradients, n, gradient_factor, hessian_factor, amounts, sizes))

/* Adds narrow bins to cells of a negative gradient and a packed hessian, and sets them to 0. */
FT_BODY int ft_empty_narrow_bins_body(uint64_t *__restrict narrow, ptrdiff_t n, int count_bits,
                                      int64_t *__restrict cells) {
    const uint64_t counts = (1u << FT_NARROW_COUNT_BITS) - 1, sums = (1u << FT_NARROW_SUM_BITS) - 1;
    for (ptrdiff_t i = 0; i < n; i++) {
        uint64_t bin = narrow[i];
        /* Adding the top bit and taking it off afterwards does what a shift with sign would. */
        uint64_t raised = (bin + (1ull << 63)) >> (FT_NARROW_COUNT_BITS + FT_NARROW_SUM_BITS);
        cells[2 * i] += (int64_t)raised - (int64_t)sums - 1;
        cells[2 * i + 1] += (int64_t)(((bin >> FT_NARROW_COUNT_BITS & sums) << count_bits) + (bin & counts));
        narrow[i] = 0;
    }
    return 0;
}
FT_DISPATCH(int, ft_empty_narrow_bins, (uint64_t * narrow, ptrdiff_t n, int count_bits, int64_t *cells),
            (narrow, n, count_bits, cells))

/* Adds each of `n` vectors of amounts to the cell of its code. */
FT_BODY int ft_add_vectors_body(int64_t *__restrict cells, const uint32_t *codes, const int64_t *__restrict amounts,
                                ptrdiff_t n, ptrdiff_t width) {
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t k = 0; k < width; k++) cells[codes[i] * width + k] += amounts[i * width + k];
    return 0;
}
FT_DISPATCH(int, ft_add_vectors,
            (int64_t * cells, const uint32_t *codes, const int64_t *amounts, ptrdiff_t n, ptrdiff_t width),
            (cells, codes, amounts, n, width))

#endif
