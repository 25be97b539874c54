"""Saved files. The fixtures in `version_1` and `version_2` are frozen."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.data import Data

from embinterp.errors import EmbinterpError
from gnn_explain import Explanation, explain, get_method, load, load_method, save
from gnn_explain.results.serialization import read_npz

pytestmark = pytest.mark.usefixtures("fixed_torch_seed")


VERSION_1 = Path(__file__).parents[1] / "version_1"
VERSION_2 = VERSION_1.with_name("version_2")
FITTED = ["pgexplainer", "graphmask", "information_bottleneck", "concepts"]


def read_tensors(name):
    with np.load(VERSION_1 / name) as arrays:
        return {key: torch.from_numpy(array) for key, array in arrays.items()}


@pytest.mark.parametrize("name", [*FITTED, "integrated_gradients"])
def test_stored_method_gives_the_stored_explanation(name):
    model = pyg.GCN(3, 4, 2, 2)
    model.load_state_dict(read_tensors("weights.npz"))
    stored = {result.method: result for result in load(VERSION_1 / "explanations.npz")}[name]
    method = load_method(VERSION_1 / f"{name}.npz") if name in FITTED else name
    [fresh] = explain(model, Data(**read_tensors("graph.npz")), method, nodes=[0], output="logits")

    assert stored.edge_mask.std() > 0
    for mask in ("edge_mask", "node_mask", "layer_masks", "node_feature_mask"):
        torch.testing.assert_close(getattr(stored, mask), getattr(fresh, mask), rtol=1e-4, atol=1e-5)
    assert stored.prediction.label == fresh.prediction.label
    assert stored.details.keys() <= fresh.details.keys()


@pytest.mark.parametrize("directory", [VERSION_1, VERSION_2])
def test_stored_heterogeneous_features_keep_their_types(directory):
    result = Explanation.load(directory / "heterogeneous.npz")  # Saliency of user 0 for the sum of its items.
    expected = {"user": torch.zeros(2, 3), "item": torch.tensor([[1.0, 2.0], [1.0, 2.0], [0.0, 0.0]])}
    torch.testing.assert_close(result.node_feature_mask_dict, expected)
    assert result.top_features(1) == [(("item", 1), 4.0)]


def test_stored_standard_errors_are_loaded():
    result = Explanation.load(VERSION_2 / "shapley.npz")
    assert result.edge_errors.shape == result.edge_scores.shape and result.edge_errors.any()
    assert result.top_edges(1)[0].edge_type in (0, 1, 2)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_bit_flip_raises_or_changes_no_value(tmp_path, write):
    path, values = tmp_path / "weights.npz", np.arange(6.0)
    write(path, weight=values)
    content, n_errors = path.read_bytes(), 0
    for index in range(len(content)):
        for bit in (1, 8, 64):
            path.write_bytes(content[:index] + bytes([content[index] ^ bit]) + content[index + 1 :])
            try:
                assert all(np.array_equal(array, values) for array in read_npz(path).values())
            except EmbinterpError as error:
                n_errors += "damaged" in str(error)
    assert n_errors > len(content)


def test_failed_save_keeps_the_file_and_damage_is_reported(make_case, tmp_path):
    case, path = make_case("gcn"), tmp_path / "results"
    results = explain(case.model, case.data, "random", nodes=[1, 2])
    save(results, path)
    results[0].details["unsaveable"] = np.array([object()])
    with pytest.raises(ValueError, match="pickle"):
        save(results, path)
    assert [result.target for result in load(path)] == [1, 2] and len(list(tmp_path.iterdir())) == 1
    for content in (path.read_bytes()[:-40], b"", b"\x80\x04N."):
        path.write_bytes(content)
        with pytest.raises(EmbinterpError, match="damaged"):
            load(path)


def test_explanations_do_not_replace_a_fitted_method(make_case, tmp_path):
    case = make_case("gcn")
    method = get_method("concepts", k=2).fit(case.model, case.data, nodes=range(40))
    method.save(tmp_path / "fitted")
    [result] = explain(case.model, case.data, method, nodes=[3])
    with pytest.raises(ValueError, match="something other than explanations"):
        save(result, tmp_path / "fitted")
    assert load_method(tmp_path / "fitted").k == 2
    with pytest.raises(ValueError, match="cannot read"):
        load(tmp_path / "absent")
