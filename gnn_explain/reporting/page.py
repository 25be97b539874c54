"""The public call `report`."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from torch import nn
from torch_geometric.data import Data, HeteroData

from embinterp.utils.escaping import escape_control_characters
from embinterp.utils.output_file import create_output_file
from embinterp.utils.web import Frame, render_page
from gnn_explain.arguments import resolve_engine
from gnn_explain.data.dataset import as_dataset
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.options import EngineOptions
from gnn_explain.errors import InputError, SettingsError
from gnn_explain.methods._base import validate_seed
from gnn_explain.plots.labels import Labeler
from gnn_explain.plots.molecules import compute_structure
from gnn_explain.plots.options import MoleculeLike, Names
from gnn_explain.reporting.deletion import RANDOM_DRAWS, compute_deletion_curves
from gnn_explain.reporting.evidence import Evidence
from gnn_explain.reporting.payload import build_comparison_payload, build_target_payload
from gnn_explain.reporting.summary import summarize_classes
from gnn_explain.results.comparison import Comparison
from gnn_explain.results.explanation import Explanation

MAX_EXPLANATIONS = 2_000
_SCRIPTS = ("scene.js", "detail.js", "overview.js", "main.js")
_FRAME_HEIGHT = 860


def report(
    explanations: Explanation | Iterable[Explanation],
    path: str | PathLike[str] | None = None,
    *,
    model: nn.Module | Engine | None = None,
    data: Data | HeteroData | Sequence[Data | HeteroData] | None = None,
    class_names: Sequence[str] | None = None,
    node_names: Names | None = None,
    feature_names: Names | None = None,
    molecules: Sequence[MoleculeLike] | Mapping[int, MoleculeLike] | None = None,
    comparison: Comparison | None = None,
    title: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    **options: Unpack[EngineOptions],
) -> Frame:
    """Render explanations of one model as an interactive HTML page that needs no network.

    Parameters
    ----------
    explanations
        Up to 2,000 explanations with the same task and target type.
    path
        The file to write. Without it, the page is only returned.
    model, data
        As for `explain`. With a model, the page shows its prediction with only the top edges and without
        them, compared with random edges.
    class_names, node_names, feature_names
        Names by index. The last two may map each node type to its names. By default, the attributes of
        these names of `data`, of its node types, or of the explained graph.
    molecules
        A SMILES string or an RDKit molecule for each graph, indexed like the targets. By default, each
        graph's attribute `smiles`. Graphs that a mapping omits are drawn as plain graphs.
    comparison
        The result of `compare`.
    title
        The title of the page.
    seed
        The seed of the random edges.
    overwrite
        Whether to replace a file at `path` that is not a report.
    **options
        How to run `model`; see `Engine`.

    Returns
    -------
    Frame
        An object that a notebook displays. Its attribute `page` is the HTML.

    Raises
    ------
    InputError
        If the explanations are of different tasks, or do not match `model`, `data` or `molecules`.
    SettingsError
        If a list of names is too short, or `options` are given without `model`.
    MissingDependencyError
        If there are molecules and RDKit is not installed.

    Examples
    --------
    >>> from torch_geometric.datasets import KarateClub
    >>> from torch_geometric.nn import GCN
    >>> from gnn_explain import explain
    >>> model, data = GCN(34, 8, 2, 4), KarateClub()[0]
    >>> results = explain(model, data, "occlusion", nodes=[0, 33])
    >>> report(results, model=model, data=data).page[:15]
    '<!doctype html>'
    """
    results = [explanations] if isinstance(explanations, Explanation) else list(explanations)
    _check_explanations(results)
    if model is None and options:
        raise SettingsError(f"report got {', '.join(options)}, which apply only together with model=")
    curves: Iterable[Any] = [None] * len(results)
    engine = None if model is None else resolve_engine(results, model, data, **options)
    task, source = results[0].task, data if engine is None else engine.source[1]
    dataset: Any = None if source is None else as_dataset(source) if task == "graph" else [source]

    evidence = []
    for result in results:
        graph = None if dataset is None else dataset[result.target if task == "graph" else 0]
        labeler = Labeler(
            result,
            _resolve_names(class_names, graph, "class_names"),
            _resolve_names(node_names, graph, "node_names"),
        )
        molecule = _select_molecule(molecules, graph, result)
        structure = None if molecule is None else compute_structure(molecule, result)
        evidence.append(
            Evidence(result, labeler, _resolve_names(feature_names, graph, "feature_names"), structure)
        )
    if engine is not None:
        curves = compute_deletion_curves(engine, evidence, validate_seed(seed))

    default_title = f"Explanations of {len(results):,} {task} predictions"
    if len(results) == 1:
        default_title = f"Explanation of a {task} prediction"
    page_title = escape_control_characters(title or default_title)
    payload = {
        "title": page_title,
        "task": task,
        "methods": list(dict.fromkeys(result.method for result in results)),
        "hasModel": engine is not None,
        "randomDraws": RANDOM_DRAWS,
        "targets": [build_target_payload(*pair) for pair in zip(evidence, curves, strict=True)],
        "classes": summarize_classes(evidence) if len(results) > 1 else [],
        "comparison": None if comparison is None else build_comparison_payload(comparison),
    }
    html = render_page(__package__, _SCRIPTS, page_title, payload)
    if path is not None:
        with create_output_file(Path(path), overwrite) as staging_path:
            staging_path.write_text(html, encoding="utf-8")
    return Frame(html, _FRAME_HEIGHT)


def _check_explanations(results: list[Explanation]) -> None:
    if not 1 <= len(results) <= MAX_EXPLANATIONS:
        raise InputError(f"a report takes 1 to {MAX_EXPLANATIONS:,} explanations, but got {len(results):,}")
    if not all(isinstance(result, Explanation) for result in results):
        raise InputError("explanations must be the results of explain() or load()")
    if len({(result.task, result.target_type) for result in results}) > 1:
        raise InputError("explanations must all have the same task and target type")


def _resolve_names(names: Any, graph: Any, attribute: str) -> Any:
    """Return `names`, or else the `attribute` of `graph` or of its node types, or None."""
    if names is None:
        names = getattr(graph, attribute, None)
    if names is None and isinstance(graph, HeteroData) and attribute != "class_names":
        return graph.collect(attribute, allow_empty=True) or None
    return names


def _select_molecule(
    molecules: Sequence[MoleculeLike] | Mapping[int, MoleculeLike] | None, graph: Any, result: Explanation
) -> MoleculeLike | None:
    if molecules is None:
        return getattr(graph, "smiles", None) if result.task == "graph" else None
    if result.task != "graph":
        raise SettingsError(f"molecules applies to explanations of graphs, but these are of {result.task}s")
    if isinstance(molecules, Mapping):
        return molecules.get(result.target)
    if isinstance(molecules, str) or result.target >= len(molecules):
        raise SettingsError(
            f"molecules must have one item per graph of the data set, but has none for graph {result.target}"
        )
    return molecules[result.target]
