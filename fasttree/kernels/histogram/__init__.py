"""Counting a node's rows into one bin for each code of a column, and subtracting such histograms."""
