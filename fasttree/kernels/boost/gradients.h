/* Boosting's inner loops that have an AVX2 form. As in vector.h, both forms give the same bits. */
#ifndef FASTTREE_GRADIENTS_H
#define FASTTREE_GRADIENTS_H

#include "vector.h"

/* Interleaves negative gradients and hessians as floats, after scaling and clipping them. The first two `sizes` are
 * raised to the largest of each kind, and the last two gain the sums of their sizes. */
FT_BODY int ft_narrow_pairs_body(const double *neg_gradients, const double *hessians, ptrdiff_t n,
                                 const double *factors, float *out, double *sizes) {
    const double most = 1e30, gradient_factor = factors[0], hessian_factor = factors[1];
    float largest[8] = {0};
    double sums[8] = {0};
    ptrdiff_t i;
    for (i = 0; i < n; i++) {
        double neg_gradient = neg_gradients[i] * gradient_factor, hessian = hessians[i] * hessian_factor;
        neg_gradient = neg_gradient < -most ? -most : neg_gradient;
        out[2 * i] = (float)(neg_gradient > most ? most : neg_gradient);
        out[2 * i + 1] = (float)(hessian > most ? most : hessian);
    }
    for (i = 0; i + 8 <= 2 * n; i += 8) {
        FT_LANES
        for (int lane = 0; lane < 8; lane++) {
            float size = fabsf(out[i + lane]);
            largest[lane] = size > largest[lane] ? size : largest[lane];
            sums[lane] += size;
        }
    }
    for (int lane = 0; i + lane < 2 * n; lane++) {
        float size = fabsf(out[i + lane]);
        largest[lane] = size > largest[lane] ? size : largest[lane];
        sums[lane] += size;
    }
    for (int lane = 0; lane < 8; lane++) {
        sizes[lane & 1] = largest[lane] > sizes[lane & 1] ? largest[lane] : sizes[lane & 1];
        sizes[2 + (lane & 1)] += sums[lane];
    }
    return 0;
}
FT_DISPATCH(int, ft_narrow_pairs,
            (const double *neg_gradients, const double *hessians, ptrdiff_t n, const double *factors, float *out,
             double *sizes),
            (neg_gradients, hessians, n, factors, out, sizes))

/* Between doubles and integers of under 2^51, by arithmetic that has vector instructions on every CPU. */
#define FT_ROUNDER 6755399441055744.0
#define FT_ROUNDER_BITS 0x4338000000000000LL
FT_BODY int64_t ft_rounded(double x) {
    int64_t bits;
    x += FT_ROUNDER;
    memcpy(&bits, &x, 8);
    return bits - FT_ROUNDER_BITS;
}
FT_BODY double ft_as_double(int64_t whole) {
    double x;
    whole += FT_ROUNDER_BITS;
    memcpy(&x, &whole, 8);
    return x - FT_ROUNDER;
}

FT_BODY int ft_subtract_body(int64_t *__restrict sums, const int64_t *__restrict others, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) sums[i] -= others[i];
    return 0;
}
FT_DISPATCH(int, ft_subtract, (int64_t * sums, const int64_t *others, ptrdiff_t n), (sums, others, n))

typedef struct {
    int64_t left_neg_gradient, left_packed; /* on the left at every cut */
    double neg_gradient, hessian;           /* of the whole node */
    double l2, floor;
    int count_bits;
} ft_sides;

/* The worth G^2 / max(H + l2, floor) of both sides of each of `n` cuts, from running sums. It is written to `worths`,
 * or if `adds` added to them. Returns the largest, found by their bits, which order as sizes do. */
FT_BODY double ft_worths_of(const int64_t *__restrict neg_gradients, const int64_t *__restrict packed, ptrdiff_t n,
                            ft_sides sides, int adds, double *__restrict worths) {
    int64_t bits, most = 0;
    double largest;
    for (ptrdiff_t i = 0; i < n; i++) {
        double left = ft_as_double(neg_gradients[i] + sides.left_neg_gradient), right = sides.neg_gradient - left;
        double hessian = ft_as_double((int64_t)((uint64_t)(packed[i] + sides.left_packed) >> sides.count_bits));
        double left_divisor = hessian + sides.l2, right_divisor = (sides.hessian - hessian) + sides.l2;
        left_divisor = left_divisor > sides.floor ? left_divisor : sides.floor;
        right_divisor = right_divisor > sides.floor ? right_divisor : sides.floor;
        double worth = (left * left * right_divisor + right * right * left_divisor) / (left_divisor * right_divisor);
        worths[i] = worth = adds ? worths[i] + worth : worth;
        memcpy(&bits, &worth, 8);
        most = bits > most ? bits : most;
    }
    memcpy(&largest, &most, 8);
    return largest;
}
FT_BODY double ft_worths_body(const int64_t *neg_gradients, const int64_t *packed, ptrdiff_t n, const ft_sides *sides,
                              int adds, double *worths) {
    return adds ? ft_worths_of(neg_gradients, packed, n, *sides, 1, worths)
                : ft_worths_of(neg_gradients, packed, n, *sides, 0, worths);
}
FT_DISPATCH(double, ft_worths,
            (const int64_t *neg_gradients, const int64_t *packed, ptrdiff_t n, const ft_sides *sides, int adds,
             double *worths),
            (neg_gradients, packed, n, sides, adds, worths))

#endif
