"""The walk embeddings and the autoencoder as scikit-learn transformers."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence, Set
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from embinterp.api.fit import embed_nodes, match_vectors
from embinterp.api.validation import check_dimension_count, check_memory
from embinterp.core.dimension import Dimension
from embinterp.core.embedding import Embedding
from embinterp.core.graph import Graph
from embinterp.core.settings import Settings
from embinterp.errors import InputError
from embinterp.model_selection.negative_sampling import encode_pairs, isin_sorted
from embinterp.read import read_embedding, read_graph

if TYPE_CHECKING:
    from embinterp.api.input_types import GraphLike
    from embinterp.api.run import EmbeddingLike, Run

_CROSS_VALIDATION_HINT = (
    "to use a subset of nodes, as cross-validation does, pass graph= to the estimator and node ids as X"
)


class _RowSelector(TransformerMixin, BaseEstimator):
    """Selects rows of `embedding_`. scikit-learn wraps its `transform` to implement `set_output`."""

    embedding_: Embedding

    def transform(self, X: pd.DataFrame) -> Any:
        return np.asarray(self.embedding_.vectors[X["row"].to_numpy()])


class _NodeMethods:
    """The public methods. scikit-learn does not wrap them, since it assumes one output row per row of X."""

    graph: GraphLike | None
    graph_: Graph
    embedding_: Embedding

    def transform(self, X: object = None) -> NDArray[np.floating]:
        """Return the vectors of fitted nodes.

        Parameters
        ----------
        X
            Node ids, as a sequence or one column; or the fitted graph, which stands for its nodes. By
            default, all nodes in the order of `embedding_.ids`.

        Returns
        -------
        ndarray of shape (n_nodes, n_dims), or a data frame after `set_output`

        Raises
        ------
        UnknownNameError
            If a node was not in the fitted graph.
        InputError
            If `X` is another graph.
        """
        check_is_fitted(self, "embedding_")
        rows = self._find_rows(list(X) if isinstance(X, Iterator) else X)
        has_row_index = isinstance(X, pd.Series | pd.DataFrame) and _to_node_ids(X) is not None
        index = X.index if has_row_index else pd.Index([self.graph_.ids[row] for row in rows], name="node")  # type: ignore[attr-defined]
        return _RowSelector.transform(self, pd.DataFrame({"row": rows}, index))  # type: ignore[arg-type]

    def fit_transform(
        self, X: object = None, y: object = None, **fit_options: object
    ) -> NDArray[np.floating]:
        """Fit, and return the vectors of the nodes that `X` names, or else of all nodes.

        Parameters
        ----------
        X, y, **fit_options
            As for `fit`.

        Returns
        -------
        ndarray of shape (n_nodes, n_dims), or a data frame after `set_output`
        """
        self.fit(X, y, **fit_options)  # type: ignore[attr-defined]
        return self.transform(X if self.graph is not None and _to_node_ids(X) is not None else None)

    def _read_training_graph(self, X: Any, y: Any) -> Graph:
        if self.graph is not None:
            graph = read_graph(self.graph)
            if (ids := _to_node_ids(X)) is not None:
                graph.rows(ids)  # rejects unknown ids before training
            return graph
        name = type(self).__name__
        if X is None or _to_node_ids(X) is not None or _is_vector_matrix(X):
            raise InputError(f"X is not a graph; to pass node ids or vectors as X, use {name}(graph=...)")
        if y is not None and sparse.issparse(X) and X.shape[0] != X.shape[1]:
            raise InputError(
                f"X has shape {X.shape}, but an adjacency matrix is square; {_CROSS_VALIDATION_HINT}"
            )
        graph = read_graph(X)
        if y is not None and len(y) != graph.n_nodes:
            raise InputError(f"y has {len(y):,} labels for {graph.n_nodes:,} nodes; {_CROSS_VALIDATION_HINT}")
        return graph

    def _find_rows(self, X: object) -> NDArray[np.intp]:
        fitted = self.graph_
        if X is None:
            return np.arange(fitted.n_nodes)
        if (ids := _to_node_ids(X)) is not None:
            return fitted.rows(ids)
        graph = read_graph(X)
        rows = fitted.find(graph.ids)
        keys = encode_pairs(rows[graph.edges], fitted.n_nodes)
        has_fitted_edges = isin_sorted(keys, encode_pairs(fitted.edges, fitted.n_nodes)).all()
        if (rows < 0).any() or graph.n_edges != fitted.n_edges or not has_fitted_edges:
            raise InputError(
                f"X is not the graph that {type(self).__name__} was fitted on; pass node ids to select "
                "vectors, or fit again to embed another graph"
            )
        return rows


class DeepWalk(_NodeMethods, _RowSelector):
    """Skip-gram vectors from uniform or weighted random walks (Perozzi, Al-Rfou and Skiena, 2014).

    Parameters
    ----------
    dims
        The number of dimensions.
    graph
        Anything that `read_graph` accepts. If it is given, `X` holds node ids. Otherwise `fit` takes the
        graph as `X`.
    walks, length, window, seed, threads, device
        As for `fit`.

    Attributes
    ----------
    embedding_, graph_
        The vectors of all nodes, and the fitted graph.

    Examples
    --------
    >>> DeepWalk(dims=8).fit("karate").transform(["0", "33"]).shape
    (2, 8)
    """

    _method: Literal["deepwalk", "node2vec"] = "deepwalk"

    def __init__(
        self,
        dims: int = Settings.base_dims,
        *,
        graph: GraphLike | None = None,
        walks: int | None = None,
        length: int = Settings.length,
        window: int = Settings.window,
        seed: int = 0,
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.dims = dims
        self.graph = graph
        self.walks = walks
        self.length = length
        self.window = window
        self.seed = seed
        self.threads = threads
        self.device = device

    def fit(self, X: object = None, y: object = None) -> Self:
        """Train vectors for all nodes of `graph`, or else of the graph `X`.

        Parameters
        ----------
        X
            The graph, or node ids if `graph` is set.
        y
            Unused, apart from a check of its length.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If there is no graph, or `y` does not have one label per node of the graph `X`.
        SettingsError
            If a parameter is out of range.
        """
        graph, options = self._read_training_graph(X, y), self.get_params(deep=False)
        del options["graph"]
        self.embedding_ = embed_nodes(graph, method=self._method, base_dims=options.pop("dims"), **options)
        self.graph_ = graph
        return self

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return `x0`, `x1`, ..., the names that `inspect` gives to input dimensions.

        Parameters
        ----------
        input_features
            Unused.

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self, "embedding_")
        return np.array([f"x{column}" for column in range(self.embedding_.n_dims)], dtype=object)


class Node2Vec(DeepWalk):
    """DeepWalk with walks that return with weight `1/p` and move outward with weight `1/q`.

    Parameters
    ----------
    p, q
        The return and in-out parameters.
    dims, graph, walks, length, window, seed, threads, device
        As for `DeepWalk`, which also has the same attributes.

    Examples
    --------
    >>> Node2Vec(dims=8, q=0.5).fit_transform("karate").shape
    (34, 8)
    """

    _method = "node2vec"

    def __init__(
        self,
        dims: int = Settings.base_dims,
        *,
        graph: GraphLike | None = None,
        p: float = 1.0,
        q: float = 1.0,
        walks: int | None = None,
        length: int = Settings.length,
        window: int = Settings.window,
        seed: int = 0,
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(
            dims,
            graph=graph,
            walks=walks,
            length=length,
            window=window,
            seed=seed,
            threads=threads,
            device=device,
        )
        self.p = p
        self.q = q


class DINE(_NodeMethods, _RowSelector):
    """The autoencoder that aligns an embedding's dimensions with communities.

    Parameters
    ----------
    graph
        Anything that `read_graph` accepts. If it is given, `X` holds node ids, or the input vectors of all
        nodes as the previous step of a pipeline returns them. Otherwise `fit` takes the graph as `X`.
    dims, objective, resolution, seed, threads, device
        As for `fit`.

    Attributes
    ----------
    embedding_, dimensions_
        The output vectors of all nodes, and the metadata of their columns.
    base_, graph_
        The input vectors, and the fitted graph.

    Examples
    --------
    >>> base = DeepWalk().fit("ring-of-cliques").embedding_
    >>> DINE(dims=4).fit_transform("ring-of-cliques", embedding=base).shape
    (40, 4)
    """

    dimensions_: list[Dimension]

    def __init__(
        self,
        dims: int | Literal["auto"] = "auto",
        *,
        graph: GraphLike | None = None,
        objective: Literal["edge", "rotation", "published"] = "edge",
        resolution: float = 1.0,
        seed: int = 0,
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.dims = dims
        self.graph = graph
        self.objective = objective
        self.resolution = resolution
        self.seed = seed
        self.threads = threads
        self.device = device

    @classmethod
    def from_run(cls, run: Run) -> Self:
        """Return a fitted estimator with the vectors and stored dimension names of `run`.

        `clone` discards the fitted state, so wrap the result in scikit-learn's `FrozenEstimator`.

        Parameters
        ----------
        run
            The result of `fit` or `load`.

        Returns
        -------
        DINE

        Examples
        --------
        >>> from embinterp import fit
        >>> DINE.from_run(fit("ring-of-cliques", dims=4)).transform([0, 1]).shape
        (2, 4)
        """
        names = cls().get_params().keys() - {"graph"}
        estimator = cls(graph=run.graph, **{name: getattr(run.settings, name) for name in names})
        estimator.graph_, estimator.base_ = run.graph, run.base
        estimator.embedding_, estimator.dimensions_ = run.embedding, list(run.dimensions)
        return estimator

    def fit(self, X: object = None, y: object = None, *, embedding: EmbeddingLike | None = None) -> Self:
        """Fit all nodes of `graph`, or else of the graph `X`.

        Parameters
        ----------
        X
            The graph, or node ids or input vectors if `graph` is set.
        y
            Unused, apart from a check of its length.
        embedding
            The input vectors, as `read_embedding` accepts them. By default those in `X`, or else DeepWalk's.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If there is no graph, or `y` does not have one label per node of the graph `X`.
        SettingsError
            If a parameter is out of range.
        """
        from embinterp.autoencoder.train import train_autoencoder

        options = {name: value for name, value in self.get_params(deep=False).items() if name != "graph"}
        settings, graph = Settings(**options), self._read_training_graph(X, y)
        check_dimension_count(graph, settings)
        if _is_vector_matrix(X):
            if embedding is not None:
                raise InputError("both X and embedding hold input vectors; give only one")
            embedding = _to_embedding(X, graph)
        elif embedding is None:
            embedding = embed_nodes(graph, seed=self.seed, threads=self.threads, device=self.device)
        base = match_vectors(read_embedding(embedding), graph)
        check_memory(graph, base.n_dims, self.dims)
        result = train_autoencoder(graph, base, settings)
        self.graph_, self.base_ = graph, base
        self.embedding_, self.dimensions_ = result.embedding, result.dimensions
        return self

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return the name of each dimension, which is the stored one after `from_run`.

        Parameters
        ----------
        input_features
            Unused.

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self, "embedding_")
        return np.array([dimension.display_name for dimension in self.dimensions_], dtype=object)

    def _find_rows(self, X: object) -> NDArray[np.intp]:
        if not _is_vector_matrix(X):
            return super()._find_rows(X)
        base = _to_embedding(X, self.graph_)
        rows = self.graph_.rows(base.ids)
        if not np.array_equal(base.vectors.astype(self.base_.vectors.dtype), self.base_.vectors[rows]):
            raise InputError(
                "X is not the fitted input vectors; to map new vectors, use embinterp.fit and Run.encode"
            )
        return rows


def _to_node_ids(X: Any) -> list[object] | None:
    """Return the ids in `X` if it is a sequence or one column of scalars, and None otherwise."""
    if isinstance(X, str | os.PathLike) or sparse.issparse(X):
        return None
    if (shape := getattr(X, "shape", None)) is not None:
        return np.asarray(X).ravel().tolist() if len(shape) == 1 or tuple(shape[1:]) == (1,) else None
    if isinstance(X, Sequence | Set):
        return list(X) if all(map(np.isscalar, X)) else None
    return None


def _is_vector_matrix(X: object) -> bool:
    """Return whether `X` is a real matrix that can be neither an edge list nor an adjacency matrix."""
    if not isinstance(X, np.ndarray | pd.DataFrame) or X.ndim != 2 or X.shape[1] < 2:
        return False
    values = np.asarray(X)
    if values.dtype.kind != "f" or (values.shape[0] == values.shape[1] and (values >= 0).all()):
        return False
    return bool((values[:, :2] % 1 > 0).any())


def _to_embedding(X: Any, graph: Graph) -> Embedding:
    """Return the vectors `X`, whose rows are named by a data frame's index or follow `graph.ids`."""
    if len(X) != graph.n_nodes:
        raise InputError(
            f"X has {len(X):,} vectors for {graph.n_nodes:,} nodes; to use a subset of nodes, "
            "as cross-validation does, make DINE(graph=...) the first step, with node ids as X"
        )
    has_ids = isinstance(X, pd.DataFrame) and X.index.name == "node"
    return Embedding(list(map(str, X.index)) if has_ids else graph.ids, np.asarray(X))
