"""Explaining many targets on an executor or a Dask cluster."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from embinterp.utils.parallel import map_jobs
from gnn_explain.data.graph import Ids
from gnn_explain.engine.engine import Engine
from gnn_explain.methods._base import Method
from gnn_explain.results.explanation import Explanation

_JOB_COUNT, _MAX_JOB_SIZE = 32, 256


@dataclass
class _Payload:
    """The data that each worker receives once. Each of its threads creates one engine and reuses it."""

    source: tuple[Any, Any, str]
    options: dict[str, Any]
    method: Method
    seed: int
    engines: dict[int, Engine] = field(default_factory=dict)

    def get_engine(self) -> Engine:
        thread_id = threading.get_ident()
        if thread_id not in self.engines:
            self.engines[thread_id] = Engine(*self.source, **self.options)
        return self.engines[thread_id]


def explain_on_executor(
    executor: Any, engine: Engine, method: Method, ids: Ids, labels: Ids | None, seed: int
) -> Iterator[tuple[int, Explanation]]:
    """Yield each target's index with its explanation, as the workers finish them."""
    job_size = int(np.clip(len(ids) // _JOB_COUNT, 1, _MAX_JOB_SIZE))
    spans = [slice(start, start + job_size) for start in range(0, len(ids), job_size)]
    jobs = [(ids[span].tolist(), None if labels is None else labels[span]) for span in spans]
    for job_index, results in map_jobs(
        _explain_job, _Payload(engine.source, engine.options, method, seed), jobs, executor
    ):
        yield from enumerate(results, spans[job_index].start)


@torch.enable_grad()
def _explain_job(payload: _Payload, job: tuple[list[Any], Ids | None]) -> list[Explanation]:
    engine = payload.get_engine()
    return list(payload.method.explain(engine, engine.create_instances(*job), payload.seed))
