"""Readers that convert files and other libraries' objects to graphs, communities, attributes and embeddings.

A graph file passes through `input_file` (bytes), a format's parser (an `EdgeList`) and `edge_list` (a
`Graph`). Tables also pass through `header_row`, `row_layout` and `column_roles`, which list the readings that
fit the evidence; `ambiguity` reports an input that has several. Each reader is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
