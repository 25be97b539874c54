"""Time skip-gram training by thread count and device, without start-up. At most one thread runs per core."""

import argparse
import time
from dataclasses import replace

from embinterp import read_graph
from embinterp.core.settings import Settings
from embinterp.skipgram.train import embed_graph
from scripts.data_directory import add_data_directory_option

GRAPHS = {
    "blogcatalog": ("blogcatalog/bc_adjlist.txt.gz", Settings(walks=10, length=80, window=10)),
    "com_dblp": ("com_dblp/com-dblp.ungraph.txt.gz", Settings()),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", choices=GRAPHS)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2, 4, 8, 16])
    parser.add_argument("--device", default="cpu")
    add_data_directory_option(parser)
    options = parser.parse_args()

    path, settings = GRAPHS[options.graph]
    graph, settings = read_graph(options.data_directory / path), replace(settings, device=options.device)
    embed_graph(read_graph("karate"), settings)  # loads the kernels
    print("| Threads | Wall time, s | CPU time, s |\n|--:|--:|--:|")
    for threads in options.threads:
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        embed_graph(graph, replace(settings, threads=threads))
        wall_seconds, cpu_seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
        print(f"| {threads} | {wall_seconds:.2f} | {cpu_seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
