"""The kernels' constants, for Python."""

from fasttree.kernels cimport common

CRITERIA = {
    "gini": common.GINI,
    "entropy": common.ENTROPY,
    "squared_error": common.SQUARED_ERROR,
    "poisson": common.POISSON,
    "absolute_error": common.ABSOLUTE_ERROR,
}
LEARNERS = {"cart": common.CART, "id3": common.ID3, "c45": common.C45}

SUBSET = common.SUBSET
MULTIWAY = common.MULTIWAY
MISSING_LEFT = common.MISSING_LEFT
SAW_MISSING = common.SAW_MISSING
BLEND = common.BLEND

HAS_GAPS = common.HAS_GAPS
HAS_INFINITY = common.HAS_INFINITY
HAS_FRACTIONS = common.HAS_FRACTIONS
