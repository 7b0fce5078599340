"""The user's numbers: read, sorted, ranked and binned."""
