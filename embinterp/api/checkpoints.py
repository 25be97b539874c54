"""The results of finished trials, kept on disk until the whole sweep is written."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import numpy as np

from embinterp import __version__
from embinterp.api.trial import Experiment, Scores, TrialParameters
from embinterp.core.communities import Communities
from embinterp.utils.atomic_write import create_file_atomically


class Checkpoints:
    """One JSON file per trial, named by the experiment's digest, in a hidden sibling of `output`."""

    def __init__(self, output: Path, experiment: Experiment) -> None:
        output = output.resolve()
        self.directory = output.with_name(f".{output.name}.checkpoints")
        self.digest = _compute_digest(experiment)

    def load(self, parameters: TrialParameters) -> list[Scores] | None:
        """Return the stored rows of a trial, or None if they are missing or damaged."""
        try:
            return json.loads(self._get_path(parameters).read_bytes())
        except OSError, ValueError:
            return None

    def save(self, parameters: TrialParameters, rows: list[Scores]) -> None:
        with create_file_atomically(self._get_path(parameters)) as path:
            path.write_text(json.dumps(rows), encoding="utf-8")

    def clear(self) -> None:
        for path in self.directory.glob(f"{self.digest}-*.json"):
            path.unlink(missing_ok=True)
        with suppress(OSError):  # the directory holds another experiment's checkpoints
            self.directory.rmdir()

    def _get_path(self, parameters: TrialParameters) -> Path:
        return self.directory / f"{self.digest}-{parameters.repeat}-{parameters.dims}.json"


def _compute_digest(experiment: Experiment) -> str:
    """Return a digest of everything that determines a trial's result."""
    graph, reference = experiment.graph, experiment.reference
    membership = reference.membership if isinstance(reference, Communities) else None
    detector = reference if membership is None else None
    options = (experiment.settings, experiment.fraction, experiment.base_dims, experiment.top, detector)
    digest = hashlib.sha256(json.dumps([__version__, repr(options), graph.ids]).encode())
    for matrix in (graph.adjacency, graph.arcs, membership):
        digest.update(b"|")
        for array in () if matrix is None else (matrix.indptr, matrix.indices, matrix.data):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:24]
