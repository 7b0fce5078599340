# Offers nothing to Python; search.pxd declares what other kernels use.
