"""Embedding and fitting, as whole processes on 2 threads, compared with the peers of `peers.py`."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import embinterp
from embinterp import Graph
from scripts.benchmarks.speed import Case, build_command_runner, build_process_runner, get_data_directory
from scripts.benchmarks.speed.peers import PEERS, create_environment, peer_command

BLOGCATALOG_EDGES = "blogcatalog/bc_adjlist.txt.gz"
LONG_WALKS = {"walks": 10, "length": 80, "window": 10}
_THREADS = 2

# The DINE paper's pipeline: gensim on stored walks, then 2,000 epochs of torch.optim.Adam. gensim needs an
# older Python, so the stages are two processes.
_GENSIM_STAGE = """
import sys, numpy as np
from gensim.models import Word2Vec
from scipy import sparse

adjacency, rng = sparse.load_npz(sys.argv[1]), np.random.default_rng(0)
starts, neighbors = adjacency.indptr, adjacency.indices
steps = [rng.permutation(np.repeat(np.arange(adjacency.shape[0]), 20))]
while len(steps) < 10:
    steps.append(neighbors[rng.integers(starts[steps[-1]], starts[steps[-1] + 1])])
walks = np.column_stack(steps).astype(str).tolist()
model = Word2Vec(walks, vector_size=128, window=5, epochs=5, sg=1, min_count=0, workers=2)
np.save(sys.argv[2], model.wv.vectors)
"""
_AUTOENCODER_STAGE = """
import sys, numpy as np, torch
from embinterp.autoencoder.dine_baseline import compute_orthogonality_loss, compute_size_loss

inputs = torch.tensor(np.load(sys.argv[1]))
encoder, decoder = torch.nn.Linear(128, 128), torch.nn.Linear(128, 128)
optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=0.1)
for epoch in range(2000):
    code = encoder(inputs).sigmoid()
    optimizer.zero_grad()
    loss = torch.nn.functional.mse_loss(decoder(code), inputs)
    loss = loss + compute_size_loss(code) + compute_orthogonality_loss(code)
    loss.backward()
    optimizer.step()
"""


def write_edges(graph: Graph, path: Path, weighted: bool = False) -> Path:
    columns = [graph.edges, np.random.default_rng(0).integers(1, 10, graph.n_edges)][: 1 + weighted]
    np.savetxt(path, np.column_stack(columns), fmt="%d")
    return path


def build_embed_cases(input_name: str, edges: Path, q: float) -> Iterator[Case]:
    walk_flags = [f"--{name}={value}" for name, value in LONG_WALKS.items()]
    ours = build_command_runner(
        "embed", edges, "-o", edges.with_name("base"), "-q", q, "--threads", _THREADS, *walk_flags
    )
    for peer in PEERS:
        arguments = peer_command(peer, edges, edges.with_name("peer.npz"), *LONG_WALKS.values(), q, _THREADS)
        yield Case(
            "`embed`" + f" `-q {q}`" * (q != 1),
            input_name,
            ours,
            peer,
            build_process_runner(*arguments),
            goal=15,
        )


def run_fit_without_cache(output_directory: Path) -> None:
    with tempfile.TemporaryDirectory() as cache_directory:
        arguments = [sys.executable, "-m", "embinterp", "fit", "cora", "-o", str(output_directory)]
        environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
        subprocess.run(arguments, env=environment, check=True, capture_output=True)


def run_paper_pipeline(peer_python: Path, adjacency_path: Path) -> None:
    vectors_path = adjacency_path.with_name("gensim.npy")
    build_process_runner(peer_python, "-c", _GENSIM_STAGE, adjacency_path, vectors_path)()
    build_process_runner(sys.executable, "-c", _AUTOENCODER_STAGE, vectors_path)()


def iterate_cases(directory: Path) -> Iterator[Case]:
    cora, run_directory = embinterp.read_graph("cora"), directory / "run"
    sparse.save_npz(directory / "cora.npz", cora.adjacency)
    paper = partial(run_paper_pipeline, create_environment(), directory / "cora.npz")
    fit = build_command_runner("fit", "cora", "-o", run_directory)
    yield Case(
        "`--help`", "", build_command_runner("--help"), "0.3 s", build_process_runner("sleep", 0.3), goal=1
    )
    yield Case("`fit`", "Cora", fit, "gensim and the paper's objective", paper, goal=8)
    yield Case(
        "`fit`, first run of an install",
        "Cora",
        partial(run_fit_without_cache, run_directory),
        "the same",
        paper,
    )
    fit_without_report = build_command_runner("fit", "cora", "-o", run_directory, "--no-report")
    yield Case("`fit` with the report", "Cora", fit, "without", fit_without_report, goal=0.83)

    run = embinterp.fit(Graph(cora.ids[:-100], cora.adjacency[:-100][:, :-100]))
    yield Case(
        "`transform()`",
        "Cora, 100 new nodes",
        partial(run.transform, cora),
        "a refit",
        partial(embinterp.fit, cora),
    )
    yield from build_embed_cases("Cora", write_edges(cora, directory / "cora.txt"), 1)

    blogcatalog = embinterp.read_graph(get_data_directory() / BLOGCATALOG_EDGES)
    for q in (1, 0.5):
        yield from build_embed_cases("BlogCatalog", write_edges(blogcatalog, directory / "edges.txt"), q)
    for q in (1, 0.5):
        weighted_edges = write_edges(blogcatalog, directory / "weighted.txt", weighted=True)
        yield from build_embed_cases("BlogCatalog, weighted", weighted_edges, q)
