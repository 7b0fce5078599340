# Offers nothing to Python; memory.pxd declares what other kernels use.
