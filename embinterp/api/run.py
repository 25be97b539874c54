"""The public `Run` class. Methods import their heavy dependencies, so that opening a run is fast."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

import numpy as np

from embinterp.analysis import inspection, link_prediction
from embinterp.analysis.membership import MIN_MEMBERSHIP, compute_memberships, list_members
from embinterp.analysis.run_analysis import RunAnalysis, Side
from embinterp.analysis.statements import list_caveats
from embinterp.api.run_coding import decode_vectors, encode_vectors
from embinterp.errors import MissingDependencyError, SettingsError

if TYPE_CHECKING:
    import pandas as pd
    import torch
    from gensim.models import KeyedVectors
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from numpy.typing import NDArray

    from embinterp.api.input_types import GraphLike
    from embinterp.api.transform import TransformResult
    from embinterp.core.attributes import Attributes
    from embinterp.core.communities import Communities
    from embinterp.core.dimension import Dimension
    from embinterp.core.embedding import Embedding
    from embinterp.core.graph import Graph
    from embinterp.core.settings import Settings
    from embinterp.read.options import ReadOptions
    from embinterp.storage.run_record import RunRecord
    from embinterp.utils.web import Frame

type StrPath = str | PathLike[str]
type CommunitiesLike = StrPath | pd.DataFrame | Mapping[Any, Any] | Iterable[Any] | Communities
type AttributesLike = StrPath | pd.DataFrame | Mapping[Any, Any] | Attributes
type EmbeddingLike = StrPath | pd.DataFrame | Mapping[Any, Any] | KeyedVectors | Embedding
type VectorArray = NDArray[np.number] | list[Any] | torch.Tensor

REPORT_FILE_NAME = "report.html"


def load(path: StrPath) -> Run:
    """Open a saved run. Its vectors are memory-mapped.

    Parameters
    ----------
    path
        The directory that `fit` or `Run.save` wrote.

    Returns
    -------
    Run

    Raises
    ------
    RunError
        If `path` is not a run, is damaged, or has a newer format.

    Examples
    --------
    >>> import embinterp, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     embinterp.fit("ring-of-cliques").save(f"{directory}/ring", report=False)
    ...     load(f"{directory}/ring").graph.n_nodes
    40
    """
    from embinterp.storage.run_format import read_run

    return Run(read_run(Path(path)))


def write_run_files(run: Run, directory: Path, *, report: bool = True) -> None:
    """Write the files of `run` into the existing, staged `directory`."""
    from embinterp.storage.run_format import write_run

    with ThreadPoolExecutor(1) as executor:
        writing = executor.submit(write_run, run._analysis.with_derived_arrays(), directory)
        if report:
            (directory / REPORT_FILE_NAME).write_text(run.to_html(), encoding="utf-8")
        writing.result()


class Run:
    """A fitted run, as `embinterp.fit` and `embinterp.load` return it.

    Nodes are given by id, and dimensions by name or column index. The rows of all arrays follow `graph.ids`.

    Parameters
    ----------
    record
        The data of the run. Use `embinterp.fit` or `embinterp.load` instead of this constructor.

    Examples
    --------
    >>> import embinterp
    >>> run = embinterp.fit("ring-of-cliques")
    >>> run.graph.n_nodes
    40
    """

    def __init__(self, record: RunRecord) -> None:
        self._analysis = RunAnalysis.from_record(record)

    @property
    def graph(self) -> Graph:
        """The fitted graph."""
        return self._analysis.graph

    @property
    def base(self) -> Embedding:
        """The input vectors."""
        return self._analysis.base

    @property
    def embedding(self) -> Embedding:
        """The output vectors."""
        return self._analysis.embedding

    @property
    def dimensions(self) -> list[Dimension]:
        """The name, scale, parent and label of each column of `embedding`."""
        return self._analysis.dimensions

    @property
    def communities(self) -> Communities:
        """The reference communities of `scores`."""
        return self._analysis.communities

    @property
    def settings(self) -> Settings:
        """The settings of the fit."""
        return self._analysis.settings

    @property
    def scores(self) -> dict[str, Any]:
        """The scores of the fit, as JSON-serializable data."""
        return self._analysis.scores

    @property
    def directions(self) -> NDArray[np.floating]:
        """Each output dimension's unit direction in the input space, with shape (dims, base_dims).

        Raises `RunError` if the run has no encoder.
        """
        return np.array(self._analysis.get_encoder().directions)

    def inspect(
        self,
        *,
        dim: int | str | None = None,
        community: object = None,
        node: object = None,
        edge: Sequence[object] | None = None,
        communities: CommunitiesLike | None = None,
        attributes: AttributesLike | None = None,
        top: int = 5,
        encoding: str = "utf-8",
    ) -> dict[str, Any]:
        """Report which dimensions explain each community, or describe one dimension, community, node or edge.

        Parameters
        ----------
        dim, community, node, edge
            At most one subject. `dim` is an output dimension, or an input dimension such as `x0`. `edge` is a
            pair of nodes, which need not be adjacent.
        communities
            Labels to use in place of the run's reference communities, or `leiden` or `louvain`.
        attributes
            Node attributes, words or gene sets, to test for enrichment among each dimension's members.
        top
            The length of each list of nodes, edges, dimensions or attributes.
        encoding
            The encoding of the label and attribute files.

        Returns
        -------
        dict
            The data that `embinterp inspect --json` prints.

        Raises
        ------
        UnknownNameError
            If the subject does not exist.
        SettingsError
            If several subjects are given, or `top` is not a positive integer.
        RunError
            If `dim` is an input dimension and the run has no encoder.

        Examples
        --------
        >>> import embinterp
        >>> embinterp.fit("ring-of-cliques").inspect(community="clique 0")["verdict"]
        'explained'
        """
        _check_top(top)
        if sum(subject is not None for subject in (dim, community, node, edge)) > 1:
            raise SettingsError("inspect takes at most one of dim, community, node and edge")
        if edge is not None and (isinstance(edge, str) or len(edge) != 2):
            raise SettingsError(f"edge must be a pair of nodes, got {edge!r}")

        analysis = self._select_reference(communities, encoding)
        enrichment = None if attributes is None else self._find_enrichment(attributes, top, encoding)
        if dim is not None:
            side, column = analysis.find_dimension(dim)
            describe = (
                inspection.describe_input_dimension if side == "input" else inspection.describe_dimension
            )
            result = describe(analysis, column, top, enrichment)
        elif community is not None:
            index = analysis.get_community_index(community)
            result = inspection.describe_community(analysis, index, top, enrichment)
        elif node is not None:
            result = inspection.describe_node(analysis, self.graph.row(_to_builtin(node)), top, enrichment)
        elif edge is not None:
            u, v = map(self.graph.row, _to_list(edge))
            result = inspection.describe_edge(analysis, u, v, top, enrichment)
        else:
            result = inspection.describe_run(analysis, top, enrichment)
        return result | {"caveats": list_caveats(analysis, with_labels=node is None and edge is None)}

    def members(
        self,
        path: StrPath | None = None,
        *,
        min_membership: float = MIN_MEMBERSHIP,
        spreadsheet: bool = True,
        overwrite: bool = False,
    ) -> pd.DataFrame:
        """List the members of every dimension. A node can be a member of several.

        A node's membership in a dimension is the fraction of its edge weight that leads to nodes whose
        strongest dimension it is. Background and residual dimensions, and isolated nodes, are not listed.

        Parameters
        ----------
        path
            A `.csv`, `.parquet` or `.gmt` file to write the table to.
        min_membership
            The membership from which a node is a member. Below it, a node is still a member where its
            membership is the largest of the scale, and in the ancestors of its dimensions.
        spreadsheet
            In CSV, prefix an apostrophe to text that a spreadsheet would evaluate as a formula.
        overwrite
            Replace a file at `path` that has different content.

        Returns
        -------
        pandas.DataFrame
            The columns `node`, `dimension` and `membership`, by dimension and descending membership.

        Raises
        ------
        SettingsError
            If `min_membership` is not in [0, 1], `path` has another suffix, or GMT cannot store an id.
        RunError
            If `path` cannot be written or replaced.

        Examples
        --------
        >>> import embinterp
        >>> embinterp.fit("ring-of-cliques").members().groupby("dimension").size().tolist()
        [10, 10, 10, 10]
        """
        import pandas as pd

        from embinterp.export.members import write_members

        if not (isinstance(min_membership, Real) and 0 <= float(min_membership) <= 1):
            raise SettingsError(f"min_membership must be a number from 0 to 1, got {min_membership!r}")
        assignments = self._analysis.assignments_by_scale.values()
        columns, rows, values = list_members(
            compute_memberships(self.graph.adjacency, self.dimensions, assignments, min_membership)
        )
        table = pd.DataFrame(
            {
                "node": pd.Index(self.graph.ids).take(rows),
                "dimension": pd.Index(self._analysis.get_dimension_names()).take(columns),
                "membership": values,
            }
        )
        if path is not None:
            write_members(table, Path(path), spreadsheet=spreadsheet, overwrite=overwrite)
        return table

    def rename(
        self,
        names: Mapping[int | str, str | None] | None = None,
        *,
        attributes: AttributesLike | None = None,
        encoding: str = "utf-8",
    ) -> Self:
        """Name dimensions, in place. Tables, exports and the report use the names, and `save` stores them.

        A name is stored as `Dimension.label`. The default name, such as `d0`, remains valid.

        Parameters
        ----------
        names
            The new name of each dimension, or None to restore its default name. Overrides `attributes`.
        attributes
            Node attributes, words or gene sets. Each dimension with enriched attributes is named after them,
            as in `d0 genetic/fitness`.
        encoding
            The encoding of the attribute file.

        Returns
        -------
        Run
            This run.

        Raises
        ------
        UnknownNameError
            If a key of `names` is not a dimension.
        SettingsError
            If neither argument is given, or a new name is blank, reserved or not unique.

        Examples
        --------
        >>> import embinterp
        >>> embinterp.fit("ring-of-cliques").rename({"d0": "Sales"}).to_frame().columns[0]
        'Sales'
        """
        from embinterp.analysis.labels import MAX_LABEL_ATTRIBUTES, apply_labels, build_attribute_labels

        if names is None and attributes is None:
            raise SettingsError("rename requires names or attributes")
        if not isinstance(names, Mapping | None):
            raise SettingsError(f"names must map dimensions to new names, got {type(names).__name__}")
        labels: dict[int, str | None] = {}
        if attributes is not None:
            enrichment = self._find_enrichment(attributes, MAX_LABEL_ATTRIBUTES, encoding)
            labels.update(build_attribute_labels(self.dimensions, enrichment))
        labels |= {self._analysis.get_column(dim): label for dim, label in (names or {}).items()}
        self._analysis = replace(self._analysis, dimensions=apply_labels(self.dimensions, labels))
        return self

    @overload
    def encode(self, vectors: VectorArray, *, encoding: str = ...) -> NDArray[np.floating]: ...
    @overload
    def encode(self, vectors: EmbeddingLike, *, encoding: str = ...) -> Embedding: ...
    def encode(
        self, vectors: VectorArray | EmbeddingLike, *, encoding: str = "utf-8"
    ) -> NDArray[np.floating] | Embedding:
        """Map new or updated input vectors to the output dimensions, without refitting.

        The vectors must be in the space of `base`: those of a retrained model are not. A vector whose id is a
        node of the graph gets that node's degree factor, and any other gets a factor of 1.

        Parameters
        ----------
        vectors
            An array of shape (n, base_dims) or (base_dims,), or anything that `read_embedding` takes.
        encoding
            The encoding of a text file.

        Returns
        -------
        numpy.ndarray or Embedding
            An array for an array, and otherwise an `Embedding` with the same ids.

        Raises
        ------
        InputError
            If the vectors have another number of columns than `base`, or are not finite.
        RunError
            If the run has no encoder.

        Examples
        --------
        >>> import embinterp
        >>> run = embinterp.fit("ring-of-cliques")
        >>> np.allclose(run.encode(run.base).vectors, run.embedding.vectors, atol=1e-4)
        True
        """
        return encode_vectors(self._analysis, vectors, encoding)

    @overload
    def decode(self, outputs: VectorArray, *, encoding: str = ...) -> NDArray[np.floating]: ...
    @overload
    def decode(self, outputs: EmbeddingLike | None = None, *, encoding: str = ...) -> Embedding: ...
    def decode(
        self, outputs: VectorArray | EmbeddingLike | None = None, *, encoding: str = "utf-8"
    ) -> NDArray[np.floating] | Embedding:
        """Map output vectors back to the input space. The result is exact for a rotation run only.

        Parameters
        ----------
        outputs
            An array of shape (n, dims) or (dims,), or anything that `read_embedding` takes. The default is
            the run's `embedding`.
        encoding
            The encoding of a text file.

        Returns
        -------
        numpy.ndarray or Embedding
            An array for an array, and otherwise an `Embedding` with the same ids.

        Raises
        ------
        InputError
            If the vectors have another number of columns than `embedding`, or are not finite.
        RunError
            If the run has no encoder.

        Examples
        --------
        >>> import embinterp
        >>> embinterp.fit("ring-of-cliques").decode()
        <Embedding: 40 nodes, 128 dimensions>
        """
        return decode_vectors(self._analysis, outputs, encoding)

    def predict(self, pairs: GraphLike, **read_options: Unpack[ReadOptions]) -> list[dict[str, Any]]:
        """Score candidate links.

        Parameters
        ----------
        pairs
            A file, a data frame or a sequence of id pairs.
        **read_options
            As for `read_graph`.

        Returns
        -------
        list of dict
            One row per pair, in order, with its score and the dimension that contributes most.

        Raises
        ------
        UnknownNameError
            If a node is not in the graph.

        Examples
        --------
        >>> import embinterp
        >>> embinterp.fit("ring-of-cliques").predict([("2", "3")])[0]["linked"]
        True
        """
        from embinterp.read import read_pairs

        endpoints = self.graph.rows(chain.from_iterable(read_pairs(pairs, like=self.graph, **read_options)))
        return link_prediction.score_links(self._analysis, endpoints.reshape(-1, 2))

    def suggest(self, node: object = None, top: int = 10) -> list[dict[str, Any]]:
        """Suggest links that the graph does not have, ranked by the dimensions and by local evidence.

        Parameters
        ----------
        node
            The node to suggest links for. By default, the best links of the whole graph are returned.
        top
            The maximum number of links.

        Returns
        -------
        list of dict
            The rows of `predict`, by descending `rank_score`: the product of `dimension_factor` and
            `local_factor`. `common_neighbors`, `three_step_paths` and `via` give the local evidence.

        Raises
        ------
        UnknownNameError
            If `node` is not in the graph.
        SettingsError
            If `top` is not a positive integer.

        Examples
        --------
        >>> import embinterp
        >>> embinterp.fit("karate").suggest("0", top=1)[0]["linked"]
        False
        """
        _check_top(top)
        row = None if node is None else self.graph.row(_to_builtin(node))
        return link_prediction.suggest_links(self._analysis, row, top)

    def transform(self, edges: GraphLike, **read_options: Unpack[ReadOptions]) -> TransformResult:
        """Compute output vectors for new nodes from their edges to known nodes, without refitting.

        Parameters
        ----------
        edges
            A graph, in any form that `read_graph` takes.
        **read_options
            As for `read_graph`.

        Returns
        -------
        TransformResult
            The `ids` and `vectors` of the new nodes, and the `unplaced` ones without a known neighbor.

        Raises
        ------
        InputError
            If `edges` has no new node with a known neighbor.

        Examples
        --------
        >>> import embinterp
        >>> embinterp.fit("ring-of-cliques").transform([("new", "2"), ("new", "3")]).ids
        ['new']
        """
        from embinterp.api.transform import transform_new_nodes

        return transform_new_nodes(self._analysis, edges, **read_options)

    def plot(
        self,
        kind: str = "overview",
        path: StrPath | None = None,
        *,
        dims: int | str | Sequence[int | str] | None = None,
        color: str = "community",
        communities: CommunitiesLike | None = None,
        encoding: str = "utf-8",
        overwrite: bool = False,
    ) -> Figure:
        """Draw a multi-panel figure.

        Parameters
        ----------
        kind
            `importance`, `heatmap`, `graph`, or `overview` for all three.
        path
            A PNG, SVG or PDF file to save the figure to.
        dims
            The dimensions whose edge importance is drawn. By default, those of the largest communities. An
            input dimension such as `x0` is drawn with the output dimensions that it feeds.
        color
            Color the graph by `community`, or by each node's strongest `dimension`.
        communities, encoding
            As for `inspect`.
        overwrite
            Replace a file at `path` even if it is not a figure written by embinterp.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        SettingsError
            If `kind`, `color` or the suffix of `path` is not supported.
        RunError
            If `path` cannot be written or replaced.

        Examples
        --------
        >>> import embinterp
        >>> figure = embinterp.fit("ring-of-cliques").plot("heatmap")
        """
        from embinterp.present.figures import draw_figure

        analysis = self._select_reference(communities, encoding)
        return draw_figure(
            analysis, kind, None if path is None else Path(path), _to_list(dims), color, overwrite
        )

    def plot_graph(self, color: str = "community", *, legend: bool = True, ax: Axes | None = None) -> Axes:
        """Draw the graph on one set of axes.

        Parameters
        ----------
        color
            Color the nodes by `community`, or by their strongest `dimension`.
        legend
            Whether to add a legend.
        ax
            The axes to draw on. By default, new ones.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from embinterp.present.plots import plot_graph

        return plot_graph(self._analysis, color, legend=legend, ax=ax)

    def plot_importance(self, dim: int | str, side: Side = "output", *, ax: Axes | None = None) -> Axes:
        """Draw the graph, with each edge colored by its importance in one dimension.

        Parameters
        ----------
        dim
            The dimension's name or column index.
        side
            `input` or `output`. A name such as `x0` implies `input`.
        ax
            The axes to draw on. By default, new ones.

        Returns
        -------
        matplotlib.axes.Axes

        Raises
        ------
        UnknownNameError
            If `dim` does not exist.
        """
        from embinterp.present.plots import plot_importance

        side = self._analysis.find_dimension(dim)[0] if side == "output" else side
        return plot_importance(self._analysis, self._analysis.get_column(dim, side), side, ax=ax)

    def plot_heatmap(self, side: Side = "output", *, ax: Axes | None = None) -> Axes:
        """Draw the F1 of each community against each dimension.

        Parameters
        ----------
        side
            `input` or `output`.
        ax
            The axes to draw on. By default, new ones.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from embinterp.present.plots import plot_heatmap

        return plot_heatmap(self._analysis, side, ax=ax)

    def to_html(self) -> str:
        """Return the report as one self-contained HTML page."""
        from embinterp.present.report import render_report

        return render_report(self._analysis)

    def explore(self, height: int = 900) -> Frame:
        """Display the report in a notebook.

        Parameters
        ----------
        height
            The height of the frame, in pixels.

        Returns
        -------
        Frame
            An object that a notebook displays.
        """
        from embinterp.utils.web import Frame

        return Frame(self.to_html(), height)

    def export(
        self,
        path: StrPath,
        format: str | None = None,
        *,
        spreadsheet: bool = True,
        vectors: Embedding | None = None,
        overwrite: bool = False,
    ) -> dict[str, Any]:
        """Write output vectors in the format of another tool.

        Parameters
        ----------
        path
            The file to write.
        format
            `word2vec`, `csv`, `parquet`, `gexf` or `graphml`. By default the suffix of `path` decides.
        spreadsheet
            In CSV, prefix an apostrophe to text that a spreadsheet would evaluate as a formula.
        vectors
            The result of `transform` or `encode`. The default is the run's `embedding`.
        overwrite
            Replace a file at `path` that has different content.

        Returns
        -------
        dict
            The `path`, the `format`, and the numbers of `nodes` and `dims`.

        Raises
        ------
        SettingsError
            If the format is unknown, or cannot store an id.
        RunError
            If `path` cannot be written or replaced.

        Examples
        --------
        >>> import embinterp, tempfile
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     embinterp.fit("ring-of-cliques").export(f"{directory}/ring.csv")["nodes"]
        40
        """
        from embinterp.export.vectors import export_vectors

        vectors = self.embedding if vectors is None else vectors
        format = export_vectors(self._analysis, vectors, Path(path), format, spreadsheet, overwrite)
        return {"path": str(path), "format": format, "nodes": len(vectors), "dims": vectors.n_dims}

    def to_frame(self) -> pd.DataFrame:
        """Return a copy of the output vectors, indexed by id, with the dimensions' names as columns."""
        import pandas as pd

        index, columns = pd.Index(self.graph.ids, name="node"), self._analysis.get_dimension_names()
        return pd.DataFrame(np.array(self.embedding.vectors), index, columns, copy=False)

    def to_keyed_vectors(self) -> KeyedVectors:
        """Return a copy of the output vectors for gensim. Keys are strings, since an integer denotes a row.

        Raises
        ------
        MissingDependencyError
            If gensim is not installed.
        """
        try:
            from gensim.models import KeyedVectors
        except ImportError as error:
            raise MissingDependencyError(
                "to_keyed_vectors requires gensim: install embinterp with the extra `gensim`, or write the "
                "word2vec format with run.export('vectors.emb') and load that file where gensim is installed"
            ) from error

        keyed_vectors = KeyedVectors(self.embedding.n_dims)
        keyed_vectors.index_to_key, keyed_vectors.key_to_index = list(self.graph.ids), dict(self.graph.index)
        keyed_vectors.vectors = np.array(self.embedding.vectors)
        return keyed_vectors

    def to_torch(self, nodes: Iterable[object] | None = None) -> torch.Tensor:
        """Return a copy of the output vectors as a tensor.

        Parameters
        ----------
        nodes
            The id of each row. The default is `graph.ids`. For a PyG graph, pass `range(data.num_nodes)`.

        Returns
        -------
        torch.Tensor

        Raises
        ------
        UnknownNameError
            If a node is not in the graph.
        """
        import torch

        vectors = self.embedding.vectors
        return torch.from_numpy(
            np.array(vectors if nodes is None else vectors[self.graph.rows(_to_list(nodes))])
        )

    def save(self, path: StrPath, report: bool = True) -> None:
        """Write the run to a directory, atomically.

        Parameters
        ----------
        path
            A new or empty directory, or that of an earlier run, which is replaced.
        report
            Whether to write `report.html`.

        Raises
        ------
        RunError
            If `path` cannot be written, or is a non-empty directory that is not a run.
        """
        from embinterp.utils.atomic_write import create_directory_atomically

        with create_directory_atomically(Path(path), "run") as directory:
            write_run_files(self, directory, report=report)

    def __repr__(self) -> str:
        graph = self.graph
        return f"<Run: {graph.n_nodes:,} nodes, {graph.n_edges:,} edges, {self.embedding.n_dims} dimensions>"

    def _repr_html_(self) -> str:
        from embinterp.present.notebook import render_summary_html

        return render_summary_html(self._analysis)

    def _select_reference(self, communities: CommunitiesLike | None, encoding: str) -> RunAnalysis:
        if communities is None:
            return self._analysis
        from embinterp.api.reference import resolve_reference_communities

        reference = resolve_reference_communities(
            None, self.graph, communities, seed=self.settings.seed, encoding=encoding
        )
        _warn_notes(reference.notes)
        return self._analysis.with_communities(reference)

    def _find_enrichment(self, source: AttributesLike, top: int, encoding: str) -> list[list[dict[str, Any]]]:
        from embinterp.analysis.enrichment import find_enriched_attributes
        from embinterp.read import read_attributes

        attributes = read_attributes(source, self.graph, encoding=encoding)
        if attributes is not source:
            _warn_notes(attributes.notes)
        return find_enriched_attributes(self._analysis.memberships, attributes, top)


def _to_builtin(value: Any) -> Any:
    """Convert a tensor or an array to built-in numbers, whose `str` is a valid id."""
    return value.tolist() if hasattr(value, "tolist") else value


def _to_list(values: Any) -> list[Any]:
    """Convert several names, one name, or None to a list."""
    values = _to_builtin(values)
    if isinstance(values, str | int):
        return [values]
    return [] if values is None else list(map(_to_builtin, values))


def _warn_notes(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=4)


def _check_top(top: object) -> None:
    if not isinstance(top, Integral) or int(top) < 1:
        raise SettingsError(f"top must be an integer of at least 1, got {top!r}")
