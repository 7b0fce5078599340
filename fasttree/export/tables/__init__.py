"""A model's nodes, splits and contributions as tables of figures."""
