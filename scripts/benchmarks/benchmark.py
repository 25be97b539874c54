"""Time both packages and their fastest peers, and print a Markdown table.

python -m scripts.benchmarks.benchmark                      # all modules of scripts/benchmarks/speed/
python -m scripts.benchmarks.benchmark embedding reading    # these modules
python -m scripts.benchmarks.benchmark --only gexf          # cases that match this regular expression
"""

import argparse
import importlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from embinterp.utils.registry import list_module_names
from scripts.benchmarks import speed
from scripts.data_directory import add_data_directory_option


def measure_seconds(function: Callable[[], object]) -> float:
    """Return the shortest wall time of up to five calls. A call of over five seconds is not repeated."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < (5 if len(times) < 2 else 1):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_case(case: speed.Case) -> list[str]:
    """Return the table cells of `case`. A peer process that crashes is reported in place of its time."""
    seconds = measure_seconds(case.ours)
    cells = [case.name, case.input, f"{seconds:.3g}", case.peer_name]
    try:
        peer_seconds = measure_seconds(case.peer) / case.peer_fraction
    except subprocess.CalledProcessError as error:
        return [*cells, f"exit status {error.returncode}", "", ""]
    ratio = peer_seconds / seconds
    return [
        *cells,
        f"{peer_seconds:.3g}",
        f"{ratio:.1f}",
        f"{case.goal:g}" + " (missed)" * (ratio < case.goal),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("modules", nargs="*")
    parser.add_argument("--only", default="")
    add_data_directory_option(parser)
    options = parser.parse_args()
    os.environ["EMBINTERP_DATA"] = str(options.data_directory)

    print("| Job | Input | Ours, s | Peer | Peer, s | Ratio | Goal |\n|---|---|--:|---|--:|--:|--:|")
    for name in options.modules or list_module_names(speed.__name__):
        module = importlib.import_module(f"{speed.__name__}.{name}")
        with tempfile.TemporaryDirectory() as directory:
            for case in module.iterate_cases(Path(directory)) if hasattr(module, "iterate_cases") else ():
                if re.search(options.only, f"{case.name} {case.input} {case.peer_name}"):
                    print("|", " | ".join(measure_case(case)), "|", flush=True)


if __name__ == "__main__":
    main()
