"""The report: one page about a model, to send to someone."""
