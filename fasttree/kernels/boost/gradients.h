/* Boosting's inner loops that have an AVX2 form. As in vector.h, both forms give the same bits. */
#ifndef FASTTREE_GRADIENTS_H
#define FASTTREE_GRADIENTS_H

#include "vector.h"

/* Interleaves descents and hessians as floats, after scaling and clipping them. The first two `sizes` are raised to the
 * largest of each kind, and the last two gain the sums of their sizes. */
FT_BODY int ft_narrow_pairs_body(const double *descents, const double *hessians, ptrdiff_t n, const double *factors,
                                 float *out, double *sizes) {
    const double most = 1e30, descent_factor = factors[0], hessian_factor = factors[1];
    float largest[8] = {0};
    double sums[8] = {0};
    ptrdiff_t i;
    for (i = 0; i < n; i++) {
        double descent = descents[i] * descent_factor, hessian = hessians[i] * hessian_factor;
        descent = descent < -most ? -most : descent;
        out[2 * i] = (float)(descent > most ? most : descent);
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
            (const double *descents, const double *hessians, ptrdiff_t n, const double *factors, float *out,
             double *sizes),
            (descents, hessians, n, factors, out, sizes))

#endif
