"""A model in pictures and pages."""
