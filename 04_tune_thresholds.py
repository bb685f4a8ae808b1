"""Stage 4: choose thresholds on the held-out videos, score them, and finish the model.

Reads:  WORK/trained/
Writes: WORK/model/, and WORK/runs/ with the held-out scores
"""

import sys

from lib.cli import main

if __name__ == "__main__":
    sys.exit(main(["tune", *sys.argv[1:]]))
