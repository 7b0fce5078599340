# Offers nothing to Python; random_split.pxd declares what other kernels use.
