"""Fitted trees as flat arrays, and prediction from them. Private."""
