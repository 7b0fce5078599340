"""A tree as flat arrays: its shape, and pruning."""
