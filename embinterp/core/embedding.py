"""The embedding type."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from embinterp.core.node_ids import NodeIndexMixin
from embinterp.errors import InputError
from embinterp.utils.formatting import format_names


@dataclass(frozen=True, eq=False, repr=False)
class Embedding(NodeIndexMixin):
    """One vector per node.

    Attributes
    ----------
    ids
        The id of each row.
    vectors
        The matrix of shape (n_nodes, n_dims), which may be memory-mapped.

    Examples
    --------
    >>> Embedding(["a", "b"], np.eye(2))["b"].tolist()
    [0.0, 1.0]
    """

    ids: list[str]
    vectors: NDArray[np.floating]

    def __post_init__(self) -> None:
        if self.vectors.ndim != 2 or len(self.vectors) != len(self.ids):
            raise InputError(f"{len(self.ids):,} ids need one row each, got shape {self.vectors.shape}")

    @property
    def n_dims(self) -> int:
        return self.vectors.shape[1]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, node: object) -> NDArray[np.floating]:
        """Return the vector of the node with this id."""
        return self.vectors[self.rows([node])[0]]

    def __contains__(self, node: object) -> bool:
        return bool(self.find([node])[0] >= 0)

    def reindex(self, ids: list[str]) -> Embedding:
        """Select and reorder the vectors.

        Parameters
        ----------
        ids
            The ids of the result, in order.

        Returns
        -------
        Embedding

        Raises
        ------
        InputError
            If an id has no vector.
        """
        if ids is self.ids or ids == self.ids:
            return self
        rows = self.find(ids)
        missing = [ids[i] for i in np.flatnonzero(rows < 0)]
        if missing:
            raise InputError(
                f"{len(missing):,} of {len(ids):,} nodes have no vector: {format_names(missing)}"
            )
        return Embedding(ids, self.vectors[rows])

    def __repr__(self) -> str:
        return f"<Embedding: {len(self):,} nodes, {self.n_dims} dimensions>"
