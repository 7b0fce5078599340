# Offers nothing to Python; branches.pxd declares what other kernels use.
