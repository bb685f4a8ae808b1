"""Start a network from another's weights."""

from torch import Tensor

from ..model import Network
from ..vocabulary import Vocabulary

BY_COLUMN = ("mean", "scale", "from_pair.weight")


def take_weights(network: Network, vocabulary: Vocabulary, weights: dict[str, Tensor], theirs: Vocabulary) -> None:
    """Copy everything, normalisation included. Rows that stand for an action, lab or animal are matched by name.

    Sightings that only this network reads start with no weight, and those that only the other read are left out.
    """
    named = {
        "head.weight": (vocabulary.actions, theirs.actions),
        "head.bias": (vocabulary.actions, theirs.actions),
        "context.lab.weight": (["", *vocabulary.labs], ["", *theirs.labs]),
        "context.subject.weight": (["", *vocabulary.subjects], ["", *theirs.subjects]),
    }
    for key, tensor in network.state_dict().items():
        if key in named:
            ours, other = named[key]
            for row, name in enumerate(ours):
                if name in other:
                    tensor[row] = weights[key][other.index(name)]
        elif key in BY_COLUMN:
            shared = min(tensor.shape[-1], weights[key].shape[-1])
            tensor[..., :shared] = weights[key][..., :shared]
            if key == "from_pair.weight":
                tensor[..., shared:] = 0
        else:
            tensor.copy_(weights[key])
