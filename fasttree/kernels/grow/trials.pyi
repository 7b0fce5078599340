# Offers nothing to Python; count.pxd declares what other kernels use.
