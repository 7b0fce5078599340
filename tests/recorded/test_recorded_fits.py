"""The recorded models, bit for bit."""

import json
from pathlib import Path

from recorded import fits

RECORDED = json.loads(Path(fits.__file__).with_name("digests.json").read_text())


def test_local_fits_give_the_recorded_trees():
    assert len(RECORDED["local"]) > 300
    assert fits.digests() == RECORDED["local"]
