"""Gradient boosting: losses, raw scores, and the trees that grow on gradients."""
