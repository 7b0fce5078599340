"""Scores, folds, checks on columns, and the report."""
