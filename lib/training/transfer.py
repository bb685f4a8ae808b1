"""Start a network from another's weights."""

from torch import Tensor

from ..model import Network
from ..vocabulary import Vocabulary


def take_weights(network: Network, vocabulary: Vocabulary, weights: dict[str, Tensor], theirs: Vocabulary) -> None:
    """Copy everything, normalisation included. Rows that stand for an action, lab or animal are matched by name."""
    named = {
        "head.weight": (vocabulary.actions, theirs.actions),
        "head.bias": (vocabulary.actions, theirs.actions),
        "context.lab.weight": (["", *vocabulary.labs], ["", *theirs.labs]),
        "context.subject.weight": (["", *vocabulary.subjects], ["", *theirs.subjects]),
    }
    for key, tensor in network.state_dict().items():
        if key not in named:
            tensor.copy_(weights[key])
            continue
        ours, other = named[key]
        for row, name in enumerate(ours):
            if name in other:
                tensor[row] = weights[key][other.index(name)]
