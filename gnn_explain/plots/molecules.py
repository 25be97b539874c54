"""The geometry of a structural formula, computed with RDKit (the extra `rdkit`)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from embinterp.errors import MissingDependencyError
from gnn_explain.errors import InputError
from gnn_explain.plots.options import MoleculeLike
from gnn_explain.plots.protocols import Array, ExplanationLike

if TYPE_CHECKING:
    from rdkit.Chem import Mol

_RDKIT_BOND_LENGTH = 1.5
_LABEL_CLEARANCE = 0.27
_LINE_SPACING = 0.17
_BOND_TYPES = {1: "SINGLE", 1.5: "AROMATIC", 2: "DOUBLE", 3: "TRIPLE"}
_BOND_SYMBOLS = {1: "–", 1.5: "–", 2: "=", 3: "≡"}
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_SUPERSCRIPTS = str.maketrans("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻")


@dataclass(frozen=True, eq=False)
class Structure:
    """A structural formula with bonds of length 1. Positions are x + iy.

    Attributes
    ----------
    points, elements, labels
        Each atom's position, its element symbol, and its label with hydrogens and charge ("" for carbon).
    lines, is_dashed
        The two ends of each line, and whether it is the inner line of an aromatic bond.
    bond_orders
        For each bonded pair of atoms, in both orders, the bond order, which is 1.5 if aromatic.
    """

    points: Array
    elements: list[str]
    labels: list[str]
    lines: Array
    is_dashed: Array
    bond_orders: dict[tuple[int, int], float]

    def format_bond(self, u: int, v: int, first_name: str, second_name: str) -> str:
        """Join two names by the symbol of the bond between atoms `u` and `v`, as in `N=O`."""
        order = self.bond_orders.get((u, v), 0)
        return first_name + _BOND_SYMBOLS.get(order, " … ") + second_name + " (aromatic)" * (order == 1.5)


def build_molecule(elements: Sequence[str], edge_index: ArrayLike, bond_orders: ArrayLike = 1) -> Mol:
    """Build an RDKit molecule from a graph that has no SMILES string, without adding hydrogens.

    Parameters
    ----------
    elements
        The element symbol of each node.
    edge_index : array of shape (2, n_edges)
        The bonds, in one direction or in both.
    bond_orders
        1, 2, 3 or 1.5 (aromatic), for each edge or for all.

    Returns
    -------
    rdkit.Chem.Mol
        The value for `molecule=` of `Explanation.plot`, or an item of `molecules=` of `report`.

    Raises
    ------
    InputError
        If an element, a node index or a bond order is invalid.
    MissingDependencyError
        If RDKit is not installed.

    Examples
    --------
    >>> build_molecule(["C", "O"], [[0, 1], [1, 0]], [2, 2]).GetBondWithIdx(0).GetBondTypeAsDouble()
    2.0
    """
    chem = _import_rdkit()
    pairs, orders = np.asarray(edge_index).T, np.asarray(bond_orders, float)
    if orders.shape not in ((), (len(pairs),)) or not np.isin(orders, list(_BOND_TYPES)).all():
        raise InputError(f"bond_orders must have one of 1, 1.5, 2 and 3 for each of the {len(pairs):,} edges")
    if pairs.size and not 0 <= pairs.min() <= pairs.max() < len(elements):
        raise InputError(f"edge_index has node {pairs.max()}, but elements has {len(elements):,} symbols")
    table = chem.GetPeriodicTable()
    if unknown := set(elements) - {table.GetElementSymbol(number) for number in range(119)}:
        raise InputError(f"elements must be element symbols, but got {unknown.pop()!r}")
    molecule = chem.RWMol()
    for element in elements:
        atom = chem.Atom(str(element))
        atom.SetNoImplicit(True)
        molecule.AddAtom(atom)
    for (u, v), order in zip(pairs.tolist(), np.broadcast_to(orders, len(pairs)).tolist(), strict=True):
        if u != v and molecule.GetBondBetweenAtoms(u, v) is None:
            molecule.AddBond(u, v, chem.BondType.names[_BOND_TYPES[order]])
    return molecule.GetMol()


def compute_structure(
    molecule: MoleculeLike, explanation: ExplanationLike, points: Array | None = None
) -> Structure:
    """Check `molecule` against the graph, and return its structural formula, at `points` if given."""
    chem = _import_rdkit()
    from rdkit.Chem import rdDepictor

    parsed = _read_molecule(molecule, explanation)
    if points is None:
        rdDepictor.Compute2DCoords(parsed)
        points = parsed.GetConformer().GetPositions()[:, :2] @ [1, 1j] / _RDKIT_BOND_LENGTH
    elif parsed.GetNumBonds():
        lengths = [
            abs(points[bond.GetBeginAtomIdx()] - points[bond.GetEndAtomIdx()]) for bond in parsed.GetBonds()
        ]
        points = points / (np.median(lengths) or 1)
    bond_orders = {}
    for bond in parsed.GetBonds():
        u, v = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
        bond_orders[u, v] = bond_orders[v, u] = bond.GetBondTypeAsDouble()

    chem.KekulizeIfPossible(parsed)
    labels = [_format_atom(atom) for atom in parsed.GetAtoms()]
    rings = sorted(map(list, chem.GetSymmSSSR(parsed)), key=lambda ring: abs(len(ring) - 6))
    lines = [line for bond in parsed.GetBonds() for line in _compute_bond_lines(bond, points, labels, rings)]
    return Structure(
        points=points,
        elements=[atom.GetSymbol() for atom in parsed.GetAtoms()],
        labels=labels,
        lines=np.array([line[:2] for line in lines], complex).reshape(-1, 2),
        is_dashed=np.array([line[2] for line in lines], bool),
        bond_orders=bond_orders,
    )


def _import_rdkit() -> Any:
    try:
        from rdkit import Chem
    except ImportError as error:
        raise MissingDependencyError(
            "drawing molecules requires RDKit: install embinterp with the extra `rdkit`"
        ) from error
    return Chem


def _read_molecule(molecule: MoleculeLike, explanation: ExplanationLike) -> Any:
    """Return a copy of `molecule` whose atoms and bonds correspond to the explanation's nodes and edges."""
    chem, node_count = _import_rdkit(), sum(explanation.node_types.values())
    description = f"the molecule of {explanation.task} {explanation.target}"
    if not isinstance(molecule, str | chem.Mol):
        raise InputError(
            f"{description} must be a SMILES string or an RDKit Mol, but got {type(molecule).__name__}"
        )
    parsed = chem.MolFromSmiles(molecule) if isinstance(molecule, str) else chem.Mol(molecule)
    if parsed is None:
        raise InputError(f"{description} is not a valid SMILES string: {molecule!r}")
    parsed.UpdatePropertyCache(strict=False)
    if (atom_count := parsed.GetNumAtoms()) < node_count:  # as `from_smiles(with_hydrogen=True)` numbers them
        parsed = chem.AddHs(parsed)
    if parsed.GetNumAtoms() != node_count:
        raise InputError(f"{description} has {atom_count} atoms, but the graph has {node_count} nodes")
    edges = {frozenset(pair) for pair in explanation.edge_index.T.tolist()}
    for bond in parsed.GetBonds() if explanation.task == "graph" and edges else ():
        if frozenset(pair := (bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())) not in edges:
            raise InputError(
                f"{description} has the bond {pair}, but the graph has no such edge: check the atom order"
            )
    return parsed


