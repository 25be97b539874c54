"""Application of a run's encoder to a Parquet data set of any size."""

from __future__ import annotations

from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from threadpoolctl import threadpool_limits

from embinterp.api.run import Run, load
from embinterp.core.settings import Settings
from embinterp.errors import SettingsError
from embinterp.streaming.membership_dataset import (
    EncodingJob,
    count_memberships,
    encode_partition,
    open_output_directory,
)
from embinterp.streaming.vector_dataset import list_partitions, select_columns
from embinterp.utils.parallel import map_jobs
from embinterp.utils.progress import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    from distributed import Client


class EncodingSummary(TypedDict):
    """The result of `encode_dataset`. `resumed_partitions` were complete before the call."""

    directory: str
    vectors: int
    memberships: int
    partitions: int
    resumed_partitions: int


def encode_dataset(
    run: Run | str | PathLike[str],
    vectors: str | PathLike[str],
    output: str | PathLike[str],
    *,
    id_column: str | None = None,
    vector_column: str | None = None,
    min_membership: float = 0.1,
    threads: int | None = None,
    executor: Executor | Client | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> EncodingSummary:
    """Stream a Parquet data set of vectors through a run's encoder, and write sparse memberships as Parquet.

    Memory does not grow with the row count. Repeating an interrupted call resumes it.

    Parameters
    ----------
    run
        A run or its directory. It must have been fitted on vectors from the same embedding as `vectors`.
    vectors
        A Parquet file, or a directory of Parquet files.
    output
        The directory to write. Its files have the columns `node`, `dimension` and `membership`.
    id_column
        By default the column `node` or `id`, or else the only column that is neither floats nor lists.
    vector_column
        A column of lists. By default the only such column, or else all float columns.
    min_membership
        The smallest membership that is written, in (0, 1].
    threads
        The number of partitions that are encoded at once if there is no `executor`. By default, all cores.
    executor
        A `concurrent.futures.Executor`, or a Dask client whose workers can access `vectors` and `output`.
    overwrite
        Delete the memberships that are in `output`, instead of resuming or raising an error.
    progress
        Called with the stage name and the completed fraction.

    Returns
    -------
    dict
        `directory`, and the counts `vectors`, `memberships`, `partitions` and `resumed_partitions`.

    Raises
    ------
    InputError
        If the columns are ambiguous, or a vector is not finite or has the wrong length.
    RunError
        If the run has no encoder, or `output` contains other files or the result of another job.

    Examples
    --------
    >>> import embinterp, pandas, tempfile
    >>> run = embinterp.fit("ring-of-cliques")
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     frame = pandas.DataFrame({"node": run.base.ids, "vector": list(run.base.vectors)})
    ...     frame.to_parquet(f"{directory}/vectors.parquet")
    ...     encode_dataset(run, f"{directory}/vectors.parquet", f"{directory}/members")["vectors"]
    40
    """
    if not (isinstance(min_membership, Real) and 0 < float(min_membership) <= 1):
        raise SettingsError(f"min_membership must be greater than 0 and at most 1, got {min_membership!r}")
    if threads is not None and executor is not None:
        raise SettingsError("threads applies only without an executor or scheduler")
    n_threads = Settings(threads=threads).n_threads
    analysis = (run if isinstance(run, Run) else load(run))._analysis
    encoder = analysis.get_encoder()
    source, directory = (Path(path).expanduser().resolve() for path in (vectors, output))
    if directory.is_relative_to(source):
        raise SettingsError(f"output must be outside the input {source}, got {directory}")
    partitions = list_partitions(source)
    columns = select_columns(partitions[0].path, encoder.n_input_dims, id_column, vector_column)
    job = EncodingJob(encoder, analysis.get_dimension_names(), columns, float(min_membership), directory)

    with open_output_directory(job, partitions, overwrite) as pending, ExitStack() as stack:
        if executor is None:
            stack.enter_context(threadpool_limits(1, "blas"))
            executor = stack.enter_context(ThreadPoolExecutor(n_threads))
        n_resumed = len(partitions) - len(pending)
        progress("Encoding", n_resumed / len(partitions))
        tasks = [(index, partitions[index]) for index in pending]
        results = stack.enter_context(closing(map_jobs(encode_partition, job, tasks, executor)))
        for n_complete, _ in enumerate(results, n_resumed + 1):
            progress("Encoding", n_complete / len(partitions))
    return EncodingSummary(
        directory=str(output),
        vectors=sum(partition.n_rows for partition in partitions),
        memberships=count_memberships(job, len(partitions)),
        partitions=len(partitions),
        resumed_partitions=n_resumed,
    )
