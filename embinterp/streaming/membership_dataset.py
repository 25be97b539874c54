"""Writing sparse memberships as a resumable Parquet data set, with one file per input partition."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from embinterp import __version__
from embinterp.core.encoder import Encoder
from embinterp.errors import RunError
from embinterp.read.cells import from_numpy, from_strings, take_cells
from embinterp.streaming.vector_dataset import Partition, VectorColumns, iterate_vectors
from embinterp.utils.atomic_write import MANIFEST, create_file_atomically, lock_directory

SUCCESS_MARKER = "_SUCCESS"

_KIND = "membership data set"
_BATCH_ENTRIES = 2**21
_ROW_GROUP_ROWS = 2**18


@dataclass(frozen=True)
class EncodingJob:
    """Everything that a worker needs to encode any partition."""

    encoder: Encoder
    dimension_names: list[str]
    columns: VectorColumns
    min_membership: float
    output_directory: Path

    def get_part_path(self, index: int) -> Path:
        return self.output_directory / f"part-{index:06d}.parquet"


def encode_partition(job: EncodingJob, indexed_partition: tuple[int, Partition]) -> None:
    """Write the memberships of one partition. Its file appears atomically, so the task can be retried."""
    index, partition = indexed_partition
    schema = pa.schema({"node": job.columns.id_type, "dimension": pa.string(), "membership": pa.float32()})
    with create_file_atomically(job.get_part_path(index)) as staging_path, staging_path.open("wb") as file:
        with parquet.ParquetWriter(file, schema, use_dictionary=["dimension"]) as writer:
            pending: list[pa.Table] = []
            for table in _iterate_memberships(job, partition, schema):
                pending.append(table)
                if sum(map(len, pending)) >= _ROW_GROUP_ROWS:
                    writer.write_table(pa.concat_tables(pending))
                    pending.clear()
            if pending:
                writer.write_table(pa.concat_tables(pending))
        file.flush()
        os.fsync(file.fileno())


def _iterate_memberships(job: EncodingJob, partition: Partition, schema: pa.Schema) -> Iterator[pa.Table]:
    names, encoder = from_strings(job.dimension_names).cast(pa.string()), job.encoder
    batch_size = _BATCH_ENTRIES // max(encoder.n_dims, encoder.n_input_dims)
    for ids, vectors in iterate_vectors(partition, job.columns, batch_size):
        memberships = encoder.compute_memberships(vectors).astype(np.float32, copy=False).ravel()
        indices = np.flatnonzero(memberships >= job.min_membership)
        rows, columns = np.divmod(indices, encoder.n_dims)
        arrays = [take_cells(ids, rows), take_cells(names, columns), from_numpy(memberships[indices])]
        yield pa.Table.from_arrays(arrays, schema=schema)


@contextmanager
def open_output_directory(
    job: EncodingJob, partitions: list[Partition], overwrite: bool
) -> Iterator[list[int]]:
    """Lock the job's directory, and yield the indices of the partitions that have no file yet.

    The success marker is written if the block succeeds. Files of another job raise `RunError`, or are deleted
    if `overwrite` is true. Files that embinterp did not write are never deleted.
    """
    directory, digest = job.output_directory, _compute_digest(job, partitions)
    paths = [job.get_part_path(index) for index in range(len(partitions))]
    with lock_directory(directory):
        if directory.exists() and not directory.is_dir():
            raise RunError(f"{directory} is a file; choose a new directory")
        if directory.exists() and any(directory.iterdir()):
            _clear_other_job(directory, digest, overwrite)
        with create_file_atomically(directory / MANIFEST) as staging_path:
            manifest = {"kind": _KIND, "files": [path.name for path in paths], "job": digest}
            staging_path.write_text(json.dumps(manifest), encoding="utf-8")
        (directory / SUCCESS_MARKER).unlink(missing_ok=True)

        yield [index for index, path in enumerate(paths) if not path.exists()]

        if not all(map(Path.exists, paths)):
            raise RunError(f"the workers' files are not in {directory}; it must be on a shared file system")
        for staging_path in directory.glob(".*.part-*.parquet"):  # left by killed workers
            staging_path.unlink(missing_ok=True)
        (directory / SUCCESS_MARKER).touch()


def count_memberships(job: EncodingJob, n_partitions: int) -> int:
    return sum(parquet.read_metadata(job.get_part_path(index)).num_rows for index in range(n_partitions))


def _clear_other_job(directory: Path, digest: str, overwrite: bool) -> None:
    try:
        manifest = json.loads((directory / MANIFEST).read_bytes())
        is_membership_dataset, is_same_job = manifest["kind"] == _KIND, manifest["job"] == digest
    except OSError, ValueError, LookupError, TypeError:
        is_membership_dataset = is_same_job = False
    if not is_membership_dataset:
        raise RunError(f"{directory} contains files that encode did not write; choose a new directory")
    part_paths = list(directory.glob("part-[0-9]*.parquet"))
    if part_paths and not (is_same_job or overwrite):
        raise RunError(
            f"{directory} contains the memberships of another run, input or options; "
            "choose a new directory, or add --overwrite"
        )
    if overwrite:
        for path in (directory / SUCCESS_MARKER, *part_paths):
            path.unlink(missing_ok=True)


def _compute_digest(job: EncodingJob, partitions: list[Partition]) -> str:
    """Hash what determines the output. Input files are identified by path, size and modification time."""
    digest = hashlib.sha256(
        repr((__version__, job.dimension_names, job.columns, job.min_membership)).encode()
    )
    for field in fields(job.encoder):
        digest.update(np.asarray(getattr(job.encoder, field.name)).tobytes())
    for partition in partitions:
        status = partition.path.stat()
        digest.update(repr((partition, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
