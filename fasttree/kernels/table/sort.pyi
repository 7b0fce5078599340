# Offers nothing to Python; sort.pxd declares what other kernels use.
