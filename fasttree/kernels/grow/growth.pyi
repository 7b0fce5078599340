# Offers nothing to Python; growth.pxd declares what other kernels use.
