"""Alternatives to the GAT, the Squeezeformer and FiLM. Each takes and returns what the module it replaces does."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..model import FiLM, without_padding
from ..pose.columns import Point

SPINE = ("nose", "head", "neck", "body_center", "tail_base", "tail_midpoint", "tail_tip")


def _bones(points: list[Point]) -> Tensor:
    """[N, N]: the spine's nodes in a chain, the ears at its front, and all else at the body's center."""
    joined = torch.eye(len(points))
    for i, (role, node) in enumerate(points):
        ahead = (
            [(role, other) for other in SPINE[: SPINE.index(node)] if (role, other) in points] if node in SPINE else []
        )
        anchor = ahead[-1] if ahead else (role, "nose" if node.startswith(("ear", "nose")) else "body_center")
        joined[i, points.index(anchor)] = joined[points.index(anchor), i] = 1
    return joined


class NodeMLP(nn.Module):
    """All nodes as one flat vector."""

    def __init__(self, points: list[Point], channels: int, width: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width if i else len(points) * channels, width) for i in range(layers))

    def forward(self, nodes: Tensor, xy: Tensor, present: Tensor) -> Tensor:
        h = (nodes * present[..., None]).flatten(2)
        for layer in self.layers:
            h = F.elu(layer(h))
        return h


class STGCN(nn.Module):
    """Graph convolution, then a convolution over three steps. The adjacency is learnt, on top of the bones or alone."""

    bones: Tensor

    def __init__(self, points: list[Point], channels: int, width: int, layers: int, fixed_adjacency: bool) -> None:
        super().__init__()
        skeleton = _bones(points) if fixed_adjacency else torch.eye(len(points))
        self.register_buffer("bones", F.normalize(skeleton, p=1), persistent=False)
        self.learnt = nn.Parameter(0.01 * torch.randn(layers, len(points), len(points)))
        self.project = nn.ModuleList(nn.Linear(width if i else channels, width) for i in range(layers))
        self.in_time = nn.ModuleList(nn.Conv2d(width, width, (3, 1), padding=(1, 0)) for _ in range(layers))

    def forward(self, nodes: Tensor, xy: Tensor, present: Tensor) -> Tensor:
        h, here = nodes, present[..., None]
        for learnt, project, in_time in zip(self.learnt, self.project, self.in_time):
            h = F.elu((self.bones + learnt) @ (project(h) * here)) * here
            h = F.elu(in_time(h.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        return (h * here).sum(2) / here.sum(2).clamp(min=1)


class MultiScaleCNN(nn.Module):
    """Residual blocks of parallel convolutions over 3, 7 and 15 steps."""

    def __init__(self, width: int, blocks: int, dropout: float) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(blocks))
        self.scales = nn.ModuleList(
            nn.Conv1d(width, width // 3, kernel, padding=kernel // 2) for _ in range(blocks) for kernel in (3, 7, 15)
        )
        self.mix = nn.ModuleList(nn.Linear(width // 3 * 3, width) for _ in range(blocks))
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, valid: Tensor | None) -> Tensor:
        for i, (norm, mix) in enumerate(zip(self.norms, self.mix)):
            h = without_padding(norm(x), valid).mT
            x = x + self.dropout(mix(F.gelu(torch.cat([self.scales[3 * i + k](h) for k in range(3)], dim=1).mT)))
        return x


class WaveNet(nn.Module):
    """Gated convolutions with doubling dilation. Not causal, since the whole recording is at hand."""

    def __init__(self, width: int, blocks: int, dropout: float) -> None:
        super().__init__()
        self.gates = nn.ModuleList(nn.Conv1d(width, 2 * width, 3, padding=2**i, dilation=2**i) for i in range(blocks))
        self.mix = nn.ModuleList(nn.Linear(width, width) for _ in range(blocks))
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, valid: Tensor | None) -> Tensor:
        for gate, mix in zip(self.gates, self.mix):
            signal, opening = gate(without_padding(x, valid).mT).mT.chunk(2, dim=-1)
            x = x + self.dropout(mix(signal.tanh() * opening.sigmoid()))
        return x


class NoContext(nn.Module):
    """FiLM that is told of no lab and no animal."""

    def __init__(self, width: int, context: int, dropout: float) -> None:
        super().__init__()
        self.film = FiLM(width, context, dropout)

    def forward(self, h: Tensor, context: Tensor) -> Tensor:
        return self.film(h, context * 0)


class Concatenation(nn.Module):
    def __init__(self, width: int, context: int, dropout: float) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.Linear(width + context, width), nn.LeakyReLU(), nn.Dropout(dropout))

    def forward(self, h: Tensor, context: Tensor) -> Tensor:
        return h + self.mix(torch.cat([h, context[:, None].expand(-1, h.shape[1], -1)], dim=-1))


class Gated(nn.Module):
    """Each channel chooses between the motion and the context."""

    def __init__(self, width: int, context: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Linear(context, width), nn.Dropout(dropout))
        self.gate = nn.Linear(2 * width, width)

    def forward(self, h: Tensor, context: Tensor) -> Tensor:
        other = self.project(context)[:, None].expand_as(h)
        opening = self.gate(torch.cat([h, other], dim=-1)).sigmoid()
        return opening * h + (1 - opening) * other


class CrossAttention(nn.Module):
    """Each step attends to four tokens made from the context."""

    def __init__(self, width: int, context: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Linear(context, 8 * width), nn.Dropout(dropout))
        self.query = nn.Linear(width, width)

    def forward(self, h: Tensor, context: Tensor) -> Tensor:
        keys, values = self.project(context).unflatten(-1, (2, 4, -1)).unbind(1)
        return h + F.scaled_dot_product_attention(self.query(h), keys, values)


Builders = dict[str, Callable[..., nn.Module]]
SPATIAL: Builders = {
    "mlp": NodeMLP,
    "stgcn": partial(STGCN, fixed_adjacency=True),
    "stgcn_free": partial(STGCN, fixed_adjacency=False),
}
TEMPORAL: Builders = {"multiscale_cnn": MultiScaleCNN, "wavenet": WaveNet}
FUSION: Builders = {"concatenation": Concatenation, "gated": Gated, "attention": CrossAttention, "none": NoContext}
