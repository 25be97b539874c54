"""Execution of jobs in this process, on a standard executor or on a Dask cluster."""

import functools
import pickle
import tempfile
import uuid
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from embinterp.errors import SettingsError

_CONNECT_TIMEOUT_SECONDS = 10


def map_jobs[Payload, Job, Result](
    function: Callable[[Payload, Job], Result], payload: Payload, jobs: Sequence[Job], executor: Any = None
) -> Generator[tuple[int, Result]]:
    """Yield `(i, function(payload, jobs[i]))` as each job finishes. Closing the iterator cancels the rest.

    `executor` is None for this process, a `concurrent.futures.Executor`, or a Dask client. `function` is a
    module-level function that leaves `payload` unchanged. Each worker of a Dask cluster or a process pool
    receives `payload` once, however many jobs it runs.
    """
    if executor is None:
        return ((index, function(payload, job)) for index, job in enumerate(jobs))
    if isinstance(executor, Executor):
        return _map_on_executor(function, payload, jobs, executor)
    if hasattr(executor, "register_plugin"):
        return _map_on_dask(function, payload, jobs, executor)
    raise SettingsError(f"executor must be an Executor or a Dask client, but got {executor!r}")


@contextmanager
def connect_scheduler(address: str | None, sources: Mapping[str, bytes] | None = None) -> Iterator[Any]:
    """Yield a client of the Dask scheduler at `address`, or None if there is no address.

    While it is open, its workers can import `sources`, which are Python files by their relative paths.
    """
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise SettingsError("a scheduler needs Dask: pip install 'embinterp[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingsError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client, ExitStack() as cleanup:
        if sources:
            from embinterp.utils.source_upload import SourceUploadPlugin

            cleanup.enter_context(_register_worker_plugin(client, SourceUploadPlugin(sources), "sources"))
        yield client


@contextmanager
def _register_worker_plugin(client: Any, plugin: Any, label: str) -> Iterator[str]:
    """Register `plugin` on every worker for the duration of the block, and yield its name."""
    name = f"embinterp-{label}-{uuid.uuid4().hex}"

    def unregister_plugin() -> None:
        with suppress(Exception):  # a worker that never loaded it has nothing to remove
            client.unregister_worker_plugin(name)

    with ExitStack() as cleanup:
        cleanup.callback(unregister_plugin)
        try:
            client.register_plugin(plugin, name=name)
        except Exception as error:  # Dask relays a worker's error as text
            raise SettingsError(
                f"the workers cannot load the {label}: {error}; they need the same packages as this process, "
                "and client.upload_file uploads a local module"
            ) from error
        yield name


def _map_on_executor[Result](
    function: Callable[..., Result], payload: Any, jobs: Sequence[Any], executor: Executor
) -> Generator[tuple[int, Result]]:
    with ExitStack() as cleanup:
        task = functools.partial(function, payload)
        if isinstance(executor, ProcessPoolExecutor):  # its workers share the file system, but no memory
            path = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "payload"
            with path.open("wb") as file:
                pickle.dump(payload, file, pickle.HIGHEST_PROTOCOL)
            task = functools.partial(_run_with_payload_file, function, path)
        indices = {executor.submit(task, job): index for index, job in enumerate(jobs)}
        for future in indices:
            cleanup.callback(future.cancel)
        for future in as_completed(indices):
            yield indices[future], future.result()


def _run_with_payload_file[Result](function: Callable[..., Result], path: Path, job: Any) -> Result:
    return function(_load_payload(path), job)


@functools.lru_cache(maxsize=1)
def _load_payload(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def _map_on_dask[Result](
    function: Callable[..., Result], payload: Any, jobs: Sequence[Any], client: Any
) -> Generator[tuple[int, Result]]:
    import distributed

    # Scattered data is lost with its workers, whereas a plugin also reaches workers that start later.
    class PayloadPlugin(distributed.WorkerPlugin):
        def __init__(self, payload: Any) -> None:
            self.payload = payload

    with _register_worker_plugin(client, PayloadPlugin(payload), "job") as name, ExitStack() as cleanup:
        indices = {
            client.submit(_run_with_payload_plugin, function, name, job, pure=False): index
            for index, job in enumerate(jobs)
        }
        cleanup.callback(client.cancel, list(indices))
        for future in distributed.as_completed(indices, loop=client.loop):
            yield indices[future], future.result()


def _run_with_payload_plugin[Result](function: Callable[..., Result], name: str, job: Any) -> Result:
    from distributed import get_worker

    plugin: Any = get_worker().plugins[name]
    return function(plugin.payload, job)
