# Offers nothing to Python; walk.pxd declares what other kernels use.
