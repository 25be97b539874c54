"""The accepted forms of `nodes` and `links`."""

import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg

from gnn_explain import Engine, explain

pytestmark = pytest.mark.usefixtures("fixed_torch_seed")


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ({"nodes": torch.tensor([0, 0, 1, 0, 1, 0], dtype=torch.uint8)}, [2, 4]),
        ({"nodes": filter(lambda node: node > 3, range(6))}, [4, 5]),
        ({"links": np.array([[0, 1], [2, 3]])}, [(0, 2), (1, 3)]),
        ({"links": zip([0, 1], [2, 3], strict=True)}, [(0, 2), (1, 3)]),
    ],
)
def test_targets_follow_torch_and_pyg_conventions(make_graph, targets, expected):
    assert [
        result.target for result in explain(pyg.GCN(6, 8, 2, 3), make_graph(6, 6), "random", **targets)
    ] == expected


def test_equivalent_target_forms_give_the_same_result(make_case):
    case = make_case("gcn")
    engine, mask = Engine(case.model, case.data), torch.arange(40) == 3
    [expected] = explain(case.model, case.data, "saliency", nodes=[3])
    for nodes in (3, np.int32(3), {3}, mask, torch.tensor([[3]]), range(3, 4)):
        with torch.inference_mode():
            assert explain(engine, method="saliency", nodes=nodes)[0].edge_mask.equal(expected.edge_mask)
    assert explain(engine, nodes=[]) == []
