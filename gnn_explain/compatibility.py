"""Detection of a PyTorch Geometric release that does not work on the running Python."""

import platform
import sys
from functools import cache

from embinterp.errors import MissingDependencyError


@cache
def check_pyg_compatibility() -> None:
    """Raise `MissingDependencyError` if PyG cannot construct a layer, as 2.8 cannot on Python 3.15."""
    if sys.version_info < (3, 15):
        return
    import torch_geometric
    from torch_geometric.nn import SimpleConv

    try:
        SimpleConv()
    except TypeError as error:
        raise MissingDependencyError(
            f"gnn_explain cannot run on Python {platform.python_version()}, where torch-geometric "
            f"{torch_geometric.__version__} fails to construct layers ({error}); use Python 3.14, "
            "or a torch-geometric release that supports this Python"
        ) from None
