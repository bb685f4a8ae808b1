"""Stage 1: map each lab's body parts onto one skeleton, clean the tracks, and read the labels.

Reads:  DATA/train.csv, test.csv, dataset.toml, the tracking and the annotations
Writes: WORK/pose/ and WORK/catalogue.json
"""

import sys

from lib.cli import main

if __name__ == "__main__":
    sys.exit(main(["preprocess", *sys.argv[1:]]))
