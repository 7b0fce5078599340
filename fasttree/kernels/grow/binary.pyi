# Offers nothing to Python; binary.pxd declares what other kernels use.
