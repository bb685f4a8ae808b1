"""Put a network together from settings."""

from ..ablation import networks as other
from ..config import Settings
from ..data.catalogue import Vocabulary
from ..model import GAT, Context, FiLM, Network, Squeezeformer
from ..pose.columns import Inputs


def build_network(s: Settings, inputs: Inputs, vocabulary: Vocabulary) -> Network:
    graph = len(inputs.points), len(inputs.graph) // len(inputs.points)
    spatial = (
        GAT(*graph, s.graph_width, s.graph_layers)
        if s.spatial == "gat"
        else other.SPATIAL[s.spatial](inputs.points, graph[1], s.graph_width, s.graph_layers)
    )
    temporal = (
        Squeezeformer(s.width, s.blocks, s.heads, s.expansion, s.kernel, s.dropout)
        if s.temporal == "squeezeformer"
        else other.TEMPORAL[s.temporal](s.width, s.blocks, s.dropout)
    )
    fusion = (FiLM if s.fusion == "film" else other.FUSION[s.fusion])(s.width, s.context, s.dropout)
    return Network(
        spatial,
        temporal,
        Context(len(vocabulary.labs), len(vocabulary.subjects), s.context),
        fusion,
        graph=graph,
        optional=[column.optional for column in inputs.columns[len(inputs.graph) :]],
        graph_width=s.graph_width,
        width=s.width,
        outputs=len(vocabulary.actions),
        input_dropout=s.input_dropout,
    )
