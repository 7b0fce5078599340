"""The kernels' constants, for Python."""

from fasttree.kernels.base cimport types

LEARNERS = {"cart": types.CART, "id3": types.ID3, "c45": types.C45}

SUBSET = types.SUBSET
MULTIWAY = types.MULTIWAY
MISSING_LEFT = types.MISSING_LEFT
SAW_MISSING = types.SAW_MISSING
BLEND = types.BLEND

HAS_GAPS = types.HAS_GAPS
HAS_INFINITY = types.HAS_INFINITY
HAS_FRACTIONS = types.HAS_FRACTIONS
