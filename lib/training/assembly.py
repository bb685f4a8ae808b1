"""Put a network together from settings."""

from ..ablation import networks as other
from ..config import Settings
from ..data.catalogue import Vocabulary
from ..model import GAT, Context, FiLM, Network, Squeezeformer
from ..pose.columns import GRAPH_NODES, NODE, column_count


def build_network(s: Settings, vocabulary: Vocabulary) -> Network:
    graph = (GRAPH_NODES, len(NODE))
    spatial = (GAT if s.spatial == "gat" else other.SPATIAL[s.spatial])(*graph, s.graph_width, s.graph_layers)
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
        features=column_count(s.sightings),
        graph_width=s.graph_width,
        width=s.width,
        outputs=len(vocabulary.actions),
    )
