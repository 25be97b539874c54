"""The type for node attributes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Attributes:
    """Attributes of one graph's nodes, used only to name dimensions.

    Attributes
    ----------
    names
        The name of each attribute: a word, a numeric column, or `column=value`.
    values
        Of shape (n_nodes, n_attributes), with rows in the graph's order. Words and categories are 0 or 1.
    notes
        What the reader could not match or left out, as short phrases.
    known
        A mask of the nodes that the input describes; the other rows are empty. None means all nodes.

    Examples
    --------
    >>> Attributes(["age"], sparse.csr_array([[30.0], [40.0]])).values.shape
    (2, 1)
    """

    names: list[str]
    values: sparse.csr_array
    notes: tuple[str, ...] = ()
    known: NDArray[np.bool_] | None = None
