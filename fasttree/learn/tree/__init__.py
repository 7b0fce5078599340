"""Learning one tree: growing, searching, teaching, pruning and editing."""
