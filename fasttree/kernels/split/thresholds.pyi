# Offers nothing to Python; thresholds.pxd declares what other kernels use.
