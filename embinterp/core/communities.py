"""The type for reference communities."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Communities:
    """Named sets of one graph's nodes, for scoring and naming only. A node may be in none, or in several.

    Attributes
    ----------
    names
        The name of each community.
    membership
        Boolean, of shape (n_nodes, n_communities), with rows in the graph's order.
    source
        The origin: `leiden`, `louvain`, `labels` or a file's name.
    notes
        What the reader could not match, as short phrases.

    Examples
    --------
    >>> Communities.from_labels([0, 0, 1, -1], ["x", "y"]).sizes.tolist()
    [2, 1]
    """

    names: list[str]
    membership: sparse.csr_array
    source: str = "labels"
    notes: tuple[str, ...] = ()

    @classmethod
    def from_labels(
        cls, labels: ArrayLike, names: list[str] | None = None, source: str = "labels"
    ) -> Communities:
        """Build disjoint communities.

        Parameters
        ----------
        labels
            The community index of each node, or -1 for none.
        names
            The name of each community, by default its index.
        source
            The origin of the labels.

        Returns
        -------
        Communities
        """
        indices = np.asarray(labels)
        if names is None:
            names = [str(index) for index in range(indices.max(initial=-1) + 1)]
        rows = np.flatnonzero(indices >= 0)
        entries = (np.ones(len(rows), dtype=bool), (rows, indices[rows]))
        return cls(names, sparse.csr_array(entries, shape=(len(indices), len(names))), source)

    @property
    def sizes(self) -> NDArray[np.intp]:
        """The number of nodes in each community."""
        return np.bincount(self.membership.indices, minlength=len(self.names))

    @property
    def overlapping(self) -> bool:
        return bool((np.diff(self.membership.indptr) > 1).any())

    def labels(self) -> NDArray[np.intp]:
        """Return the index of each node's first community, or -1 for none."""
        indptr = self.membership.indptr
        is_labeled = np.diff(indptr) > 0
        labels = np.full(len(is_labeled), -1, dtype=np.intp)
        labels[is_labeled] = self.membership.indices[indptr[:-1][is_labeled]]
        return labels
