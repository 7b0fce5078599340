from fasttree.kernels.grow.growth cimport Growth, Record


cdef dict assemble(Growth* growth, const Record* root)
