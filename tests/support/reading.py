"""A reader of printed conditions."""

import re

import pandas as pd


def meets(row, condition):
    """Reads a printed condition as a person would, without the model."""
    name = re.search(r"\bc\d\b", condition)[0]
    cell, test = row[name], condition.removesuffix(" or missing")
    if pd.isna(cell):
        return test != condition or test == f"{name} is missing"
    if test.endswith("missing"):
        return test == f"{name} is not missing"
    if found := re.fullmatch(rf"{name} (=|!=|in|not in) \{{?(.*?)\}}?", test):
        return (str(cell) in found[2].split(", ")) == (found[1] in ("=", "in"))
    return eval(test, {name: cell})
