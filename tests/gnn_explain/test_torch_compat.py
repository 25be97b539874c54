"""Private attributes of torch and PyG are confined to one module each."""

import ast
import re
from pathlib import Path

from torch import nn
from torch_geometric import nn as pyg

import gnn_explain

PACKAGE = Path(gnn_explain.__file__).parent


def test_private_pyg_attributes_are_in_one_module():
    private = {name for layer in (pyg.GCNConv(1, 1), pyg.TransformerConv(1, 1)) for name in dir(layer)}
    private = {name for name in private - set(dir(nn.Module())) if re.match("_[a-z]", name)}
    users = {
        path.name
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr in private and ast.unparse(node.value) != "self"
    }
    assert users == {"pyg_compat.py"}


def test_private_torch_attributes_are_in_one_module():
    names = {
        name for name in (*dir(nn.Linear(1, 1)), "_version", "_orig_mod", "_C") if re.match("_[a-zC]", name)
    }
    pattern = re.compile(rf"\btorch(\.\w+)*\._[a-zC]|(?<!self)\.({'|'.join(names)})\b")
    assert {path.name for path in PACKAGE.rglob("*.py") if pattern.search(path.read_text())} == {
        "torch_compat.py"
    }
