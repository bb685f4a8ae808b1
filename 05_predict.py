"""Stage 5: find the bouts in the test videos.

Reads:  WORK/model/ (or --model), DATA/test.csv and the test tracking
Writes: the submission (--out)
"""

import sys

from lib.cli import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
