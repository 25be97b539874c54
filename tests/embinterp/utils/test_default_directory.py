import pytest

from embinterp.utils.atomic_write import create_directory_atomically
from embinterp.utils.default_directory import select_output_directory


@pytest.fixture
def run_job(tmp_path):
    def run(source, output=None, **options):
        default = tmp_path / "runs" / "edges"
        with (
            select_output_directory(output, default, inputs=[source, None], options=options) as directory,
            create_directory_atomically(directory, "run") as staging,
        ):
            (staging / "result.txt").write_text(f"{source} {options}")
        return directory.name

    return run


def test_only_an_identical_job_reuses_a_directory(tmp_path, run_job):
    source = tmp_path / "edges.csv"
    source.write_text("a,b\n")
    assert [run_job(source), run_job(source, seed=1), run_job(source)] == ["edges", "edges-2", "edges"]
    source.write_text("a,c\n")
    assert [run_job(source), run_job("cora"), run_job(source)] == ["edges-3", "edges-4", "edges-3"]
    assert len(list((tmp_path / "runs").iterdir())) == 4


def test_standard_input_never_reuses_a_directory(run_job):
    assert [run_job("-"), run_job("-")] == ["edges", "edges-2"]


def test_result_written_with_explicit_output_is_not_replaced(tmp_path, run_job):
    run_job("cora")
    assert run_job("karate", output=tmp_path / "runs" / "edges") == "edges"
    assert run_job("cora") == "edges-2"


def test_concurrent_jobs_select_different_directories(tmp_path, run_job):
    with select_output_directory(None, tmp_path / "runs" / "edges", inputs=["a"], options={}) as directory:
        assert run_job("b") == "edges-2"
        with create_directory_atomically(directory, "run"):
            assert directory.name == "edges"
