import pytest

from embinterp.errors import RunError

NAMES = ["a.csv", "a.emb", "a.parquet", "a.gexf", "a.graphml", "a.png", "a.svg", "a.pdf"]


def write_output(run, path, **options):
    if path.suffix in (".png", ".svg", ".pdf"):
        run.plot("graph", path, **options)
    else:
        run.export(path, **options)
    return path.read_bytes()


@pytest.mark.parametrize("name", ["a.csv", "a.emb", "a.png"])
def test_user_file_is_replaced_only_with_overwrite(run, tmp_path, name):
    path = tmp_path / name
    path.write_text("node,label\na,x\n")
    with pytest.raises(RunError, match="--overwrite"):
        write_output(run, path)
    assert path.read_text() == "node,label\na,x\n"
    assert list(tmp_path.iterdir()) == [path]
    assert len(write_output(run, path, overwrite=True)) > 1000


@pytest.mark.parametrize("name", NAMES)
def test_only_figures_and_identical_exports_are_replaced(run, planted, tmp_path, name):
    first = write_output(run, tmp_path / name)
    if name.endswith((".png", ".svg", ".pdf")):
        assert write_output(planted(size=5), tmp_path / name) != first
    else:
        with pytest.raises(RunError, match="--overwrite"):
            write_output(planted(size=5), tmp_path / name)
        assert write_output(run, tmp_path / name) == first


@pytest.mark.parametrize("name", ["a.csv", "a.pdf"])
def test_a_full_disk_is_one_error_and_keeps_the_earlier_file(run, tmp_path, name):
    resource = pytest.importorskip("resource")
    first, limits = write_output(run, tmp_path / name), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(RunError, match="cannot write"):
            write_output(run, tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [first]
