"""Statistics in, best split out. Nothing here sees a thread or a tree."""
