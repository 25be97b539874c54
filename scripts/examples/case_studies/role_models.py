"""Small semantic role labelers on dependency trees, after Marcheggiani and Titov (2017)."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import to_dense_batch

from scripts.examples.case_studies.propositions import Encoder

HIDDEN_SIZE = 96


class SyntacticConv(MessagePassing):
    """A weight per direction, a bias per label and a sigmoid gate per message, with a separate self-loop."""

    def __init__(self, n_types: int) -> None:
        super().__init__(aggr="add")
        self.self_loop, self.directions = (
            nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
            nn.Linear(HIDDEN_SIZE, 2 * (HIDDEN_SIZE + 1), bias=False),
        )
        self.biases = nn.Embedding(n_types, HIDDEN_SIZE + 1)
        nn.init.normal_(self.biases.weight, std=0.3)

    def forward(self, x: Tensor, edge_index: Tensor, edge_type: Tensor) -> Tensor:
        table = self.directions(x).view(-1, HIDDEN_SIZE + 1)
        aggregate = self.propagate(edge_index, table=table, edge_type=edge_type, size=(len(x), len(x)))
        return (self.self_loop(x) + aggregate).relu()

    def message(self, table: Tensor, edge_index_j: Tensor, edge_type: Tensor) -> Tensor:
        messages = table.index_select(0, 2 * edge_index_j + edge_type % 2) + self.biases(edge_type)
        values, gate = messages.split([HIDDEN_SIZE, 1], 1)
        return values * gate.sigmoid()


class RoleLabeler(nn.Module):
    """Classifies the role of each predicate-token link, by a BiLSTM and one GNN layer, or two GNN layers.

    `forward` takes the output of `embed_nodes`, which does not depend on the edges and so is computed once.
    """

    def __init__(self, encoder: Encoder, lstm: bool) -> None:
        super().__init__()
        sizes = len(encoder.words) + 1, len(encoder.tags) + 1, len(encoder.lemmas) + 2
        self.embeddings = nn.ModuleList(nn.Embedding(size, HIDDEN_SIZE // 3) for size in sizes)
        for embedding in self.embeddings[::2]:
            nn.init.normal_(embedding.weight, std=0.2)
        self.predicate_embedding = nn.Parameter(torch.randn(HIDDEN_SIZE))
        self.lstm = (
            nn.LSTM(HIDDEN_SIZE, HIDDEN_SIZE // 2, bidirectional=True, batch_first=True) if lstm else None
        )
        self.convs = nn.ModuleList(SyntacticConv(len(encoder.edge_names)) for _ in range(1 if lstm else 2))
        self.dropout = nn.Dropout(0.2)
        self.head = nn.Sequential(
            nn.Linear(2 * HIDDEN_SIZE, HIDDEN_SIZE), nn.ReLU(), nn.Linear(HIDDEN_SIZE, len(encoder.roles) + 1)
        )

    def embed_nodes(self, batch: Batch) -> Tensor:
        x = torch.cat([embed(column) for embed, column in zip(self.embeddings, batch.x.T, strict=True)], 1)
        x = self.dropout(x + self.predicate_embedding * (batch.x[:, 2:] > 0))
        if self.lstm is None:
            return x
        padded, is_token = to_dense_batch(x, batch.batch)
        packed = nn.utils.rnn.pack_padded_sequence(padded, is_token.sum(1), True, enforce_sorted=False)
        return nn.utils.rnn.pad_packed_sequence(self.lstm(packed)[0], True)[0][is_token]

    def forward(self, x: Tensor, edge_index: Tensor, edge_type: Tensor, edge_label_index: Tensor) -> Tensor:
        for conv in self.convs:
            x = conv(x, edge_index, edge_type)
        return self.head(torch.cat([x.index_select(0, endpoints) for endpoints in edge_label_index], 1))

    def compute_logits(self, batch: Batch) -> Tensor:
        return self(self.embed_nodes(batch), batch.edge_index, batch.edge_type, batch.edge_label_index)

    @torch.no_grad()
    def build_forest(self, graphs: list[Data]) -> Data:
        """Return the disjoint union of the trees with token vectors as `x`, the input that is explained."""
        batch = Batch.from_data_list(graphs)
        batches = [Batch.from_data_list(graphs[start : start + 256]) for start in range(0, len(graphs), 256)]
        fields = {name: batch[name] for name in ("edge_index", "edge_type", "edge_label_index", "y")}
        return Data(x=torch.cat([self.embed_nodes(sub_batch) for sub_batch in batches]), **fields)