def _format_atom(atom: Any) -> str:
    charge, hydrogen_count = atom.GetFormalCharge(), atom.GetTotalNumHs()
    if atom.GetSymbol() == "C" and atom.GetDegree() and not charge:
        return ""
    hydrogens = {0: "", 1: "H"}.get(hydrogen_count, f"H{hydrogen_count}")
    sign = f"{abs(charge) if abs(charge) > 1 else ''}{'+' if charge > 0 else '-'}" if charge else ""
    return atom.GetSymbol() + hydrogens.translate(_SUBSCRIPTS) + sign.translate(_SUPERSCRIPTS)


def _compute_bond_lines(
    bond: Any, points: Array, labels: list[str], rings: list[list[int]]
) -> list[tuple[complex, complex, bool]]:
    """Return the start, end and dash flag of each line. A second line in a ring lies on the inner side."""
    u, v, order = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondTypeAsDouble()
    direction = np.sign(points[v] - points[u])
    start_gap, end_gap = (
        _LABEL_CLEARANCE + 0.11 * (len(labels[atom]) - 1) * abs(direction.real) if labels[atom] else 0
        for atom in (u, v)
    )
    start, end = points[u] + start_gap * direction, points[v] - end_gap * direction
    normal = 1j * direction * _LINE_SPACING
    ring = next((ring for ring in rings if u in ring and v in ring), None)
    if ring and order in (1.5, 2):
        normal *= np.sign(((points[ring].mean() - start) * normal.conjugate()).real)
        inner_start, inner_end = (
            points[u] + max(start_gap, 0.13) * direction,
            points[v] - max(end_gap, 0.13) * direction,
        )
        return [(start, end, False), (inner_start + normal, inner_end + normal, order == 1.5)]
    offsets = {1.5: (-0.5, 0.5), 2: (-0.5, 0.5), 3: (-1, 0, 1)}.get(order, (0,))
    return [
        (start + offset * normal, end + offset * normal, order == 1.5 and offset > 0) for offset in offsets
    ]
