"""Upload of a user's Python files to Dask workers."""

import importlib
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distributed import WorkerPlugin


class SourceUploadPlugin(WorkerPlugin):
    """Makes `sources` importable on each worker, until it is removed.

    Dask's `upload_file` does not reload submodules, so workers would run a stale version of an edited model.
    """

    def __init__(self, sources: Mapping[str, bytes]) -> None:
        self.sources = dict(sources)

    def setup(self, worker: Any) -> None:
        self.directory = tempfile.mkdtemp(dir=worker.local_directory)
        for name, source in self.sources.items():
            path = Path(self.directory, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
        sys.path.insert(0, self.directory)
        self._unload_modules()

    def teardown(self, worker: Any) -> None:
        sys.path.remove(self.directory)
        shutil.rmtree(self.directory, ignore_errors=True)
        self._unload_modules()

    def _unload_modules(self) -> None:
        packages = {name.split("/")[0].removesuffix(".py") for name in self.sources}
        for name in [name for name in sys.modules if name.split(".")[0] in packages]:
            del sys.modules[name]
        importlib.invalidate_caches()
