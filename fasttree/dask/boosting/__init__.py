"""Boosting on a cluster. Each worker runs the loop of one machine on its rows, and they add up their histograms."""
