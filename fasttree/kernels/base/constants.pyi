CRITERIA: dict[str, int]
LEARNERS: dict[str, int]
SUBSET: int
MULTIWAY: int
MISSING_LEFT: int
SAW_MISSING: int
BLEND: int
HAS_GAPS: int
HAS_INFINITY: int
HAS_FRACTIONS: int
