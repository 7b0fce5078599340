# Offers nothing to Python; subsets.pxd declares what other kernels use.
