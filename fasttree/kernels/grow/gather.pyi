# Offers nothing to Python; gather.pxd declares what other kernels use.
