"""The cases of `scripts.benchmarks.benchmark`. Each module yields them from `iterate_cases(directory)`."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

GENSIM_PYTHON = Path(__file__).resolve().parents[3] / ".venv-gensim" / "bin" / "python"


@dataclass(frozen=True)
class Case:
    """One job, as callables without arguments for this project and for a peer or a stated baseline.

    `goal` is the target ratio of the peer's time to this project's. A peer that runs only the fraction
    `peer_fraction` of the job has its time divided by that fraction.
    """

    name: str
    input: str
    ours: Callable[[], object]
    peer_name: str
    peer: Callable[[], object]
    goal: float = 2.0
    peer_fraction: float = 1.0


def get_data_directory() -> Path:
    """Return the directory of the public data sets, which `--data-directory` sets."""
    return Path(os.environ["EMBINTERP_DATA"])


def build_command_runner(*arguments: object, module: str = "embinterp") -> Callable[[], object]:
    """Return a callable that runs a command of this project in a subprocess."""
    return build_process_runner(sys.executable, "-m", module, *arguments)


def build_process_runner(*arguments: object) -> Callable[[], object]:
    """Return a callable that runs `arguments` in a subprocess."""
    return lambda: subprocess.run([str(part) for part in arguments], check=True, capture_output=True)
