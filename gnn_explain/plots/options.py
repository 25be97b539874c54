"""The keyword arguments of `Explanation.plot`. This module imports no plotting library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike
    from rdkit.Chem import Mol

type Names = Sequence[str] | Mapping[str, Sequence[str]]
"""One name per index, or in a heterogeneous graph one such sequence per node type."""

type Positions = (
    ArrayLike | Mapping[int, ArrayLike] | Mapping[tuple[str, int], ArrayLike] | Mapping[str, ArrayLike]
)
"""One row of coordinates per node, a mapping from nodes to coordinates, or one array per node type."""

type MoleculeLike = str | Mol
"""A SMILES string or an RDKit molecule, with atoms in the order of the graph's nodes."""


class PlotOptions(TypedDict, total=False):
    """Keyword arguments of `Explanation.plot`.

    Attributes
    ----------
    hops, max_nodes
        Draw the `max_nodes` (by default 40) most important nodes within `hops` of the target. A molecule is
        drawn whole.
    class_names, node_names
        Names by index. In a heterogeneous graph, `node_names` may map each node type to its names.
    pos
        Coordinates in place of the computed layout: an array with one row per node, a mapping from nodes to
        coordinates, or a mapping from node types to arrays. The first two coordinates are used.
    molecule
        A SMILES string or an RDKit molecule. The scores are then drawn on its structural formula.
    ax
        The axes to draw on. By default, those of a new figure.
    """

    hops: int | None
    max_nodes: int
    class_names: Sequence[str] | None
    node_names: Names | None
    pos: Positions | None
    molecule: MoleculeLike | None
    ax: Axes | None
