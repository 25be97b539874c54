import errno
import signal
import subprocess
import sys

import pytest

from embinterp import EmbinterpError
from embinterp.utils import atomic_write
from embinterp.utils.atomic_write import create_directory_atomically, create_file_atomically


def write_directory(path, text, name="data.txt", kind="run"):
    with create_directory_atomically(path, kind) as staging:
        (staging / name).write_text(text)


def read_contents(path):
    return {file.name: file.read_text() for file in path.rglob("[!.]*") if file.is_file()}


@pytest.mark.parametrize("can_exchange", [True, False])
def test_new_run_replaces_managed_files_and_preserves_user_files(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(atomic_write, "_exchange_directories", lambda *_: False)
    write_directory(tmp_path / "run", "old", name="stale.txt")
    (tmp_path / "run" / "figures").mkdir()
    (tmp_path / "run" / "figures" / "notes.txt").write_text("mine")
    write_directory(tmp_path / "run", "new")
    assert read_contents(tmp_path / "run") == {"data.txt": "new", "notes.txt": "mine"}
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_error_preserves_the_earlier_run(tmp_path, error):
    write_directory(tmp_path / "run", "old")
    with (
        pytest.raises((KeyboardInterrupt, EmbinterpError)),
        create_directory_atomically(tmp_path / "run", "run") as staging,
    ):
        (staging / "data.txt").write_text("half")
        raise error
    assert read_contents(tmp_path) == {"data.txt": "old"}
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("unmanaged", "did not write"),
        ("unmanaged/run.json", "is a file"),
        ("unmanaged/run.json/x", "cannot write"),
    ],
)
def test_unmanaged_target_raises_on_entry(tmp_path, target, cause):
    (tmp_path / "unmanaged").mkdir()
    (tmp_path / "unmanaged" / "run.json").write_text("{}")
    with pytest.raises(EmbinterpError, match=cause), create_directory_atomically(tmp_path / target, "run"):
        pytest.fail("the job must not start")
    assert read_contents(tmp_path) == {"run.json": "{}"}


def test_user_file_is_not_replaced_by_output_of_the_same_name(tmp_path):
    write_directory(tmp_path / "run", "old")
    (tmp_path / "run" / "report.html").write_text("mine")
    with pytest.raises(EmbinterpError, match=r"report\.html"):
        write_directory(tmp_path / "run", "new", name="report.html")
    assert read_contents(tmp_path) == {"data.txt": "old", "report.html": "mine"}


def test_one_kind_of_directory_does_not_replace_another(tmp_path):
    write_directory(tmp_path / "out", "old")
    with pytest.raises(EmbinterpError, match="earlier run"):
        write_directory(tmp_path / "out", "new", kind="split")


def test_failed_write_preserves_the_earlier_file(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(ZeroDivisionError), create_file_atomically(tmp_path / "a.csv") as staging:
        staging.write_text("half")
        raise ZeroDivisionError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_running_fit_locks_its_output_and_a_signal_preserves_the_earlier_run(tmp_path, signal_number):
    write_directory(tmp_path / "run", "old")
    command = [sys.executable, "-m", "embinterp", "fit", "cora", "--walks", "100000", "-o", tmp_path / "run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("Training walks" in line for line in process.stderr)
            with pytest.raises(EmbinterpError, match="another job is writing"):
                write_directory(tmp_path / "run", "second")
            process.send_signal(signal_number)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode != 0
    assert read_contents(tmp_path / "run") == {"data.txt": "old"}
    write_directory(tmp_path / "run", "new")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
