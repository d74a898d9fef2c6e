"""Where data lives when no setting says otherwise."""

import os
from pathlib import Path

from platformdirs import user_data_path


def default_home() -> Path:
    return Path(os.environ.get("STORMREC_HOME") or user_data_path("stormrec"))
