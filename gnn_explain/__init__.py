"""Explanations for the predictions of trained PyTorch Geometric models.

Names load on first use, so that importing the package does not load torch.
"""

import lazy_loader

from embinterp import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
