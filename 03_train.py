"""Stage 3: train the network (GAT, Squeezeformer, FiLM), beside videos that it holds out.

Reads:  WORK/features/
Writes: WORK/trained/: weights, training curves and held-out probabilities
"""

import sys

from lib.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
