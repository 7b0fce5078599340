# Offers nothing to Python; partition.pxd declares what other kernels use.
