"""Shared CLI behavior: one-line errors, progress on stderr, and escaped output."""

import gc
import io
import json
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from embinterp import __version__
from embinterp.errors import EmbinterpError
from embinterp.utils.escaping import escape_control_characters
from embinterp.utils.progress import ProgressCallback

_GC_THRESHOLD = 200_000  # at the default, garbage collection during imports takes a sixth of a small job


def create_app() -> typer.Typer:
    return typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def create_program(name: str, summary: str) -> typer.Typer:
    """Return a program's root command, which has `--version`."""
    app = create_app()

    def show_version(is_requested: bool) -> None:
        if is_requested:
            typer.echo(f"{name} {__version__}")
            raise typer.Exit

    option = typer.Option(False, "--version", callback=show_version, help="Show the version.")

    @app.callback(help=summary)
    def parse_global_options(version: bool = option) -> None:
        pass

    return app


def run_app(app: typer.Typer, handled_errors: tuple[type[Exception], ...] = (EmbinterpError,)) -> NoReturn:
    """Run `app`, and convert each of `handled_errors` into a one-line message and exit status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # an encoding such as cp1252 lacks most characters
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(_GC_THRESHOLD)
    warnings.showwarning = lambda message, *_, **__: print_stderr(f"warning: {message}")
    warnings.filterwarnings("ignore", "`torch.jit.script`", FutureWarning)  # PyG calls it on import
    logger = logging.getLogger("embinterp")
    logger.handlers = [_StderrHandler()]
    logger.setLevel(logging.INFO)
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False))
    except handled_errors as error:
        _exit_with_error(str(error))
    except OSError as error:
        _exit_with_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _exit_with_error("out of memory")
    except typer.TyperException as error:
        _exit_with_error(error.format_message(), status=2)
    finally:
        if "triton" not in sys.modules:  # its bindings report every uncollected object as a leak
            gc.freeze()  # skips the garbage collection at exit


def print_stderr(message: str) -> None:
    """Write one line to stderr."""
    typer.echo(escape_control_characters(message), file=sys.stderr)  # a progress bar replaces sys.stderr


def print_json(data: Any) -> None:
    """Write JSON-serializable `data` to stdout as strict JSON."""
    typer.echo(json.dumps(data, indent=2, allow_nan=False))


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Show progress on stderr: a bar in a terminal, and one line per stage elsewhere.

    Outside a terminal, `rich.progress` prints nothing until the job ends, so a log would not show the stage.
    """
    if not sys.stderr.isatty():
        started_stages: set[str] = set()

        def print_stage(stage: str, fraction: float) -> None:
            if stage not in started_stages:
                started_stages.add(stage)
                print_stderr(f"{stage}...")

        yield print_stage
        return

    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction, total=1.001)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_stderr(record.getMessage())


def _exit_with_error(message: str, status: int = 1) -> NoReturn:
    print_stderr(f"error: {message}")
    sys.exit(status)
