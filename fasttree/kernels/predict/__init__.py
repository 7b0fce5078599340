"""Rows down trees, and Shapley values."""
