"""The trees of release 0.1, bit for bit."""

import json
from pathlib import Path

from recorded import fits

from fasttree.learn import grow, recipe

RECORDED = json.loads(Path(fits.__file__).with_name("digests.json").read_text())


def test_local_fits_give_the_recorded_trees(monkeypatch):
    # In 0.1 a constant column counted toward max_features. tests/kernels/test_drawn_columns.py has today's rule.
    monkeypatch.setattr(grow, "limits_for", lambda *given: recipe.limits_for(*given)._replace(skips_constant=False))
    assert len(RECORDED["local"]) > 250
    assert fits.digests() == RECORDED["local"]
