"""Growing one tree: open nodes, the partition of their rows, and the order of work."""
