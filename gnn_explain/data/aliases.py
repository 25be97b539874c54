"""The types of the data and target arguments of public calls."""

from collections.abc import Sequence

from numpy.typing import ArrayLike
from torch import Tensor
from torch_geometric.data import Data, Dataset, HeteroData

type GraphData = Data | HeteroData | Sequence[Data | HeteroData] | Dataset
"""One graph; for graph tasks, also a list, a data set or a `Batch`."""

type Indices = ArrayLike | Tensor
"""Indices, a boolean mask, or node pairs for links."""

type TargetSelection = Indices | tuple[str | tuple[str, str, str], Indices]
"""Targets; in a heterogeneous graph, preceded by their node or edge type."""
