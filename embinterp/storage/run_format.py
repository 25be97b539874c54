"""The format of a run directory, which `docs/embinterp/runs.md` describes. Nothing in it is pickled."""

import json
import platform
import sys
import zipfile
import zlib
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.core.communities import Communities
from embinterp.core.dimension import Dimension
from embinterp.core.embedding import Embedding
from embinterp.core.encoder import CommunityEncoder, Encoder, RotationEncoder, SigmoidEncoder
from embinterp.core.graph import Graph
from embinterp.core.settings import Settings
from embinterp.errors import RunError
from embinterp.metrics.alignment import Matches
from embinterp.storage.run_record import RunRecord
from embinterp.utils.checksums import ALTERED, compute_fingerprint
from embinterp.utils.threads import map_threads

FORMAT_VERSION = 2

_ENCODERS: dict[str, type[Encoder]] = {
    "community": CommunityEncoder,
    "rotation": RotationEncoder,
    "sigmoid": SigmoidEncoder,
}
_LIBRARIES = ("embinterp", "numpy", "scipy", "numba", "torch")
_DAMAGE_ERRORS = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    EOFError,
    RecursionError,
    zipfile.BadZipFile,
)


def write_base(graph: Graph, base: Embedding, settings: Settings, directory: Path) -> None:
    """Write what `embed` trains into an existing directory."""
    _write_input(base, directory)
    _write_index(graph, settings, directory)


def write_run(record: RunRecord, directory: Path) -> None:
    """Write a run into an existing directory."""
    graph, communities = record.graph, record.communities
    _write_input(record.base, directory)
    np.save(directory / "embedding.npy", record.embedding.vectors)
    arrays = _flatten_matrix("adjacency", graph.adjacency) | _flatten_matrix("arcs", graph.arcs)
    arrays |= _flatten_matrix("membership", communities.membership)
    for side, matches in record.stored_matches.items():
        arrays |= {f"{side}_{field.name}": getattr(matches, field.name) for field in fields(matches)}
    arrays |= {f"derived_{name}": array for name, array in record.derived_arrays.items()}
    if record.encoder is not None:
        arrays |= {
            f"encoder_{spec.name}": getattr(record.encoder, spec.name) for spec in fields(record.encoder)
        }
    np.savez(directory / "graph.npz", allow_pickle=False, **arrays)
    _write_index(
        graph,
        record.settings,
        directory,
        scores=record.scores,
        encoder=next((name for name, cls in _ENCODERS.items() if isinstance(record.encoder, cls)), None),
        graph_name=record.graph_name,
        aliases=graph.aliases,
        dimensions=[asdict(dimension) for dimension in record.dimensions],
        communities={"source": communities.source, "notes": communities.notes, "names": communities.names},
    )


def read_run(path: str | Path) -> RunRecord:
    """Open a run with memory-mapped vectors, or raise `RunError` naming the damaged or newer file."""
    directory = Path(path).expanduser()
    if not (directory / "run.json").is_file():
        cause = "it has no run.json" if directory.exists() else "there is no such directory"
        raise RunError(f"{directory} is not a run: {cause}")
    name = "run.json"
    try:
        index = json.loads((directory / name).read_bytes())
        _check_index(index, directory)
        settings, n_nodes = Settings(**index["settings"]), index["n_nodes"]
        dimensions = [Dimension(**entry) for entry in index["dimensions"]]
        reference, notes, scores = index["communities"], tuple(index["notes"]), index["scores"]
        names, origin = reference["names"], (reference["source"], tuple(reference["notes"]))
        expected = {file: index["files"][file] for file in _list_files(complete=True)}
        fingerprints = map_threads(
            compute_fingerprint, [directory / file for file in expected], Settings().n_threads
        )
        for name in expected:
            if next(fingerprints) != expected[name]:
                raise ValueError(ALTERED)

        ids = json.loads((directory / (name := "nodes.json")).read_bytes())
        base = Embedding(ids, np.load(directory / (name := "base.npy"), mmap_mode="r"))
        embedding = Embedding(ids, np.load(directory / (name := "embedding.npy"), mmap_mode="r"))
        with np.load(directory / (name := "graph.npz")) as archive:
            arrays = dict(archive)
        arcs = _restore_matrix(arrays, "arcs", n_nodes) if "arcs_indptr" in arrays else None
        graph = Graph(
            ids,
            _restore_matrix(arrays, "adjacency", n_nodes),
            arcs,
            notes,
            index.get("weight_option"),
            index.get("aliases", {}),
        )
        communities = Communities(
            names, _restore_matrix(arrays, "membership", len(names)).astype(bool), *origin
        )
        matches = {
            side: Matches(**{field.name: arrays[f"{side}_{field.name}"] for field in fields(Matches)})
            for side in ("input", "output")
            if f"{side}_shared" in arrays
        }
        encoder = (
            _ENCODERS[index["encoder"]](**_select_arrays(arrays, "encoder_"))
            if index.get("encoder")
            else None
        )
    except RunError:
        raise
    except _DAMAGE_ERRORS as error:
        reason = getattr(error, "strerror", None) or error
        raise RunError(f"the run {directory} is damaged: {name}: {reason}") from None
    derived_arrays = {
        name.removeprefix("derived_"): array for name, array in arrays.items() if name.startswith("derived_")
    }
    return RunRecord(
        graph,
        base,
        embedding,
        dimensions,
        communities,
        settings,
        scores,
        matches,
        encoder,
        index.get("graph_name"),
        derived_arrays,
    )


