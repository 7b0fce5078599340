"""Saving, loading and pickling estimators."""


class Persistent:
    pass
