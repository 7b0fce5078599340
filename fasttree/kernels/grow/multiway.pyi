# Offers nothing to Python; multiway.pxd declares what other kernels use.
