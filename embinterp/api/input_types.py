"""The types of the inputs that public calls accept."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from scipy import sparse
    from torch_geometric.data import Data

    from embinterp.core.graph import Graph

type GraphLike = str | PathLike[str] | Graph | nx.Graph | sparse.sparray | Data | pd.DataFrame | Iterable[Any]