def _select_arrays(arrays: dict[str, NDArray], prefix: str) -> dict[str, Any]:
    """Return the entries whose names start with `prefix`, without it, and with scalars as Python numbers."""
    return {
        name.removeprefix(prefix): array if array.ndim else array.item()
        for name, array in arrays.items()
        if name.startswith(prefix)
    }


def _check_index(index: dict[str, Any], directory: Path) -> None:
    if index["format_version"] > FORMAT_VERSION:
        raise RunError(
            f"the run {directory} has format_version {index['format_version']}, but this release reads up to "
            f"{FORMAT_VERSION}; upgrade embinterp"
        )
    if index.pop("crc32") != _compute_checksum(index):
        raise ValueError(ALTERED)
    if "embedding.npy" not in index["files"]:
        raise RunError(
            f"{directory} holds input vectors only; run: embinterp fit GRAPH --embedding {directory}"
        )


def _list_files(complete: bool) -> list[str]:
    return ["nodes.json", "base.npy"] + ["embedding.npy", "graph.npz"] * complete


def _write_input(base: Embedding, directory: Path) -> None:
    (directory / "nodes.json").write_text(json.dumps(base.ids), encoding="ascii")
    np.save(directory / "base.npy", base.vectors)


def _write_index(graph: Graph, settings: Settings, directory: Path, **results: Any) -> None:
    versions = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    index = {
        "format_version": FORMAT_VERSION,
        "n_nodes": graph.n_nodes,
        "n_edges": graph.n_edges,
        "notes": graph.notes,
        "weight_option": graph.weight_option,
        "settings": asdict(settings),
        "versions": {"python": platform.python_version(), **versions},
        **results,
        "files": {
            name: compute_fingerprint(directory / name) for name in _list_files(complete=bool(results))
        },
    }
    index["crc32"] = _compute_checksum(index)
    (directory / "run.json").write_text(json.dumps(index, indent=1, allow_nan=False), encoding="ascii")


def _compute_checksum(index: dict[str, Any]) -> int:
    """Return the CRC-32 of the content, which line endings and indentation do not affect."""
    return zlib.crc32(json.dumps(index, sort_keys=True).encode())


def _flatten_matrix(name: str, matrix: sparse.csr_array | None) -> dict[str, NDArray]:
    if matrix is None:
        return {}
    parts = {f"{name}_indptr": matrix.indptr, f"{name}_indices": matrix.indices}
    return parts | ({f"{name}_data": matrix.data} if (matrix.data != 1).any() else {})


def _restore_matrix(arrays: dict[str, NDArray], name: str, n_columns: int) -> sparse.csr_array:
    indptr, indices = arrays[f"{name}_indptr"], arrays[f"{name}_indices"]
    data = arrays[f"{name}_data"] if f"{name}_data" in arrays else np.ones(len(indices))
    matrix = sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1, n_columns))
    matrix.check_format()
    return matrix
