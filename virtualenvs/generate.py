"""Writes recommender.txt, the workers' requirements, from pyproject.toml."""

import tomllib
from pathlib import Path

HEADER = """\
# What a worker needs: pyproject.toml's dependencies and its storm extra.
# stormrec itself travels in the topology's jar. `make requirements` writes this file.
"""

folder = Path(__file__).resolve().parent
project = tomllib.loads((folder.parent / "pyproject.toml").read_text())["project"]
requirements = sorted(project["dependencies"] + project["optional-dependencies"]["storm"])
(folder / "recommender.txt").write_text(HEADER + "".join(f"{line}\n" for line in requirements))
