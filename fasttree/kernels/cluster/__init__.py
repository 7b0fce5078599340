"""One partition's rows, and the sums of all partitions."""
