"""Fitted models as text, rules, pictures and code. Import the functions from `fasttree`."""
