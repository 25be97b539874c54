import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import from_smiles

from gnn_explain import explain
from gnn_explain.errors import InputError, SettingsError
from gnn_explain.plots.molecule_plot import plot_molecule_grid
from gnn_explain.plots.molecules import build_molecule, compute_structure


class PooledGCN(pyg.GCN):
    def forward(self, x, edge_index, batch=None):
        return pyg.global_add_pool(super().forward(x, edge_index), batch)


def test_link_is_drawn_at_the_given_positions_and_its_endpoints_are_not_evidence(make_graph):
    data, pos = make_graph(), np.random.default_rng(0).random((40, 2))
    [result] = explain(pyg.GCN(6, 8, 2), data, "integrated_gradients", links=[(3, 9)])
    result.node_scores[:] = -1.0 * np.isin(result.nodes, (3, 9))

    ax = result.plot(pos=pos).axes[0]

    positions = {text.get_text(): tuple(text.xy) for text in ax.texts if text.get_text()}
    assert positions == {name: tuple(pos[int(name)]) for name in positions}
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), pos[[3, 9]])
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert "explained link" in legend and "opposing node" not in legend
    with pytest.raises(SettingsError, match="pos must have two coordinates for node"):
        result.plot(pos={3: (0, 0)})


@pytest.mark.parametrize(
    ("smiles", "line_count", "labels"),
    [("c1ccccc1[N+](=O)[O-]", 13, {"N⁺", "O", "O⁻"}), ("N#CCN", 5, {"N", "NH₂"})],
)
def test_molecule_has_elements_and_bond_orders(smiles, line_count, labels):
    pytest.importorskip("rdkit")
    graph = from_smiles(smiles)
    graph.x = graph.x.float()
    results = explain(PooledGCN(9, 4, 1, 2), [graph], "occlusion")

    assert {text.get_text() for text in results[0].plot(molecule=smiles).axes[0].texts} == labels
    assert len(compute_structure(smiles, results[0]).lines) == line_count
    assert len(plot_molecule_grid(results * 3, [smiles]).axes) == 3


def test_molecule_must_match_the_graph():
    pytest.importorskip("rdkit")
    graph = Data(torch.ones(3, 2), torch.tensor([[0, 2, 1, 2], [2, 0, 2, 1]]))
    [result] = explain(PooledGCN(2, 4, 1, 2), [graph], "occlusion")

    molecule = build_molecule(["O", "O", "C"], graph.edge_index, 2)
    assert len(compute_structure(molecule, result).lines) == 4
    for smiles, message in (("O=C=O", "atom order"), ("CCCC", "4 atoms"), ("(", "not a valid SMILES")):
        with pytest.raises(InputError, match=message):
            result.plot(molecule=smiles)
