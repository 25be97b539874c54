"""A small reader for multi-hop questions, after the Entity-GCN of De Cao et al. (2019)."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import scatter

from scripts.examples.case_studies.wikihop import EDGE_NAMES

HIDDEN_SIZE, LAYER_COUNT = 32, 3
_UNMENTIONED_LOGIT = -30.0


class GatedRGCN(MessagePassing):
    """An R-GCN layer with mean aggregation per relation, and a gate between the update and the old state."""

    def __init__(self) -> None:
        super().__init__(aggr="add")
        self.self_loop, self.relations = (
            nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
            nn.Linear(HIDDEN_SIZE, len(EDGE_NAMES) * HIDDEN_SIZE),
        )
        self.gate = nn.Linear(2 * HIDDEN_SIZE, HIDDEN_SIZE)

    def forward(self, x: Tensor, edge_index: Tensor, edge_type: Tensor) -> Tensor:
        rows, groups = edge_index * len(EDGE_NAMES) + edge_type
        arguments = {"table": self.relations(x).view(-1, HIDDEN_SIZE), "rows": rows}
        weights = 1 / groups.bincount()[groups, None]
        update = self.self_loop(x) + self.propagate(
            edge_index, **arguments, weights=weights, size=(len(x), len(x))
        )
        return x.lerp(update.tanh(), self.gate(torch.cat([update, x], 1)).sigmoid())

    def message(self, table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        return table.index_select(0, rows) * weights


class EntityGCN(nn.Module):
    """Three applications of one R-GCN layer, then max pooling over each candidate's mentions.

    `forward` takes the output of `embed_nodes`, which does not depend on the edges and so is computed once.
    """

    def __init__(self, n_words: int, n_candidates: int) -> None:
        super().__init__()
        self.n_candidates = n_candidates
        self.words = nn.Embedding(n_words + 2, HIDDEN_SIZE, padding_idx=0)
        self.query = nn.LSTM(
            HIDDEN_SIZE, HIDDEN_SIZE // 2, num_layers=2, bidirectional=True, batch_first=True
        )
        self.mention_encoder = nn.Sequential(
            nn.Linear(2 * HIDDEN_SIZE + 1, 2 * HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(2 * HIDDEN_SIZE, HIDDEN_SIZE),
            nn.Tanh(),
        )
        self.conv = GatedRGCN()
        self.score = nn.Sequential(
            nn.Linear(2 * HIDDEN_SIZE, HIDDEN_SIZE), nn.ReLU(), nn.Linear(HIDDEN_SIZE, 1)
        )

    def embed_nodes(self, batch: Batch) -> Tensor:
        query = self.query(self.words(batch.query))[1][0][-2:].transpose(0, 1).flatten(1)
        is_subject = 4.0 * (batch.entity[:, None] < 0)
        return self.mention_encoder(
            torch.cat([self.words(batch.x).sum(1), query[batch.batch], is_subject], 1)
        )

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_type: Tensor, entity: Tensor, batch: Tensor
    ) -> Tensor:
        states = x
        for _ in range(LAYER_COUNT):
            states = self.conv(states, edge_index, edge_type)
        scores = self.score(torch.cat([states, x], 1))[:, 0] - _UNMENTIONED_LOGIT
        slot_count, graph_count = self.n_candidates + 1, int(batch.max()) + 1
        max_scores = scatter(
            scores, batch * slot_count + entity + 1, dim_size=graph_count * slot_count, reduce="max"
        )
        return max_scores.view(graph_count, slot_count)[:, 1:] + _UNMENTIONED_LOGIT

    def compute_logits(self, batch: Batch) -> Tensor:
        return self(self.embed_nodes(batch), batch.edge_index, batch.edge_type, batch.entity, batch.batch)

    @torch.no_grad()
    def encode_graphs(self, graphs: list[Data]) -> list[Data]:
        """Return the graphs with mention vectors as `x`, the input that is explained."""
        node_features = self.embed_nodes(Batch.from_data_list(graphs)).split(
            [graph.num_nodes for graph in graphs]
        )
        return [Data(**graph.to_dict() | {"x": x}) for graph, x in zip(graphs, node_features, strict=True)]
