/* The inner loop of masks.pyx. It has no portable form: without AVX2, walking finds the same leaves as quickly. */
#include "vector.h"

#define FT_MASK_ROWS 128 /* in a tile, which holds its cells column by column */

typedef struct {
    double threshold;
    uint64_t levels;
    uint64_t lost; /* the leaves that a row cannot reach if it passes the test */
    ptrdiff_t column;
} ft_turn;

typedef struct {
    const ft_turn *turns[3]; /* the tests "above", "at most" and "among" */
    int n_turns[3];
    uint32_t leaves[64]; /* the node of each bit */
} ft_masks;

#ifdef FT_AVX2
#define ft_can_mask ft_use_avx2

/* Inlined once for each kind of test. The masks of 32 rows stay in registers. */
FT_AVX2 FT_BODY void ft_lose_leaves(const ft_masks *masks, int kind, const double *tile, __m256d *lost) {
    for (const ft_turn *turn = masks->turns[kind], *end = turn + masks->n_turns[kind]; turn < end; turn++) {
        const double *cells = tile + turn->column * FT_MASK_ROWS;
        __m256d threshold = _mm256_set1_pd(turn->threshold), leaves = _mm256_castsi256_pd(_mm256_set1_epi64x(turn->lost));
        for (int i = 0; i < 8; i++) {
            __m256d four = _mm256_loadu_pd(cells + 4 * i), passes;
            if (kind == 0) {
                passes = _mm256_cmp_pd(threshold, four, _CMP_LT_OQ);
            } else if (kind == 1) {
                passes = _mm256_cmp_pd(threshold, four, _CMP_GE_OQ);
            } else { /* NaN converts to a huge number, and a shift by 64 or more gives 0 */
                __m256i one = _mm256_set1_epi64x(1), level = _mm256_cvtepu32_epi64(_mm256_cvttpd_epi32(four));
                __m256i listed = _mm256_and_si256(_mm256_srlv_epi64(_mm256_set1_epi64x(turn->levels), level), one);
                passes = _mm256_castsi256_pd(_mm256_cmpeq_epi64(listed, one));
            }
            lost[i] = _mm256_or_pd(lost[i], _mm256_and_pd(passes, leaves));
        }
    }
}

/* `nodes` has room for a whole tile. */
FT_AVX2 static inline void ft_find_leaves(const ft_masks *masks, const double *tile, ptrdiff_t n, uint32_t *nodes) {
    for (ptrdiff_t first = 0; first < n; first += 32) {
        __m256d lost[8] = {{0}};
        uint64_t words[32];
        ft_lose_leaves(masks, 0, tile + first, lost);
        ft_lose_leaves(masks, 1, tile + first, lost);
        ft_lose_leaves(masks, 2, tile + first, lost);
        for (int i = 0; i < 8; i++) _mm256_storeu_pd((double *)words + 4 * i, lost[i]);
        for (int i = 0; i < 32; i++) nodes[first + i] = masks->leaves[ft_lowest_bit(~words[i])];
    }
}
#else
#define ft_can_mask() 0
#define ft_find_leaves(masks, tile, n, nodes) ((void)0)
#endif
