import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import is_hypothesis_test, settings

from embinterp.utils.parallel import connect_scheduler
from scripts.maintenance.public_api import PACKAGES, import_all_modules
from tests.browser import create_page_loader, launch_browser

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None, print_blob=True
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def import_packages_before_property_test(request):
    """Make draws independent of test order: Hypothesis also draws literals from the imported modules."""
    if is_hypothesis_test(request.function):
        for package in PACKAGES:
            import_all_modules(package)


@pytest.fixture(scope="session")
def shared():
    """Return the directory of the public data sets and the independent scorer, a sibling of the checkout."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return directory


@pytest.fixture
def run_gensim(tmp_path):
    """Return a function that runs code in gensim's environment and returns its variable `result`.

    gensim has no build for Python 3.14, so `make test` installs it under an older interpreter. Keyword
    arguments become variables of the code. They and the result are transferred as JSON.
    """
    python = Path(__file__).resolve().parents[1] / ".venv-gensim" / "bin" / "python"
    if not python.exists():
        pytest.skip("the environment .venv-gensim is absent; `make test` creates it")

    def convert_to_json(value):
        return value.tolist() if hasattr(value, "tolist") else str(value)

    def run_code(code, **variables):
        prologue = "import json, sys, numpy as np; from gensim.models import KeyedVectors, Word2Vec"
        script = f"{prologue}\nglobals().update(json.load(sys.stdin))\nresult = None\n{code}\n"
        stdout = subprocess.check_output(
            [python, "-c", script + "print(json.dumps(result, default=lambda array: array.tolist()))"],
            input=json.dumps(variables, default=convert_to_json),
            text=True,
        )
        return json.loads(stdout)

    return run_code


@pytest.fixture
def evaluate_keyed_vectors(run_gensim, monkeypatch):
    """Return a function that evaluates an expression on `keyed = run.to_keyed_vectors()` in real gensim.

    A mock records the attributes that the method sets, and gensim's environment sets them on the real class.
    """
    mock_models = SimpleNamespace(KeyedVectors=lambda vector_size: SimpleNamespace(vector_size=vector_size))
    monkeypatch.setitem(sys.modules, "gensim.models", mock_models)

    def evaluate_expression(run, expression):
        code = (
            "keyed = KeyedVectors(state['vector_size'])\n"
            "vars(keyed).update(state, vectors=np.array(state['vectors'], np.float32))\n"
            f"result = {expression}"
        )
        return run_gensim(code, state=vars(run.to_keyed_vectors()))

    return evaluate_expression


@pytest.fixture
def cli(tmp_path):
    """Return a function that runs a command in a subprocess, with an empty working directory."""

    def run_command(*arguments, module="embinterp", **options):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)

    return run_command


@pytest.fixture
def failing_cluster():
    """Yield a client of two loopback worker processes, and a progress callback that kills a busy one.

    Asserts that each worker has one copy of the job's payload at that time, and none after the job.
    """
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        connect_scheduler(cluster.scheduler_address) as client,
    ):
        pids, payload_counts = client.run(os.getpid), []

        def count_payloads(dask_worker):
            return sum(name.startswith("embinterp-job") for name in dask_worker.plugins)

        def kill_busy_worker(stage, fraction):
            busy_addresses = [address for address, tasks in client.processing().items() if tasks]
            if fraction and busy_addresses and not payload_counts:
                payload_counts.extend(client.run(count_payloads).values())
                os.kill(pids[busy_addresses[0]], signal.SIGKILL)

        yield client, kill_busy_worker
        assert payload_counts == [1, 1]
        assert not any(client.run(count_payloads).values())


@pytest.fixture(scope="module")
def browser():
    with launch_browser() as browser:
        yield browser


@pytest.fixture
def load_page(browser, tmp_path):
    with create_page_loader(browser, tmp_path) as load_page:
        yield load_page
