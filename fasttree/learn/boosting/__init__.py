"""Gradient boosting: each stage grows trees on the gradients of the loss so far."""
