"""Prints the oldest version of each package that pyproject.toml allows, as pip's constraints.

With --required, without those of the extras.
"""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [need for name, needs in project["optional-dependencies"].items() if name != "dev" for need in needs]
for need in project["dependencies"] + ([] if "--required" in sys.argv else extras):
    name, _, floor = need.partition(">=")
    if floor:
        print(f"{name.partition('[')[0]}=={floor}")
