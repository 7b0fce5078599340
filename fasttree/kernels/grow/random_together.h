/* Eight columns of float32 at a time, one in each lane of a vector. Only for CPUs with AVX2. */
#ifndef FASTTREE_RANDOM_TOGETHER_H
#define FASTTREE_RANDOM_TOGETHER_H

#include "vector.h"

#define FT_COLUMN_LANES 8
#define FT_MOST_LANE_CLASSES 64
#define FT_CACHED_ROWS 512 /* the rows of a smaller node are still in cache from its parent */
#define FT_ROWS_AHEAD 48

typedef struct {
    const char *columns[FT_COLUMN_LANES]; /* the first cell of each */
    float low[FT_COLUMN_LANES], high[FT_COLUMN_LANES];
    int32_t has_missing[FT_COLUMN_LANES];
    double threshold[FT_COLUMN_LANES];
    int32_t missing_left[FT_COLUMN_LANES];
    int32_t left_rows[FT_COLUMN_LANES];
    int32_t left_weights[FT_MOST_LANE_CLASSES][FT_COLUMN_LANES];
} ft_lanes;

/* Where a packed row keeps its class and its weight. Without weights the mask is 0. */
typedef struct {
    int n_classes, label_shift, weight_shift;
    uint32_t weight_mask;
} ft_row_fields;

#ifdef FT_AVX2
#define ft_has_lanes() ft_use_avx2()

/* Copies the rows' cells to `values`, eight for each row, and fills in `low`, `high` and `has_missing`. */
FT_AVX2 static inline void ft_read_lanes(ft_lanes *lanes, ptrdiff_t stride, const uint32_t *rows, uint32_t row_mask,
                                         ptrdiff_t n, float *values) {
    const char *columns[FT_COLUMN_LANES];
    __m256 low = _mm256_set1_ps(INFINITY), high = _mm256_set1_ps(-INFINITY), missing = _mm256_setzero_ps();
    memcpy(columns, lanes->columns, sizeof(columns));
    ptrdiff_t n_early = n > FT_CACHED_ROWS ? n - FT_ROWS_AHEAD : 0;
    uintptr_t first = UINTPTR_MAX, last = 0;
    for (int lane = 0; n_early > 0 && lane < FT_COLUMN_LANES; lane++) {
        first = (uintptr_t)columns[lane] < first ? (uintptr_t)columns[lane] : first;
        last = (uintptr_t)columns[lane] > last ? (uintptr_t)columns[lane] : last;
    }
    for (ptrdiff_t i = 0; i < n; i++) {
        if (i < n_early) { /* in a short row, these three reach every cache line that is read */
            ptrdiff_t ahead = (ptrdiff_t)(rows[i + FT_ROWS_AHEAD] & row_mask) * stride;
            ft_prefetch((const void *)(first + ahead));
            ft_prefetch((const void *)(first + (last - first) / 2 + ahead));
            ft_prefetch((const void *)(last + ahead));
        }
        ptrdiff_t offset = (ptrdiff_t)(rows[i] & row_mask) * stride;
#define FT_CELL(lane) *(const float *)(columns[lane] + offset)
        __m256 cells = _mm256_setr_ps(FT_CELL(0), FT_CELL(1), FT_CELL(2), FT_CELL(3), FT_CELL(4), FT_CELL(5),
                                      FT_CELL(6), FT_CELL(7));
#undef FT_CELL
        low = _mm256_min_ps(cells, low); /* with a NaN, these give their second argument */
        high = _mm256_max_ps(cells, high);
        missing = _mm256_or_ps(missing, _mm256_cmp_ps(cells, cells, _CMP_UNORD_Q));
        _mm256_storeu_ps(values + FT_COLUMN_LANES * i, cells);
    }
    _mm256_storeu_ps(lanes->low, low);
    _mm256_storeu_ps(lanes->high, high);
    _mm256_storeu_ps((float *)lanes->has_missing, missing);
}

/* The largest floats that are not above four doubles. A float is at most the one just if it is at most the other. */
FT_AVX2 FT_BODY __m128 ft_floats_below(const double *thresholds) {
    __m256d exact = _mm256_loadu_pd(thresholds);
    __m128 nearest = _mm256_cvtpd_ps(exact);
    __m256 wide_above = _mm256_castpd_ps(_mm256_cmp_pd(_mm256_cvtps_pd(nearest), exact, _CMP_GT_OQ));
    __m128 above = _mm_shuffle_ps(_mm256_castps256_ps128(wide_above), _mm256_extractf128_ps(wide_above, 1), 0x88);
    __m128i bits = _mm_castps_si128(nearest);
    __m128i away_from_zero = _mm_or_si128(_mm_srai_epi32(bits, 31), _mm_set1_epi32(1)); /* -1 if negative, else 1 */
    return _mm_castsi128_ps(_mm_sub_epi32(bits, _mm_and_si128(away_from_zero, _mm_castps_si128(above))));
}

/* Fills in `left_rows` and `left_weights`, by `threshold` and `missing_left`. */
FT_AVX2 static inline void ft_count_lanes(ft_lanes *lanes, const float *values, const uint32_t *rows, ptrdiff_t n,
                                          ft_row_fields fields) {
    __m256 threshold = _mm256_set_m128(ft_floats_below(lanes->threshold + 4), ft_floats_below(lanes->threshold));
    __m256i zero = _mm256_setzero_si256(), left_rows = zero, left_ones = zero;
    __m256 missing_left =
        _mm256_castsi256_ps(_mm256_cmpgt_epi32(_mm256_loadu_si256((const __m256i *)lanes->missing_left), zero));
    __m256i *weights = (__m256i *)lanes->left_weights;
    int in_registers = fields.n_classes == 2 && fields.weight_mask == 0;
    if (!in_registers) memset(weights, 0, fields.n_classes * sizeof(__m256i));
    for (ptrdiff_t i = 0; i < n; i++) {
        __m256 cells = _mm256_loadu_ps(values + FT_COLUMN_LANES * i);
        __m256 gaps_left = _mm256_and_ps(_mm256_cmp_ps(cells, cells, _CMP_UNORD_Q), missing_left);
        __m256i left = _mm256_castps_si256(_mm256_or_ps(_mm256_cmp_ps(cells, threshold, _CMP_LE_OQ), gaps_left));
        left_rows = _mm256_sub_epi32(left_rows, left); /* a true lane is -1 */
        if (in_registers) {
            __m256i is_one = _mm256_srai_epi32(_mm256_set1_epi32((int32_t)rows[i]), 31);
            left_ones = _mm256_sub_epi32(left_ones, _mm256_and_si256(left, is_one));
        } else {
            int32_t weight = fields.weight_mask ? (rows[i] & fields.weight_mask) >> fields.weight_shift : 1;
            __m256i *own = weights + (rows[i] >> fields.label_shift);
            __m256i added = _mm256_and_si256(left, _mm256_set1_epi32(weight));
            _mm256_storeu_si256(own, _mm256_add_epi32(_mm256_loadu_si256(own), added));
        }
    }
    _mm256_storeu_si256((__m256i *)lanes->left_rows, left_rows);
    if (in_registers) {
        _mm256_storeu_si256(weights, _mm256_sub_epi32(left_rows, left_ones));
        _mm256_storeu_si256(weights + 1, left_ones);
    }
}
#else
#define ft_has_lanes() 0
#define ft_read_lanes(lanes, stride, rows, row_mask, n, values) ((void)0)
#define ft_count_lanes(lanes, values, rows, n, fields) ((void)0)
#endif

#endif
