"""The GRU sequence autoencoder, with a linear classifier on its code."""

import torch
from torch import Tensor, nn

ENCODER_LAYERS = 3


class SequenceAutoencoder(nn.Module):
    def __init__(self, features: int, units: int, classes: int) -> None:
        super().__init__()
        self.encoder = nn.GRU(features, units, ENCODER_LAYERS, batch_first=True, bidirectional=True)
        self.decoder = nn.GRU(1, 2 * units, batch_first=True)
        self.output = nn.Linear(2 * units, features)
        self.classifier = nn.Linear(2 * units, classes)

    def encode(self, clips: Tensor) -> Tensor:
        """[clips, steps, features] -> the code [clips, 2 x units]: the top layer's final state in each direction."""
        _, final = self.encoder(clips)
        return torch.cat([final[-2], final[-1]], dim=1)

    def unroll(self, code: Tensor, steps: int) -> Tensor:
        """The decoder's states [clips, steps, 2 x units]. It is fed zeros, so the code must hold everything."""
        return self.decoder(code.new_zeros(len(code), steps, 1), code[None].contiguous())[0]

    def forward(self, clips: Tensor) -> Tensor:
        """Class logits [clips, classes]."""
        return self.classifier(self.encode(clips))
