# Offers nothing to Python; scan.pxd declares what other kernels use.
