from fasttree.kernels.growth cimport Growth, Record


cdef dict assemble(Growth* growth, const Record* root)
