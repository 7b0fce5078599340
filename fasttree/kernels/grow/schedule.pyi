# Offers nothing to Python; schedule.pxd declares what other kernels use.
