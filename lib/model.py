"""Ego-GAT-SqueezeNet: graph attention over two skeletons, a Squeezeformer over time, FiLM for lab and animal.

Shapes: B windows, T steps, N nodes of both animals, C features a node, G graph width, D width.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MASKED = -1e4  # an attention score that softmax turns to 0, and that float16 can hold
OFFSET_GAIN = 8.0  # lets embeddings that start at 0 reach the size of "unknown" within a short training


class Pointwise(nn.Linear):
    """A linear layer on each step of [B, T, in]. In float32, a CPU does it up to twice as fast as a convolution."""

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cuda or x.dtype != torch.float32 or torch.is_autocast_enabled("cpu"):
            return super().forward(x)
        channels_last = x[:, None].permute(0, 3, 1, 2)
        # Dilating a 1 x 1 kernel changes nothing, but keeps torch from handing it back to its linear layer's routine.
        y = F.conv2d(channels_last, self.weight[..., None, None], self.bias, dilation=2)
        return y.permute(0, 2, 3, 1).squeeze(1)


class GraphAttention(nn.Module):
    """One GAT layer on a fully connected graph. Distance biases each edge; absent nodes are not attended to."""

    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(in_width, width, bias=False)
        self.score = nn.Linear(width, 2, bias=False)  # a . [Wh_i | Wh_j], as one term from each end of the edge
        self.distance_weight = nn.Parameter(torch.tensor(-2.0))

    def forward(self, nodes: Tensor, identity: Tensor | float, distance: Tensor, absent: Tensor) -> Tensor:
        """Edges are [N, N, BT]: with the long axis last, a CPU does them several times as fast."""
        h = self.project(nodes) + identity  # [BT, N, G]
        own, neighbour = transposed(self.score(h).flatten(1)).unflatten(0, (-1, 2)).unbind(1)  # [N, BT]
        edges = F.leaky_relu(own[:, None] + (neighbour + absent)[None], 0.2)
        attention = (edges + distance * self.distance_weight).softmax(1).to(h.dtype)
        attention = transposed(attention.flatten(0, 1)).unflatten(1, edges.shape[:2])  # [BT, N, N]
        return F.elu(h + attention @ h)  # adding h keeps the nodes from blurring into one


class GAT(nn.Module):
    """Both skeletons of a step -> one vector."""

    def __init__(self, nodes: int, channels: int, width: int, layers: int) -> None:
        super().__init__()
        self.identity = nn.Parameter(0.5 * torch.randn(nodes, width))  # which part, of which animal
        self.layers = nn.ModuleList(GraphAttention(width if i else channels, width) for i in range(layers))

    def forward(self, nodes: Tensor, xy: Tensor, present: Tensor) -> Tensor:
        """nodes [B, T, N, C], xy [B, T, N, 2], present [B, T, N] -> [B, T, G]"""
        h, here = nodes.flatten(0, 1), present.flatten(0, 1)
        x, y = (transposed(xy[..., axis].flatten(0, 1)) for axis in range(2))
        distance = ((x[:, None] - x).square() + (y[:, None] - y).square()).sqrt()  # [N, N, BT]
        absent = transposed((1 - here) * MASKED)
        for i, layer in enumerate(self.layers):
            h = layer(h, 0.0 if i else self.identity.to(h.dtype), distance, absent)
        share = here / here.sum(-1, keepdim=True).clamp(min=1)
        return (share[..., None] * h).sum(1).reshape(*nodes.shape[:2], -1)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = Pointwise(width, 3 * width)
        self.out = Pointwise(width, width)

    def forward(self, x: Tensor, valid: Tensor | None) -> Tensor:
        q, k, v = (part.transpose(1, 2) for part in self.qkv(x).unflatten(-1, (3, self.heads, -1)).unbind(2))
        mask = None if valid is None else valid[:, None, None, :]
        if x.is_cuda:
            attended = F.scaled_dot_product_attention(q, k, v, mask)
        else:  # on short windows a CPU does the plain form several times as fast as the fused one
            scores = (q * q.shape[-1] ** -0.5) @ k.mT
            attended = (scores if mask is None else scores + ~mask * MASKED).softmax(-1).to(v.dtype) @ v
        return self.out(attended.transpose(1, 2).flatten(2))


class ConvFFN(nn.Module):
    """Pointwise, depthwise, pointwise. The depthwise convolution is what tells the network the order of steps."""

    def __init__(self, width: int, hidden: int, kernel: int) -> None:
        super().__init__()
        self.expand = Pointwise(width, hidden)
        # As a 2-D convolution it takes [B, T, hidden] as it lies in memory (channels last), without a transpose.
        self.depthwise = nn.Conv2d(hidden, hidden, (1, kernel), padding=(0, kernel // 2), groups=hidden)
        self.contract = Pointwise(hidden, width)

    def forward(self, x: Tensor, valid: Tensor | None) -> Tensor:
        h = without_padding(F.gelu(self.expand(x)), valid)
        h = self.depthwise(h[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(1)
        return self.contract(F.gelu(h))


class SqueezeformerBlock(nn.Module):
    def __init__(self, width: int, heads: int, expansion: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.attention_norm, self.attention = nn.LayerNorm(width), SelfAttention(width, heads)
        self.ffn_norm, self.ffn = nn.LayerNorm(width), ConvFFN(width, expansion * width, kernel)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, valid: Tensor | None) -> Tensor:
        x = x + self.dropout(self.attention(self.attention_norm(x), valid))
        return x + self.dropout(self.ffn(self.ffn_norm(x), valid))


class Squeezeformer(nn.Module):
    """A temporal U-Net: the middle half of the blocks run at half rate."""

    def __init__(self, width: int, blocks: int, heads: int, expansion: int, kernel: int, dropout: float) -> None:
        super().__init__()
        counts = blocks // 4, blocks - blocks // 4 - (blocks + 1) // 4, (blocks + 1) // 4
        self.before, self.middle, self.after = (
            nn.ModuleList(SqueezeformerBlock(width, heads, expansion, kernel, dropout) for _ in range(count))
            for count in counts
        )
        self.squeeze = Pointwise(2 * width, width)
        self.restore = Pointwise(width, 2 * width)

    def forward(self, x: Tensor, valid: Tensor | None) -> Tensor:
        """[B, T, D] -> [B, T, D]"""
        windows, steps, width = x.shape
        for block in self.before:
            x = block(x, valid)
        half = self.squeeze(F.pad(without_padding(x, valid), (0, 0, 0, steps % 2)).reshape(windows, -1, 2 * width))
        half_valid = None if valid is None else valid[:, ::2].contiguous()  # a strided mask turns off fused attention
        for block in self.middle:
            half = block(half, half_valid)
        x = x + self.restore(half).reshape(windows, -1, width)[:, :steps]
        for block in self.after:
            x = block(x, valid)
        return x


class FiLM(nn.Module):
    """Scale and shift each channel by who was recorded, and where. It starts as scale 1 and shift 0."""

    def __init__(self, width: int, context: int, dropout: float) -> None:
        super().__init__()
        last = nn.Linear(context, 2 * width)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.generate = nn.Sequential(nn.Linear(context, context), nn.LeakyReLU(), nn.Dropout(dropout), last)
        self.out = Pointwise(width, width)

    def scale_and_shift(self, context: Tensor) -> tuple[Tensor, Tensor]:
        gamma, beta = self.generate(context)[:, None].chunk(2, dim=-1)
        return 1 + gamma.tanh(), beta

    def forward(self, h: Tensor, context: Tensor) -> Tensor:
        """[B, T, D], [B, context] -> [B, T, D]"""
        scale, shift = self.scale_and_shift(context)
        return h + self.out(scale * h + shift)


class Context(nn.Module):
    """Embeddings of the lab, the agent and the target, each an offset from "unknown", which has index 0.

    So an animal that training never meets is exactly an unknown one.
    """

    def __init__(self, labs: int, subjects: int, width: int) -> None:
        super().__init__()
        self.unknown = nn.Parameter(torch.randn(width))
        self.lab = nn.Embedding(labs + 1, width - 2 * (width // 4), padding_idx=0)
        self.subject = nn.Embedding(subjects + 1, width // 4, padding_idx=0)
        nn.init.zeros_(self.lab.weight)
        nn.init.zeros_(self.subject.weight)

    def forward(self, ids: Tensor) -> Tensor:
        """[B, 3] -> [B, width]"""
        offsets = torch.cat([self.lab(ids[:, 0]), self.subject(ids[:, 1:]).flatten(1)], dim=-1)
        return self.unknown + offsets * OFFSET_GAIN


class Network(nn.Module):
    """Features -> a logit for each action at each step.

    A row of features is N x C node values, then the flat ones. A node's first two values are its position, and its
    last says whether it is present. An `optional` flat value is 0 where its point or landmark is not there.
    """

    mean: Tensor
    scale: Tensor
    optional: Tensor

    def __init__(
        self,
        spatial: nn.Module,
        temporal: nn.Module,
        context: Context,
        fusion: nn.Module,
        *,
        graph: tuple[int, int],
        optional: list[bool],
        graph_width: int,
        width: int,
        outputs: int,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.graph = graph
        self.input_dropout = nn.Dropout(input_dropout)
        features = graph[0] * graph[1] + len(optional)
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.register_buffer("optional", torch.tensor(optional), persistent=False)
        places = [i for i, is_optional in enumerate(optional) if is_optional]
        self.around_optional = slice(places[0], places[-1] + 1) if places else slice(0)
        self.spatial = spatial
        self.from_graph = nn.Linear(graph_width, width)
        self.from_pair = Pointwise(len(optional), width)
        self.temporal, self.norm = temporal, nn.LayerNorm(width)
        self.context, self.fusion = context, fusion
        self.head = nn.Linear(width, outputs)

    def tokens(self, features: Tensor) -> Tensor:
        """[B, T, features] -> [B, T, D]"""
        split = self.graph[0] * self.graph[1]
        raw, pair = features[..., :split], features[..., split:]
        mean, scale = self.mean.to(features.dtype), self.scale.to(features.dtype)
        nodes = ((raw - mean[:split]) * scale[:split]).unflatten(-1, self.graph)
        raw = raw.unflatten(-1, self.graph)
        skeletons = self.spatial(nodes, raw[..., :2], raw[..., -1].contiguous())
        gain = self.input_dropout(scale[split:].expand(len(pair), 1, -1))  # a value is dropped for a whole window
        flat = torch.addcmul(-mean[split:] * gain, pair, gain)
        among = self.around_optional
        flat[..., among] *= pair[..., among].abs().add_(~self.optional[among]).sign_()  # a CPU is slow with masks
        return self.from_graph(skeletons) + self.from_pair(flat)

    def logits(self, tokens: Tensor, ids: Tensor, valid: Tensor | None = None) -> Tensor:
        """[B, T, D] -> [B, T, outputs]. `valid` [B, T] is False on padding, which comes last."""
        return self.head(self.fusion(self.norm(self.temporal(tokens, valid)), self.context(ids)))

    def forward(self, features: Tensor, ids: Tensor, valid: Tensor | None = None) -> Tensor:
        return self.logits(self.tokens(features), ids, valid)


def without_padding(x: Tensor, valid: Tensor | None) -> Tensor:
    return x if valid is None else x * valid[..., None]


def transposed(x: Tensor) -> Tensor:
    return x.T.contiguous()
