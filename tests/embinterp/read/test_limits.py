"""Input past a limit is rejected by name, in a process whose memory and time are capped."""

import io
import json
import subprocess
import sys
import zipfile
import zlib

import pytest

from embinterp.errors import InputError
from embinterp.read import limits, read_graph

CAPPED = """
import json, resource, sys
from embinterp.errors import InputError
from embinterp.read import read_graph

resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        read_graph(path)
    except InputError as error:
        print(json.dumps(str(error)))
"""


def build_gzip_bomb():
    compressor = zlib.compressobj(wbits=31)
    return (compressor.compress(b"a b\n" * (1 << 20)) + compressor.flush()) * 2_000  # 8 GiB


def build_zip_bomb():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("edges.npy", b"x")
        archive.infolist()[0].file_size = 3 << 30
    return file.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_past_each_limit_the_rejection_is_quick_and_small(write_file):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    matrix = "%%MatrixMarket matrix coordinate pattern general\n"
    cases = [
        (build_gzip_bomb(), "expands past the limit"),
        (build_zip_bomb(), "expands past the limit"),
        (b"a b\n" + b"a" * (limits.MAX_LINE_LENGTH + (2 << 20)), "line is longer than the limit"),
        (b'<graphml a="' + b"a" * (limits.MAX_LINE_LENGTH + (2 << 20)), "tag is longer than the limit"),
        (f'<!DOCTYPE graphml [<!ENTITY e0 "a">{entities}]><graphml>&e12;</graphml>', "XML entity"),
        ("[" * 1_000_000, "nested deeper than the limit"),
        ("<graphml>" + "<a>" * 100_000, "nested deeper than the limit"),
        ("graph [" + " a [" * 100_000, "nested deeper than the limit"),
        ("*Vertices 2000000000\n*Edges\n1 2\n", "nodes are more than the limit"),
        ("*Vertices 90000000\n*Edges\n1 2\n", "for each edge"),
        (matrix + "90000000 90000000 1\n1 2\n", "for each edge"),
        (matrix + "9 9 9000000000\n1 2\n", "edges are more than the limit"),
        (matrix + "9 9 400000000\n1 2\n", "truncated"),
    ]
    paths = [write_file(content, str(number)) for number, (content, _) in enumerate(cases)]

    result = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True)

    assert result.returncode == 0, result.stderr
    for line, (_, cause) in zip(result.stdout.splitlines(), cases, strict=True):
        assert cause in json.loads(line)


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_NODES", "nodes"), ("MAX_EDGES", "edges"), ("MAX_BYTES", "larger")]
)
def test_limits_apply_to_edge_lists(write_file, monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=f"{cause} .*the limit"):
        read_graph(write_file("a b\nb c\nc d\n"))


def test_brackets_in_json_strings_are_not_nesting(write_file):
    node = '\\"' + "[" * 500
    assert read_graph(write_file(json.dumps([[node, "b"]]))).ids == [node, "b"]
