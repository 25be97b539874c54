"""Which files of weights and graphs are read, and which are rejected."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.nn import GCN

from gnn_explain import explain
from gnn_explain.model_loading import load_model_and_data


class CodeOnUnpickle:
    def __reduce__(self):
        return _fail_test, ()


def _fail_test():
    pytest.fail("the file ran code")


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    source = "from torch_geometric.nn import GCN\ndef build(): return GCN(4, 8, 2, 3, norm='batch_norm')"
    (tmp_path / "normed_gnn.py").write_text(source)
    model = GCN(4, 8, 2, 3, norm="batch_norm")
    data = Data(x=torch.randn(3, 4), edge_index=torch.tensor([[1, 2], [0, 1]]), num_nodes=3)
    np.savez("weights.npz", **model.cpu().state_dict())
    np.savez("graph.npz", **data.cpu().to_dict())
    return model, data


def test_saved_tensors_give_the_same_explanation(saved, tmp_path):
    loaded = load_model_and_data("normed_gnn:build", tmp_path / "weights.npz", "graph.npz")
    actual, expected = (explain(*pair, "occlusion", nodes=[0])[0] for pair in (loaded, saved))
    assert actual.edge_mask.equal(expected.edge_mask)


def test_typed_names_make_a_heterogeneous_graph(saved):
    np.savez("typed.npz", **{"a/x": np.ones((2, 1)), "a/to/a/edge_index": np.array([[0], [1]])})
    _, data = load_model_and_data("normed_gnn:build", None, "typed.npz")
    assert data["a"].x.shape == (2, 1) and data["a", "to", "a"].edge_index.tolist() == [[0], [1]]


def test_a_node_type_without_features_keeps_its_count(saved):
    typed = HeteroData(a={"x": torch.ones(2, 1)}, b={"num_nodes": 3})
    edges = typed["a", "to", "b"].edge_index = torch.tensor([[0], [2]])
    np.savez("typed.npz", **{"a/x": typed["a"].x, "b/num_nodes": 3, "a/to/b/edge_index": edges})
    _, data = load_model_and_data("normed_gnn:build", None, "typed.npz")
    torch.testing.assert_close(data.to_dict(), typed.to_dict())


def test_a_batch_array_makes_several_graphs(saved):
    model, data = saved
    np.savez("many.npz", **Batch.from_data_list([data, data]).to_dict())
    _, loaded = load_model_and_data("normed_gnn:build", None, "many.npz")
    pooled = {"forward": lambda net, part: net(part.x, part.edge_index).view(-1, 3, 3).mean(1)}
    actual, expected = (explain(model, d, "saliency", **pooled)[1] for d in (loaded, [data, data]))
    assert actual.edge_mask.equal(expected.edge_mask)


@pytest.mark.parametrize(
    "write",
    [
        lambda file: torch.save(CodeOnUnpickle(), file),
        lambda file: torch.save({"x": torch.ones(1)}, file),
        lambda file: pickle.dump(CodeOnUnpickle(), file),
        lambda file: np.savez(file, x=np.array([CodeOnUnpickle()])),
        lambda file: np.savez(file, x="text"),
        lambda file: np.save(file, np.ones(2)),
        lambda file: file.write(Path("graph.npz").read_bytes()[:-30]),
    ],
)
def test_any_other_file_is_rejected_and_never_unpickled(saved, tmp_path, write):
    with (tmp_path / "other.npz").open("wb") as file:
        write(file)
    for weights, data in [(tmp_path / "other.npz", "graph.npz"), (None, "other.npz")]:
        with pytest.raises(ValueError, match=r"pickles are never opened.*in your factory.*numpy\.savez"):
            load_model_and_data("normed_gnn:build", weights, data)


def test_the_advice_for_a_pt_file_works_as_printed(saved, tmp_path):
    model = saved[0]
    torch.save(model.state_dict(), "it's.pt")
    with pytest.raises(ValueError) as error:
        load_model_and_data("normed_gnn:build", Path("it's.pt"), "graph.npz")
    line = re.search("call (.*) in your factory", str(error.value))[1]
    source = f"import torch, normed_gnn\ndef build(): model = normed_gnn.build(); {line}; return model"
    (tmp_path / "advised.py").write_text(source)
    loaded, _ = load_model_and_data("advised:build", None, "graph.npz")
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())
