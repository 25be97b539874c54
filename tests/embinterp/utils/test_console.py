import os


def test_id_outside_the_encoding_of_stdout_is_escaped(planted, cli, tmp_path):
    planted(names=["東京é"]).save(tmp_path / "run", report=False)

    result = cli(
        "inspect",
        "run",
        "--node",
        "東京é",
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        encoding="cp1252",
    )

    assert result.returncode == 0, result.stderr
    assert "\\u6771\\u4eacé" in result.stdout
