"""What the spout and the bolts share: speaking Storm's multilang protocol safely and fast."""

import sys

from multilang import process

# Before stormrec or any library is imported. `sparse` imports the components too, but runs none.
IN_WORKER = "streamparse.run" in sys.modules
STORM_OUTPUT = process.take_stdout() if IN_WORKER else sys.stdout
if IN_WORKER:
    process.start_lean()
    process.use_shipped_code()
