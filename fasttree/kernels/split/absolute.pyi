# Offers nothing to Python; absolute.pxd declares what other kernels use.
