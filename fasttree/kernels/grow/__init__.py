"""Open nodes, their histograms and partitions, and the order of work."""
