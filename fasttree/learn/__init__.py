"""Growing and pruning: prepares buffers, calls kernels, hands work to threads. Private."""
