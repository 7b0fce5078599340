# Offers nothing to Python; assemble.pxd declares what other kernels use.
