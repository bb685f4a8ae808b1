"""Stage 2: compute egocentric features for each scored pair of animals.

Reads:  WORK/pose/ and WORK/catalogue.json
Writes: WORK/features/
"""

import sys

from lib.cli import main

if __name__ == "__main__":
    sys.exit(main(["features", *sys.argv[1:]]))
